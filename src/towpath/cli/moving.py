"""The command that moves a store to PostgreSQL."""

import typer

from towpath.cli.output import Json, print_json, say
from towpath.home import Home

commands = typer.Typer()


@commands.command("move-store")
def move(as_json: Json = False) -> None:
    """Move the home's store from SQLite to the empty PostgreSQL database in TOWPATH_DATABASE_URL."""
    from towpath.store.moving import move_store

    counts, old_file = move_store(Home.find())
    if as_json:
        print_json({"rows": counts, "old_file": str(old_file)})
    say(f"Moved {sum(counts.values()):,} rows, and checked the copy. Keep TOWPATH_DATABASE_URL set from now on.")
    say(f"{old_file} is no longer used. Delete it once you have a new backup.")
