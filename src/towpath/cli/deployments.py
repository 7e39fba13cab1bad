"""Commands for workflows that keep running."""

from typing import TYPE_CHECKING, Annotated

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, print_json, say, table
from towpath.cli.running import Params, key_values
from towpath.errors import TowpathError

if TYPE_CHECKING:
    from towpath.views.deployments import Deployment

commands = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="NAME", help="A stored workflow.")]


@commands.command()
def deploy(
    name: Name,
    params: Params = None,
    wait: Annotated[bool, typer.Option(help="Wait until all of it is healthy.")] = True,
    as_json: Json = False,
) -> None:
    """Start a workflow that keeps running, in place of its earlier deployment."""
    with connect() as client:
        deployment = client.deploy(name, key_values(params), wait=wait)
    if deployment.health == "down" and not deployment.error:
        deployment.error = "It was stopped before it was up."
    _tell(deployment, f"is {deployment.health}. Its logs: towpath logs {deployment.run} -f", as_json)


@commands.command()
def stop(name: Name, as_json: Json = False) -> None:
    """Stop a deployment, and run its teardown."""
    with connect() as client:
        deployment = client.stop(name)
    _tell(deployment, "is stopped.", as_json)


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
