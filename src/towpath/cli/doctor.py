"""`towpath doctor`."""

import os
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, harmless, print_json
from towpath.errors import NotFound, TowpathError, Unavailable
from towpath.home import SERVER, Home

if TYPE_CHECKING:
    from towpath.views.maintenance import Check

commands = typer.Typer()
_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


def require_home() -> Home | None:
    """For commands that would mean nothing in the empty home that stands in for a missing one. None if it is remote."""
    if os.environ.get("TOWPATH_URL"):
        return None
    if not (home := Home.find()).exists:
        raise NotFound(f"There is no home at {home.path}. Go to the project's folder, or set TOWPATH_HOME.")
    return home


@commands.command()
def doctor(
    timeout: float = typer.Option(120, min=1, metavar="SECONDS", help="How long the node may take to answer."),
    as_json: Json = False,
) -> None:
    """Check the node, and say what to do about each fault. The exit status is 1 if a check has failed."""
    checks = _checks(timeout)
    if as_json:
        print_json(checks)
    else:
        width = max(len(check.name) for check in checks)
        for check in checks:
            status = typer.style(f"{check.status:7}", fg=_COLOURS[check.status])
            typer.echo(f"{status}  {check.name:{width}}  {harmless(check.finding)}")
            if check.advice:
                typer.echo(f"{'':{width + 11}}{harmless(check.advice)}")
    if any(check.status == "failed" for check in checks):
        raise typer.Exit(1)


def _checks(timeout: float) -> "list[Check]":
    from towpath.node.doctor.findings import refused
    from towpath.node.doctor.machine import check_machine

    try:
        home = require_home()
    except NotFound as error:
        return [refused("home", error, "")]
    try:
        return _ask(timeout)
    except (TowpathError, OSError) as error:
        checks, is_served = check_machine(home) if home else [], not home or home.is_locked(SERVER)
        fault = refused("server" if is_served else "node", error, "Check its address, and see its log.")
        return checks if any(check.finding == fault.finding for check in checks) else [*checks, fault]


def _ask(timeout: float) -> "list[Check]":
    """In a thread, since a frozen server never answers."""
    answer: Future[list[Check]] = Future()

    def ask() -> None:
        try:
            with connect() as client:
                checks = client.doctor()
            answer.set_result(checks)
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        return answer.result(timeout)
    except TimeoutError:
        raise Unavailable(f"It has not answered within {timeout:g} s. See its log, and restart it.") from None
