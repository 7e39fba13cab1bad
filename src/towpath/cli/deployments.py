"""Commands for workflows that keep running."""

import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, print_json, say, table
from towpath.cli.running import Params, key_values
from towpath.errors import NotFound, TowpathError

if TYPE_CHECKING:
    from towpath.views.deployments import Deployment, Traffic

commands = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="NAME", help="A stored workflow.")]


@commands.command()
def deploy(
    name: Name,
    params: Params = None,
    wait: Annotated[bool, typer.Option(help="Wait until all of it is healthy.")] = True,
    restart: Annotated[bool, typer.Option("--restart", help="Even if it is up to date: reads its files anew.")] = False,
    as_json: Json = False,
) -> None:
    """Start a workflow that keeps running, in place of its earlier deployment."""
    with connect() as client:
        deployment = client.deploy(name, key_values(params), wait=wait, restart=restart)
    if deployment.health == "down" and not deployment.error:
        deployment.error = "It was stopped before it was up."
    where = f", at {deployment.traffic.address}" if deployment.traffic and deployment.traffic.address else ""
    _tell(deployment, f"is {deployment.health}{where}. Its logs: towpath logs {deployment.run} -f", as_json)


@commands.command()
def stop(name: Name, as_json: Json = False) -> None:
    """Stop a deployment, or those of a group or an instance table, and run the teardowns."""
    with connect() as client:
        deployment = client.stop(name)
    _tell(deployment, "is stopped" + f", as is all else of {name}" * (deployment.workflow != name) + ".", as_json)


def _tell(deployment: "Deployment", state: str, as_json: bool) -> None:
    if as_json:
        print_json(deployment)
    if deployment.warning:
        say(deployment.warning)
    if deployment.error:
        raise TowpathError(f"{deployment.error} See `towpath logs {deployment.run}`.")
    say(f"{deployment.workflow} (version {deployment.version}) {state}")


@commands.command()
def deployments(as_json: Json = False) -> None:
    """List what is deployed, and its health."""
    with connect() as client:
        found = client.deployments()
    if as_json:
        print_json(found)
    elif found:
        rows = (
            (
                *(each.workflow, f"{each.version}{' (outdated)' * each.outdated}", each.health, each.run, each.since),
                ", ".join(f"{s.id} {s.health}" + f" ({s.restarts} restarts)" * bool(s.restarts) for s in each.steps),
            )
            for each in found
        )
        table(("Workflow", "Version", "Health", "Run", "Since", "Steps"), rows)
    else:
        say("Nothing is deployed.")


@commands.command()
def traffic(
    name: Name,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep it up to date.")] = False,
    as_json: Json = False,
) -> None:
    """Show a real-time deployment's throughput, latency and errors, for each step."""
    with connect() as client:
        while True:
            found = [each.traffic for each in client.deployments(name) if each.traffic]
            if not found:
                raise NotFound(f"'{name}' is no deployed real-time workflow. `towpath deployments` lists those.")
            if follow and sys.stdout.isatty() and not as_json:
                print("\x1b[H\x1b[2J", end="", flush=True)
            print_json(found[-1]) if as_json else _print_traffic(found[-1])
            if not follow:
                return
            time.sleep(1)


def _print_traffic(traffic: "Traffic") -> None:
    now = traffic.history[-1] if traffic.history else None
    statuses = ", ".join(f"{status}: {count:,}" for status, count in traffic.statuses.items())
    total = f"{traffic.requests:,} in all" + f" ({statuses})" * bool(statuses)
    print(f"{traffic.address}: {total}, {traffic.pending:,} pending")
    if now and now.median is not None:
        print(f"{now.per_second:,.0f} a second, median {_milliseconds(now.median)}, p99 {_milliseconds(now.p99)}")
    rows = (
        (
            *(step.id, f"{step.per_second:,.1f}", _milliseconds(step.latency)),
            *(f"{count:,}" for count in (step.rows_in, step.rows_out, step.rejected, step.errors)),
        )
        for step in traffic.steps
    )
    table(("Step", "Rows/s", "Latency", "Rows in", "Rows out", "Rejected", "Errors"), rows)


def _milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1000:,.2f} ms"
