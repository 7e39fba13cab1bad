"""Every module of this package with a `commands` adds them. Only those of the invoked one are built."""

import os
import signal
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import NoReturn

import typer

from towpath import cli
from towpath.errors import Invalid, TowpathError

# The order of the help, and of the search for a command. Other modules follow by name.
_FIRST = (
    "project",
    "running",
    "testing",
    "history",
    "charts",
    "approvals",
    "deployments",
    "definitions",
    "catalogue",
    "serving",
    "triggers",
    "sharing",
    "transfers",
    "access",
)


def _modules() -> Iterator[str]:
    yield from _FIRST
    from pkgutil import iter_modules

    # `embedded` has no commands, and would import the whole node.
    yield from (each.name for each in iter_modules(cli.__path__) if each.name not in (*_FIRST, "embedded"))


def _groups_for(command: str | None) -> list[typer.Typer]:
    """The group that has the command, or else all of them, for the help and for suggestions."""
    groups = []
    for module in _modules():
        if group := getattr(import_module(f"{cli.__name__}.{module}"), "commands", None):
            if command in _names(group):
                return [group]
            groups.append(group)
    return groups


def _names(group: typer.Typer) -> set[str]:
    commands = {each.name or getattr(each.callback, "__name__", "") for each in group.registered_commands}
    return commands | {each.name for each in group.registered_groups if isinstance(each.name, str)}


def _app(command: str | None) -> typer.Typer:
    app = typer.Typer(
        help="Design, run and monitor data workflows. Start with `towpath init`.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_options)
    for group in _groups_for(command):
        app.add_typer(group)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("towpath"))
        raise typer.Exit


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
        _app(sys.argv[1] if sys.argv[1:] else None)(prog_name="towpath")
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
