"""Filling the tables of a warehouse."""

from typing import Annotated, Any

from pydantic.json_schema import SkipJsonSchema

from towpath.data.loads.settings import Load
from towpath.definitions.load import JOURNAL
from towpath.sdk import Field, Step, service


@service(
    limitations=[
        "Each load commits as soon as its checks pass, whatever the run does next. A failed one changes nothing.",
        f"A load is noted in the table `{JOURNAL}`, in the same transaction, so no attempt or retry appends twice.",
        "SQL is one SELECT in the database's dialect. In DuckDB it reaches no file, host or extension. In PostgreSQL"
        " it can do what the resource's user can, so only admins write it, unless the resource says `designer_sql`.",
        "`incremental` misses rows that arrive below the highest value loaded so far, and sees no deletions.",
        "A dry run reads the resources, but runs no SQL and does not open the database.",
    ],
    example={
        "loads": [
            {
                "database": "warehouse",
                "table": "paid_orders",
                "sql": "select * from orders where status = 'paid'",
                "checks": [{"unique": ["id"]}],
            }
        ]
    },
    reports=["rows"],
)
def load(
    *,
    loads: Annotated[list[Load], Field(description="They run in this order, up to the first that fails.")],
    then_close: SkipJsonSchema[bool] = False,
    step: Step,
) -> None:
    """Fill tables in DuckDB or PostgreSQL, from SQL or from a resource, each in one transaction with its checks."""
    from towpath.data.loads.loading import Loading

    try:
        step.report(rows=Loading(loads, step).run())
    finally:
        if then_close:
            close(databases=[each.database for each in loads], step=step)


def close(*, databases: list[dict[str, Any]], step: Step) -> None:
    """Leave DuckDB files to other programs. The planner adds it behind a workflow's loads."""
    from towpath.data.interfaces.base.home import outside_home
    from towpath.data.loads.keeper.calling import dismiss

    for path in {each["path"] for each in databases if each["interface"] == "duckdb" and not step.dry_run}:
        dismiss(outside_home(path))
