"""`towpath workers` and `towpath drain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, print_json, say, table

if TYPE_CHECKING:
    from towpath.views.workers import Worker

commands = typer.Typer()


@commands.command()
def workers(as_json: Json = False) -> None:
    """List the workers, their load and what they run."""
    with connect() as client:
        cluster = client.workers()
    if as_json:
        print_json(cluster)
        return
    rows = (
        (w.name, w.state, ", ".join(w.labels), w.cores, _percent(w.cpu), _percent(w.memory), w.stages, _doing(w))
        for w in cluster.workers
    )
    numbers = ("Cores", "CPU", "Memory", "Stages")
    table(("Worker", "State", "Labels", *numbers, "Running"), rows, right=numbers)
    if cluster.problem:
        say(cluster.problem)


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def _doing(worker: "Worker") -> str:
    names = dict.fromkeys(f"{each.workflow}/{each.step}" if each.step else each.workflow for each in worker.running)
    return worker.problem or ", ".join(names)


@commands.command()
def drain(
    worker: Annotated[str, typer.Argument(metavar="WORKER")],
    wait: Annotated[bool, typer.Option(help="Wait until it is idle.")] = True,
    undo: Annotated[bool, typer.Option("--undo", help="Let it take work again.")] = False,
) -> None:
    """Give a worker no new work, and move its deployments."""
    with connect() as client:
        if undo:
            client.resume_worker(worker)
            say(f"{worker} takes work again.")
            return
        if (found := client.drain_worker(worker)).stages and wait:
            say(f"Waiting for {_doing(found) or 'its stages'}. A deployment stays until another worker can take it.")
            found = client.drain_worker(worker, wait=True)
    say(f"{worker} is {found.state}. `towpath drain {worker} --undo` gives it work again.")
