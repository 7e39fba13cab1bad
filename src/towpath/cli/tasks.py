"""The command for task workflows."""

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, print_json, say, table

commands = typer.Typer()


@commands.command()
def tasks(as_json: Json = False) -> None:
    """List the task workflows, such as the clean-up. They are shown, edited and run like any other."""
    with connect() as client:
        found = client.tasks()
    if as_json:
        print_json(found)
    elif found:
        rows = (
            (t.name, "paused" if t.paused else ", ".join(t.schedule), t.last_at, t.last_status, t.description)
            for t in found
        )
        table(("Task", "Schedule", "Last run", "Status", ""), rows)
    else:
        say("There are no task workflows.")
