"""The service that runs a whole SQL query."""

from contextlib import closing
from typing import Annotated

from towpath.data.evaluation import constant_of
from towpath.sdk import Field, Query, Rows, Step, StepError, service


@service(
    raw=True,
    column_use=lambda settings: "all" if settings["query"].tree[3] is None else "keeps_named",
    limitations=[
        "It runs one SELECT in DuckDB's dialect, over the step's inputs only: no files, network or extensions.",
        "It holds whole tables, on disk where they exceed `memory_mb`. Without ORDER BY, the order of rows may vary.",
        "A value that cannot be used fails the step without a row number; `on_error: reject` does not apply.",
        "Text is read as an exact number for +, -, * and sum(), but / and avg() give floating-point numbers.",
        "ORDER BY, min() and max() put text that is a number in numeric order, before all other text.",
        "Column names match regardless of case, but not regardless of outer spaces.",
    ],
    example={"query": "select country, sum(amount) as total from rows group by country order by total desc"},
)
def sql(
    *tables: Rows,
    query: Annotated[
        Query,
        Field(
            description="One SELECT. Each input is a table named after its step (`a.port` is `a_port`);"
            " a single input is also `rows` and `input`."
        ),
    ],
    memory_mb: Annotated[int, Field(ge=64, description="The memory that the query may use, in megabytes.")] = 1024,
    step: Step,
) -> Rows:
    """Run a SQL query over one or more tables."""
    # DuckDB is slow to import, and most runs do without it.
    from towpath.data.evaluation.queries.database import Database

    names = [source.replace(".", "_").lower() for source in step.inputs]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise StepError(f"Two inputs would both be the table '{twice}'. Name each once in `from`, or change an id.")
    _, text, parameters, identifiers = query.tree
    with closing(Database(step.scratch, memory_mb, text)) as database:
        for name, rows in zip(names, tables, strict=True):
            aliases = list(dict.fromkeys([name, "rows", "input"])) if len(tables) == 1 else [name]
            database.load(rows, aliases, identifiers, is_alone=len(tables) == 1)
        yield from database.run([constant_of(node, query.values) for node in parameters])
