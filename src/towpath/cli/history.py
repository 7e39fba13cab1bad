"""Commands about runs that exist."""

from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, duration, harmless, print_json, save, say, table
from towpath.cli.watching import headline, show_steps
from towpath.errors import Invalid, NotFound

if TYPE_CHECKING:
    from towpath.views.runs import Run

commands = typer.Typer()

RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or `last`.")]
Step = Annotated[str | None, typer.Option(metavar="ID", help="Only this step.")]
Output = Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="- is standard output.")]


def _local_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text).astimezone()
    except ValueError:
        raise typer.BadParameter("Write a time as 2027-01-31, or 2027-01-31T09:00+01:00.") from None


def time_option(help: str) -> Any:
    return typer.Option(parser=_local_time, metavar="TIME", help=help)


@commands.command()
def runs(
    workflow: Annotated[str | None, typer.Argument(help="Only this workflow's.")] = None,
    status: Literal["queued", "running", "waiting", "completed", "failed", "cancelled", "skipped"] | None = None,
    trigger: Annotated[str | None, typer.Option(help="Only those started this way, such as manual or cron.")] = None,
    parent: Annotated[str | None, typer.Option(metavar="RUN", help="This run's sub-workflows or files.")] = None,
    since: Annotated[datetime | None, time_option("Only those from this time on.")] = None,
    until: Annotated[datetime | None, time_option("Only those before this time.")] = None,
    before: Annotated[str | None, typer.Option(metavar="RUN", help="The page after this run.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", help="At most this many, up to 1000.")] = 50,
    as_json: Json = False,
) -> None:
    """List runs, newest first."""
    filters: dict[str, Any] = {"status": status, "trigger": trigger, "parent": parent, "since": since, "until": until}
    with connect() as client:
        found = client.runs(workflow, **filters, before=before, limit=limit, steps=as_json)
    if as_json:
        print_json(found)
    elif found:
        table(
            ("Run", "Workflow", "Status", "Trigger", "Created", "Time", ""),
            ((r.id, r.workflow, r.status, r.trigger, r.created_at, duration(r.seconds), _note(r)) for r in found),
            right=["Time"],
        )
        if len(found) == limit:
            say(f"For older runs, add --before {found[-1].id}")
    else:
        say("There are no such runs.")


def _note(run: "Run") -> str | None:
    note = run.error or run.reason or (run.batch.name if run.batch else None)
    if run.trigger == "backfill" and run.scheduled_at:
        return f"For {run.scheduled_at.astimezone():%Y-%m-%d %H:%M:%S}. {note or ''}".rstrip()
    return note


@commands.command()
def status(
    run: RunId,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until it has ended.")] = False,
    as_json: Json = False,
) -> None:
    """Show a run and its steps."""
    with connect() as client:
        found = client.status(run, wait=wait)
    if as_json:
        print_json(found)
        return
    print(harmless("\n".join(filter(None, (headline(found), found.error, found.reason)))) + "\n")
    show_steps(found, stderr=False)
    facts = {
        "Started by": f"{found.started_by} ({found.trigger})",
        "File": found.batch and f"{found.batch.name} ({found.batch.size:,} bytes)",
        "Sequence number": found.batch and found.batch.sequence,
        "Retry of": found.retry_of,
        "Called by": found.parent,
        "Parameters": ", ".join(f"{name}={value}" for name, value in found.params.items()),
        "References": ", ".join(f"{name}={value}" for name, value in found.refs.items()),
        "Slowest path": " → ".join(found.slowest_path) if 1 < len(found.slowest_path) < len(found.steps) else None,
    }
    print("\n" + harmless("\n".join(f"{label}: {value}" for label, value in facts.items() if value)))


@commands.command()
def logs(
    run: RunId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the run ends.")] = False,
    step: Step = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="Only lines that hold this.")] = None,
    as_json: Json = False,
) -> None:
    """Print a run's log."""
    with connect() as client:
        run = client.status(run).id if run == "last" else run
        lines = client.logs(run, step=step, search=search)
        if follow:
            live = (line for update in client.follow(run, step=step) for line in update.logs)
            lines = (line for line in live if (search or "").lower() in line.text.lower())
        if as_json:
            print_json(list(lines))
            return
        for line in lines:
            source = f"[{line.step}] " if line.step else ""
            clock = line.at.astimezone().time().isoformat("seconds")
            print(harmless(f"{clock} {line.level:<7} {source}{line.text}"), flush=follow)


@commands.command()
def cancel(
    run: RunId,
    backfill: Annotated[bool, typer.Option("--backfill", help="And the rest of its backfill.")] = False,
    as_json: Json = False,
) -> None:
    """Stop a run, with its processes and sub-workflows, or a transfer."""
    ended: object
    with connect() as client:
        try:
            text = headline(ended := client.cancel(run, backfill=backfill))
        except NotFound as error:
            try:
                ended, text = client.cancel_transfer(run), f"Transfer {run} is cancelled."
            except NotFound:
                raise error from None
    if as_json:
        print_json(ended)
    else:
        say(text)


@commands.command()
def rejects(run: RunId, step: Step = None, output: Output = "-") -> None:
    """Print the rows that a run rejected, as JSON Lines."""
    with connect() as client:
        save(output, partial(client.rejects, run, step=step))


@commands.command()
def download(
    run: RunId,
    step: Annotated[str | None, typer.Argument(help="Which output, if it has several.")] = None,
    output: Output = "-",
) -> None:
    """Fetch an output that a run had no place for."""
    with connect() as client:
        found = client.status(run)
        if step is None and len(found.outputs) != 1:
            raise Invalid(f"Run {found.id} has kept these outputs: {', '.join(found.outputs) or 'none'}.")
        save(output, partial(client.download, found.id, step or next(iter(found.outputs))))
