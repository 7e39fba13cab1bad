"""Commands for workflows that collect files."""

from typing import Annotated

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, print_json, say, table

commands = typer.Typer()


@commands.command()
def batches(
    workflow: Annotated[str, typer.Argument(help="A workflow with `collect`.")],
    before: Annotated[str | None, typer.Option(metavar="RUN", help="The page after this run.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", help="At most this many, up to 1000.")] = 50,
    as_json: Json = False,
) -> None:
    """List the files that a workflow has collected, newest first."""
    with connect() as client:
        found = client.batches(workflow, before=before, limit=limit)
    if as_json:
        print_json(found)
        return
    if found.files:
        rows = ((each.sequence, each.status.replace("_", " "), each.at, each.run, each.name) for each in found.files)
        table(("Sequence", "Status", "Time", "Run", "File"), rows, right=["Sequence"])
    else:
        say(f"'{workflow}' has collected no such files.")
    if len(found.files) == limit:
        say(f"For older files, add --before {found.files[-1].run}")
    if found.stopped:
        say(f"The queue has stood still since run {found.stopped_by}. {found.stopped}")
