import os
import signal
import sys
from typing import NoReturn

import typer

from towpath.cli import (
    access,
    approvals,
    catalogue,
    charts,
    definitions,
    deployments,
    history,
    project,
    running,
    serving,
    sharing,
    testing,
    transfers,
    triggers,
)
from towpath.errors import Invalid, TowpathError

app = typer.Typer(
    help="Design, run and monitor data workflows. Start with `towpath init`.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for group in (
    project,
    running,
    testing,
    history,
    charts,
    approvals,
    deployments,
    definitions,
    catalogue,
    serving,
    triggers,
    sharing,
    transfers,
    access,
):
    app.add_typer(group.commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("towpath"))
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Show the version."),
) -> None:
    pass


def run() -> NoReturn:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    status = 0
    try:
        app(prog_name="towpath")
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 1
    except TowpathError as error:
        print(error, file=sys.stderr)
        status = 2 if isinstance(error, Invalid) else 1
    except OSError as error:
        print(f"{error.strerror}{f': {error.filename}' if error.filename else ''}.", file=sys.stderr)
        status = 1
    try:
        sys.stdout.flush()
    except OSError:
        status = status or 1
    sys.stderr.flush()
    # All is closed and on disk. Taking the interpreter apart would add a tenth to a small run.
    os._exit(status)
