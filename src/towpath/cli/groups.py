"""Commands about groups, instance tables and external references."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, harmless, print_json, save, say, shortened, table
from towpath.errors import NotFound, suggest

if TYPE_CHECKING:
    from towpath.views.groups import MemberState, RowChanges

commands = typer.Typer()
instances = typer.Typer(help="See and change the rows of an instance table.", no_args_is_help=True)
commands.add_typer(instances, name="instances")

Table = Annotated[str, typer.Argument(metavar="TABLE")]
Rows = Annotated[list[str], typer.Argument(metavar="ROW...")]
_STATE = ("Status", "Last run", "")


def _state(member: "MemberState") -> tuple[object, ...]:
    note = "Paused." if member.paused else next((each.note for each in member.triggers if each.note), None)
    return member.last_run and member.last_run.status, member.last_run and member.last_run.created_at, note


@commands.command()
def refs(as_json: Json = False) -> None:
    """List the external references that stored definitions use, with their values."""
    with connect() as client:
        found = client.references()
    if as_json:
        print_json(found)
    elif found:
        users = {each.name: ", ".join(f"{user.kind} {user.name}" for user in each.used_by) for each in found}
        rows = ((r.name, "(missing)" if r.value is None else r.value, r.source, users[r.name]) for r in found)
        table(("Name", "Value", "From", "Used by"), rows)
        for problem in filter(None, (each.problem for each in found)):
            say(problem)
    else:
        say("No stored definition looks up ${refs.NAME}.")


@commands.command()
def groups(name: Annotated[str | None, typer.Argument(help="List its members.")] = None, as_json: Json = False) -> None:
    """List groups and instance tables, with how they are doing."""
    with connect() as client:
        found = client.group(name) if name else client.groups()
    if as_json:
        print_json(found)
    elif not isinstance(found, list):
        members = ((each.name, each.kind, ", ".join(each.after), *_state(each)) for each in found.members)
        table(("Member", "Kind", "After", *_STATE), members)
    elif found:
        rows = ((each.name, each.kind, each.size, each.failing, *_state(each)) for each in found)
        table(("Name", "Kind", "Members", "Failing", *_STATE), rows, right=["Members", "Failing"])
    else:
        say("No group or instance table is stored. `towpath apply FILE` stores one.")


@instances.command("list")
def list_(name: Table, as_json: Json = False) -> None:
    """List the rows, with each instance's last run."""
    with connect() as client:
        found = client.instances(name)
    if as_json:
        print_json(found)
        return
    titles = ["instance", "enabled", *(c.title for c in found.columns if any(r.cells[c.title] for r in found.rows))]
    table((*titles, *_STATE), ((*(shortened(row.cells[t], 40) for t in titles), *_state(row)) for row in found.rows))


@instances.command()
def export(name: Table, output: Annotated[str, typer.Option("--output", "-o", metavar="FILE")] = "-") -> None:
    """Write the rows as CSV."""
    with connect() as client:
        text = client.export_instances(name)
    if output == "-" and sys.stdout.isatty():
        text = harmless(text.replace("\r\n", "\n"))

    def write(file: BinaryIO) -> None:
        # Without the mark, Excel takes a file for the system's code page.
        file.write(text.encode("utf-8" if output == "-" else "utf-8-sig"))

    save(output, write)


@instances.command("import")
def import_(
    name: Table,
    file: Annotated[str, typer.Argument(help="CSV, or - for standard input.")],
    replace: Annotated[bool, typer.Option("--replace", help="Remove the rows that the file does not have.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check, and show what would change.")] = False,
    as_json: Json = False,
) -> None:
    """Add and change rows from CSV, all or none."""
    content = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    with connect() as client:
        changes = client.import_instances(name, content, replace=replace, dry_run=dry_run)
    if as_json:
        print_json(changes)
    else:
        _report(changes, "Would be " if dry_run else "")


def _report(changes: "RowChanges", prefix: str = "") -> None:
    parts = {"added": changes.added, "changed": changes.changed, "removed": changes.removed}
    lines = [f"{(prefix + how).capitalize()}: {', '.join(names)}" for how, names in parts.items() if names]
    print("\n".join(lines) or "No row has changed.")


@instances.command()
def enable(name: Table, rows: Rows) -> None:
    """Give instances their triggers back. No old tick is made up for."""
    _switch(name, rows, "true")


@instances.command()
def disable(name: Table, rows: Rows) -> None:
    """Take instances out of service. They keep their state and history."""
    _switch(name, rows, "false")


def _switch(name: str, rows: list[str], enabled: str) -> None:
    with connect() as client:
        known = [row.cells["instance"] for row in client.instances(name).rows]
        for row in (row for row in rows if row not in known):
            raise NotFound(f"'{name}' has no row '{row}'.{suggest(row, known, noun='rows')}")
        _report(client.change_instances(name, [{"instance": row, "enabled": enabled} for row in dict.fromkeys(rows)]))
