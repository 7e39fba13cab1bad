"""Running another workflow as a step."""

from typing import Annotated, Any, Literal

from pydantic import WithJsonSchema

from towpath.data.columns import all_as_text
from towpath.sdk import Field, FilePath, Rows, Settings, Step, service


class Files(Settings):
    files: Annotated[FilePath, Field(description="A glob.")]


@service(
    raw=True,
    limitations=[
        "Each call is a run of its own, and publishes what it writes when it succeeds, whatever its caller does next.",
        "A workflow that keeps running is deployed. The step completes once that is healthy, and it outlasts the run.",
        "`for_each` starts at most 100,000 runs. A row-wise step is far faster than a run for each row.",
    ],
    example={"name": "prepare", "for_each": {"files": "in/*.csv"}, "params": {"minimum": 10}},
    reports=["runs"],
)
def workflow(
    *rows: Rows,
    name: Annotated[
        str, WithJsonSchema({"type": "string", "format": "workflow"}), Field(description="The workflow to run.")
    ],
    params: Annotated[
        dict[str, Any] | None, Field(description="Its parameters. `${item}` is the current item, row or file.")
    ] = None,
    for_each: Annotated[
        Literal["row", "rows"] | list[Any] | Files | None,
        Field(description="Run it once for each item of a list, each `row` that arrives, or each of `{files: GLOB}`."),
    ] = None,
    parallel: Annotated[int, Field(ge=1, le=1000, description="How many of those runs go at once.")] = 4,
    limit: Annotated[
        int | None, Field(ge=1, description="Of this run's `workflow` steps that have a `limit`, how many go at once.")
    ] = None,
    on_failure: Annotated[
        Literal["continue", "stop", "cancel"],
        Field(description="Once a call of this run has failed: go on, start no more, or also cancel those under way."),
    ] = "continue",
    in_pool: Annotated[bool, Field(description="Those of its steps that name no pool take this step's.")] = False,
    step: Step,
) -> None:
    """Run another workflow, once or for each item, row or file. Its `input` and `output` are this step's."""
    if for_each is None:
        step.call()
    elif isinstance(for_each, list):
        for item in for_each:
            step.call(item)
    elif isinstance(for_each, Files):
        for path in step.files(for_each.files):
            step.call({"path": str(path), "name": path.name, "stem": path.stem}, file=str(path))
    else:
        for index, row in enumerate(row for batch in rows[0] for row in all_as_text(batch).iter_rows(named=True)):
            step.call(row, row=index)
