"""Commands for `approve` steps."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from towpath.cli.connection import connect
from towpath.cli.history import RunId
from towpath.cli.output import Json, print_json, say, shortened, table
from towpath.cli.reports import report_lines

if TYPE_CHECKING:
    from towpath.client import Client
    from towpath.views.approvals import Approval

commands = typer.Typer()

Step = Annotated[str | None, typer.Option(metavar="ID", help="Which step, if several wait.")]
Comment = Annotated[str, typer.Option("--comment", "-m", help="Kept with the decision. Every role can read it.")]
_SAMPLE_ROWS = 10


@commands.command()
def approvals(
    run: Annotated[str | None, typer.Argument(help="Show this run's, with their reports and a sample.")] = None,
    as_json: Json = False,
) -> None:
    """List what awaits approval."""
    with connect() as client:
        found = client.approvals(run)
        if as_json:
            print_json(found)
        elif not found:
            say("Nothing awaits approval.")
        elif run:
            for each in found:
                _present(client, each)
        else:
            rows = ((a.run, a.workflow, a.step, a.started_by, a.requested_at, a.rows, a.message) for a in found)
            table(("Run", "Workflow", "Step", "Started by", "Since", "Rows", ""), rows, right=["Rows"])


@commands.command()
def approve(
    run: RunId,
    step: Step = None,
    comment: Comment = "",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    as_json: Json = False,
) -> None:
    """Let a waiting run go on. At a terminal, it first shows the report and a sample."""
    with connect() as client:
        if sys.stdin.isatty() and not yes:
            waiting = [each for each in client.approvals(run) if each.status == "pending" and step in (None, each.step)]
            if len(waiting) == 1 and not waiting[0].refusal:
                _present(client, waiting[0])
                typer.confirm("Approve?", abort=True, err=True)
                run, step = waiting[0].run, waiting[0].step
        _tell(client.approve(run, step=step, comment=comment), as_json)


@commands.command()
def decline(run: RunId, step: Step = None, comment: Comment = "", as_json: Json = False) -> None:
    """Refuse an approval. The step fails, and its rows go no further."""
    with connect() as client:
        _tell(client.decline(run, step=step, comment=comment), as_json)


def _tell(approval: "Approval", as_json: bool) -> None:
    if as_json:
        print_json(approval)
    else:
        say(f"'{approval.step}' of run {approval.run} is {approval.status}.")


def _present(client: "Client", approval: "Approval") -> None:
    state = f"{approval.status} by {approval.decided_by}" if approval.decided_by else approval.status
    say(f"'{approval.step}' of {approval.workflow}, run {approval.run}, started by {approval.started_by}: {state}.")
    for line in filter(None, (approval.audience and f"For {approval.audience}.", approval.message, approval.comment)):
        say(line)
    for line in report_lines((each.step, each.attributes) for each in approval.reports):
        say(line)
    if approval.refusal:
        say(approval.refusal)
    elif approval.status == "pending" and approval.rows is not None:
        sample = client.approval_sample(approval.run, approval.step)
        shown = [[cell and shortened(cell, 40) for cell in row] for row in sample.rows[:_SAMPLE_ROWS]]
        if sample.columns:
            table([column.name for column in sample.columns], shown, stderr=True)
        say(f"{len(shown):,} of {sample.total:,} rows.")
