"""Commands about what starts runs, and what limits them."""

import time
from itertools import islice
from typing import Annotated

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, print_json, say, table
from towpath.cli.running import Params, key_values
from towpath.errors import Invalid

commands = typer.Typer()
alert = typer.Typer(help="Try alerts, and see what was sent.", no_args_is_help=True)
commands.add_typer(alert, name="alert")


@commands.command()
def triggers(workflow: Annotated[str | None, typer.Argument()] = None, as_json: Json = False) -> None:
    """List triggers, with their state and next time."""
    with connect() as client:
        found = client.triggers(workflow)
        unserved = not client.transport.outlives_command
    if as_json:
        print_json(found)
        return
    table(
        ("Workflow", "Trigger", "Next", ""),
        ((t.workflow, f"{t.source}: {t.subject}", t.next_at, t.note) for t in found),
    )
    if found and unserved:
        say("No server is running, so none of these fires. `towpath serve` starts one.")


@commands.command()
def pause(workflow: str) -> None:
    """Stop a workflow's triggers. It can still be run by hand."""
    with connect() as client:
        client.pause(workflow)
    say(f"'{workflow}' is paused.")


@commands.command()
def resume(workflow: str) -> None:
    """Let a workflow's triggers fire again. Nothing old is started."""
    with connect() as client:
        client.resume(workflow)
    say(f"'{workflow}' is resumed.")


@commands.command("next")
def next_(
    expression: Annotated[str, typer.Argument(metavar="CRON")],
    timezone: Annotated[str, typer.Option(metavar="TZ")] = "UTC",
    after: Annotated[str | None, typer.Option(metavar="ISO", help="[default: now]")] = None,
    count: Annotated[int, typer.Option(min=1, max=100_000)] = 5,
) -> None:
    """Print when a cron expression fires."""
    from towpath.expressions import cron

    for tick in islice(
        cron.ticks(expression, timezone, cron.instant(after, timezone) if after else time.time()), count
    ):
        print(cron.spelled(tick, timezone))


@commands.command()
def backfill(
    workflow: str,
    start: Annotated[str, typer.Option("--from", metavar="TIME", help="Included. In the schedule's time zone.")],
    until: Annotated[str, typer.Option(metavar="TIME", help="Not included.")],
    parallel: Annotated[int, typer.Option(help="How many runs go at once.")] = 1,
    again: Annotated[bool, typer.Option("--again", help="Also ticks that have a completed run.")] = False,
    params: Params = None,
    yes: Annotated[bool, typer.Option("--yes", help="Start the runs. Without this, it is a preview.")] = False,
    wait: Annotated[bool, typer.Option(help="With --no-wait, a server goes on alone.")] = True,
    as_json: Json = False,
) -> None:
    """Run a scheduled workflow for past ticks, each with its own scheduled time."""
    from towpath.views.triggers import BackfillRequest

    with connect() as client:
        if yes and not wait and not client.transport.outlives_command:
            raise Invalid("--no-wait needs a server to go on with the runs. Start one with `towpath serve`.")
        asked = BackfillRequest(start=start, until=until, parallel=parallel, again=again, preview=not yes)
        asked.params = key_values(params)
        ticks = client.backfill(workflow, asked)
        chosen = [tick for tick in ticks if tick.chosen]
        try:
            for tick in chosen if yes and wait else ():
                tick.status = client.status(tick.run or "", wait=True).status
        except KeyboardInterrupt:
            client.cancel(chosen[0].run or "", backfill=True)
            for tick in chosen:
                tick.status = client.status(tick.run or "").status
    if as_json:
        print_json(ticks)
    else:
        word = "started" if yes else "would run"
        table(
            ("Scheduled", "Backfill", "Run", "Status"),
            ((t.at, word if t.chosen else "", t.run, t.status) for t in ticks),
        )
    if not yes:
        say(f"\n{len(chosen):,} of {len(ticks):,} ticks would run. Add --yes to start them.")
    elif wait and any(tick.status != "completed" for tick in chosen):
        raise typer.Exit(1)


@commands.command()
def emit(event: str, params: Params = None, as_json: Json = False) -> None:
    """Send a named event, and print the runs that it starts."""
    with connect() as client:
        started = client.emit(event, key_values(params))
    if as_json:
        print_json(started)
    elif started:
        table(("Run", "Workflow", "Status", ""), ((r.id, r.workflow, r.status, r.error or r.reason) for r in started))
    else:
        say(f"No workflow has the trigger `event: {event}`.")


@commands.command()
def pools(as_json: Json = False) -> None:
    """Show how full each pool is."""
    with connect() as client:
        found = client.pools()
    if as_json:
        print_json(found)
    else:
        table(("Pool", "Slots", "Taken", "Waiting"), ((p.name, p.slots, p.taken, p.waiting) for p in found))


@commands.command()
def ping(resource: str, as_json: Json = False) -> None:
    """Test the connection to a resource, and say what is there."""
    with connect() as client:
        reached = client.ping(resource)
    if as_json:
        print_json(reached)
    else:
        print(f"'{resource}' was reached. {reached.found}")


@alert.command("test")
def test_alert(name: str) -> None:
    """Send a test message now, and say whether it was accepted."""
    with connect() as client:
        client.test_alert(name)
    say("It was accepted.")


@alert.command("log")
def alert_log(as_json: Json = False) -> None:
    """List the latest alerts, and whether each was delivered."""
    with connect() as client:
        found = client.deliveries()
    if as_json:
        print_json(found)
    else:
        rows = ((each.created_at, each.alert, each.channel, each.state, each.error or each.text) for each in found)
        table(("Raised", "Alert", "By", "State", ""), rows)
