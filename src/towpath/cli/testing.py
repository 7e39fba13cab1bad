"""`towpath test`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, harmless, print_json, table

if TYPE_CHECKING:
    from towpath.views.testing import RowDifference, TestResult

commands = typer.Typer()


@commands.command("test")
def run_tests(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Files with tests, or folders. Default: here.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Run only this test.")] = None,
    as_json: Json = False,
) -> None:
    """Run workflows and services on sample rows, and compare with what is expected. It publishes nothing."""
    results = []
    with connect() as client:
        for result in client.run_tests(paths or [Path()], only or ()):
            results.append(result)
            if not as_json:
                _report(result)
    failed = sum(not each.passed for each in results)
    if as_json:
        print_json(results)
    else:
        print(f"{len(results) - failed} passed, {failed} failed.")
    raise typer.Exit(1 if failed else 0)


def _report(result: "TestResult") -> None:
    print(harmless(f"{'passed' if result.passed else 'FAILED'}  {result.name} ({result.file})"), flush=True)
    for line in (*result.failures, *result.log):
        print(harmless(line))
    for difference in result.differences:
        _show(difference)
    if not result.passed:
        print()


def _show(found: "RowDifference") -> None:
    for state, names in (("missing", found.missing_columns), ("not expected", found.unexpected_columns)):
        if names:
            print(harmless(f"At '{found.step}', these columns are {state}: {', '.join(names)}."))
    if found.out_of_order_at:
        print(
            f"At '{found.step}', the rows are as expected, but their order differs from row {found.out_of_order_at:,}."
            " If it does not matter, say `ordered: false`."
        )
    if found.missing or found.unexpected:
        counts = f"{found.missing_count:,} missing (-), {found.unexpected_count:,} not expected (+)"
        cut = found.missing_count + found.unexpected_count > len(found.missing) + len(found.unexpected)
        print(f"At '{found.step}', the rows differ: {counts}.{' The first of each:' * cut}")
        rows = [*(("-", row) for row in found.missing), *(("+", row) for row in found.unexpected)]
        rows.sort(key=lambda each: each[1].position)
        table(("", "Row", *found.columns), ((sign, row.position, *map(_visible, row.cells)) for sign, row in rows))


def _visible(cell: str) -> str:
    return cell if cell == cell.strip() else f'"{cell}"'
