"""Charts at a terminal."""

from typing import TYPE_CHECKING, Annotated

import typer

from towpath.cli.connection import connect
from towpath.cli.history import RunId
from towpath.cli.output import Json, harmless, print_json, say, shortened, table

if TYPE_CHECKING:
    from towpath.views.charts import Chart

commands = typer.Typer()

_BAR_WIDTH, _LINE_WIDTH = 30, 60
_LEVELS = "▁▂▃▄▅▆▇█"


@commands.command()
def charts(run: RunId = "last", as_json: Json = False) -> None:
    """Show a run's charts."""
    with connect() as client:
        found = client.charts(run)
    if as_json:
        print_json(found)
        return
    for chart in found:
        _draw(chart)
    if not found:
        say("This run has no chart. A `chart` step makes one.")


@commands.command()
def dashboard(
    workflow: Annotated[str | None, typer.Argument(help="Only this workflow's.")] = None, as_json: Json = False
) -> None:
    """Show the charts of each stored workflow's latest completed run."""
    with connect() as client:
        found = client.dashboards(workflow)
    if as_json:
        print_json(found)
        return
    for each in found:
        print(f"== {each.workflow}, run {each.run} ==", harmless(each.refusal or ""), sep="\n")
        for chart in each.charts:
            _draw(chart)
    if not found:
        say("No stored workflow with a `chart` step has completed a run.")


def _draw(chart: "Chart") -> None:
    print(harmless(chart.title))
    if not chart.rows:
        print("No rows.")
    elif chart.type == "table":
        table(chart.columns, ([cell and shortened(cell, 60) for cell in row] for row in chart.rows))
    elif chart.type == "bar":
        _bars(chart)
    else:
        _lines(chart)
    print()


def _series(chart: "Chart") -> list[list[float | None]]:
    columns = list(zip(*chart.rows, strict=True))[1:]
    return [[float(cell) if cell and cell.strip() else None for cell in column] for column in columns]


def _bars(chart: "Chart") -> None:
    header, columns = [chart.columns[0]], [[shortened(row[0] or "", 40) for row in chart.rows]]
    for index, values in enumerate(_series(chart), 1):
        longest = max(abs(value or 0) for value in values) or 1
        bars = [("█" if (v or 0) > 0 else "░") * round(abs(v or 0) / longest * _BAR_WIDTH) for v in values]
        header += [chart.columns[index], ""]
        columns += [[row[index] or "" for row in chart.rows], bars]
    table(header, zip(*columns, strict=True), right=chart.columns[1:])


def _lines(chart: "Chart") -> None:
    rows, stride = [], -(-len(chart.rows) // _LINE_WIDTH)
    for name, values in zip(chart.columns[1:], _series(chart), strict=True):
        known = [value for value in values if value is not None] or [0.0]
        low, high, line = min(known), max(known), ""
        for start in range(0, len(values), stride):
            peak = max((value for value in values[start : start + stride] if value is not None), default=None)
            line += (
                " "
                if peak is None
                else _LEVELS[round((peak / 2 - low / 2) / (high / 2 - low / 2 or 1) * (len(_LEVELS) - 1))]
            )
        rows.append((name, f"{low:g}", f"{high:g}", line))
    span = f"{chart.columns[0]}: {chart.rows[0][0] or ''} to {chart.rows[-1][0] or ''}"
    table(("", "Lowest", "Highest", span), rows, right=["Lowest", "Highest"])
