"""Commands for the error store."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from towpath.cli.connection import connect
from towpath.cli.history import Output
from towpath.cli.output import Json, harmless, print_json, save, say, table
from towpath.cli.reject_filter import Wanted, filtering
from towpath.cli.watching import conclude, watch
from towpath.errors import Invalid

if TYPE_CHECKING:
    from towpath.client import Client
    from towpath.views.errors import Reject
    from towpath.views.runs import Run

commands = typer.Typer()
errors = typer.Typer(invoke_without_command=True)
commands.add_typer(errors, name="errors")

Id = Annotated[str, typer.Argument(metavar="ID", help="As `towpath errors list` shows it.")]


def _counted(count: int) -> str:
    return f"{count:,} reject{'s' * (count != 1)}"


@errors.callback()
def summary(context: typer.Context, as_json: Json = False) -> None:
    """Search, correct, replay and discard rejected records and files. Alone, it counts those that are open."""
    if context.invoked_subcommand:
        return
    with connect() as client:
        found, has_encrypted = client.errors(), bool(client.encrypted())
    if as_json:
        print_json(found)
    elif found:
        rows = ((each.workflow, each.step, each.kind + "s", each.count, each.oldest, each.newest) for each in found)
        table(("Workflow", "Step", "Kind", "Open", "Oldest", "Newest"), rows, right=["Open"])
        say("To see them: towpath errors list WORKFLOW")
    else:
        say(f"No rejects are open{' outside encrypted workflows' * has_encrypted}.")
    if has_encrypted and not as_json:
        say("Those of an encrypted workflow are left out. To see them, name it: towpath errors list WORKFLOW")


@errors.command("list")
@filtering
def list_(
    wanted: Wanted,
    state: Literal["open", "replaying", "replayed", "discarded", "all"] = "open",
    values: Annotated[bool, typer.Option("--values", help="Show the cells too. This is audited.")] = False,
    reasons: Annotated[bool, typer.Option("--reasons", help="Count them by reason instead.")] = False,
    offset: Annotated[int, typer.Option(help="Leave out this many.")] = 0,
    limit: Annotated[int, typer.Option("--limit", "-n", help="At most this many, up to 1000.")] = 50,
    as_json: Json = False,
) -> None:
    """List rejects, with where each came from and why it was rejected."""
    wanted |= {"state": state, "offset": offset}
    with connect() as client:
        page = client.search_errors(**wanted, limit=0 if reasons else limit, values=values, reasons=reasons)
    if as_json:
        print_json(page)
    elif not page.total:
        say(f"There are no such{'' if state == 'all' else ' ' + state} rejects.")
        say("Each instance or member of a group has its own. To see which workflows have any: towpath errors")
    elif reasons:
        table(
            ("Count", "Step", "Column", "Reason"),
            ((r.count, r.step, r.column, r.reason) for r in page.reasons),
            right=["Count"],
        )
    else:
        header = ("Id", "Workflow", "Step", "Source", "Position", "State", "Reason", *["Cells"] * values)
        rows = (
            (r.id, r.workflow, r.step, r.source, r.position, _state(r), _reason(r), *[_cells(r)] * values)
            for r in page.rejects
        )
        table(header, rows, right=["Position"])
        if (seen := offset + len(page.rejects)) < page.total:
            say(f"There are {page.total:,}. For the next, add --offset {seen}")


def _state(reject: "Reject") -> str:
    is_corrected = any(each.action == "correct" for each in reject.history)
    return "corrected" if reject.state == "open" and is_corrected else reject.state


def _reason(reject: "Reject") -> str:
    return f"{reject.column}: {reject.reason}" if reject.column else reject.reason


def _cells(reject: "Reject") -> str:
    return "  ".join(f"{name}={value or ''}" for name, value in (reject.row or {}).items())


@errors.command()
def show(id: Id, as_json: Json = False) -> None:
    """Show one reject, with its cells and what has been done with it."""
    with connect() as client:
        (reject,) = client.search_errors(ids=[id], state="all", values=True).rejects
    if as_json:
        print_json(reject)
        return
    place = f"{reject.source or 'no file'}" + (f", position {reject.position:,}" if reject.position else "")
    print(
        harmless(
            f"{reject.id} is {_state(reject)}. '{reject.step}' of {reject.workflow} rejected it in run {reject.run}."
        )
    )
    print(harmless(f"From: {place}\nReason: {_reason(reject)}"))
    for each in reject.history:
        print(harmless(f"{each.at.astimezone():%Y-%m-%d %H:%M:%S} {each.action} by {each.by} {each.run or ''}".strip()))
    if reject.row is not None:
        before = reject.original or {}
        print()
        rows = (
            (name, cell, before[name] if before.get(name, cell) != cell else None) for name, cell in reject.row.items()
        )
        table(("Column", "Value", "Was" if before else ""), rows)
    elif reject.kind == "file":
        say(f"To fetch it: towpath errors download {reject.id} --output FILE")


@errors.command()
def download(id: Id, output: Output = "-") -> None:
    """Fetch a file that was set aside."""
    with connect() as client:
        save(output, partial(client.rejected_file, id))


@errors.command()
@filtering
def correct(
    wanted: Wanted,
    cells: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="COLUMN=VALUE", help="A record that could not be read has only `text`."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="In place of a file that was set aside.")
    ] = None,
) -> None:
    """Change open rejects for their replay. An empty value makes a cell blank."""
    if bool(cells) == bool(file) or not all("=" in each for each in cells or ()):
        raise Invalid("Give --set COLUMN=VALUE for records, or --file FILE for a file.")
    values = {name: value or None for name, _, value in (each.partition("=") for each in cells or ())}
    with connect() as client:
        upload = None
        if file:
            with file.open("rb") as content:
                upload = client.upload(file.name, content)
        count = client.correct_errors(values, file=upload, **wanted)
    say(f"Corrected {_counted(count)}. Next: towpath errors replay")


@errors.command()
@filtering
def discard(
    wanted: Wanted,
    comment: Annotated[str, typer.Option("--comment", "-m", help="Why. It goes to the audit trail.")] = "",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Give open rejects up for good."""
    count = None
    with connect() as client:
        if sys.stdin.isatty() and not yes and (count := client.search_errors(**wanted, limit=0).total):
            typer.confirm(f"Discard {_counted(count)}? They can never be replayed.", abort=True, err=True)
        say(f"Discarded {_counted(client.discard_errors(comment, expect=count, **wanted))}.")


@errors.command()
@filtering
def replay(
    wanted: Wanted,
    anyway: Annotated[bool, typer.Option("--anyway", help="Also if a step before theirs has changed.")] = False,
    as_json: Json = False,
) -> None:
    """Run open rejects through the workflow as it is now, each once."""
    with connect() as client:
        started = client.replay_errors(sources=_sources(client, wanted), anyway=anyway, **wanted)
        runs = [watch(client, partial(client.status, each.id)) for each in started]
    if as_json:
        print_json(runs)
    for each in runs:
        _conclude(each)
    if any(each.status != "completed" for each in runs):
        raise typer.Exit(1)


def _sources(client: "Client", wanted: Wanted) -> list[Any]:
    """Of a workflow that was run from its files, those as they are now."""
    from towpath.client import read_sources

    for reject in client.search_errors(**wanted, limit=1).rejects:
        run = client.status(reject.run)
        files = (client.status(run.parent) if run.parent else run).files
        return read_sources(files) if all(map(os.path.isfile, files)) else []
    return []


def _conclude(run: "Run") -> None:
    conclude(run)
    for step in run.outputs:
        say(f"The replayed rows are kept apart: towpath download {run.id} {step} --output FILE")
