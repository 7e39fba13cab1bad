"""Stopping deployments. A worker only checks `when`: the node itself then does the work."""

from typing import Annotated

from pydantic import WithJsonSchema

from towpath.sdk import Field, service


@service(
    example={"name": "rate"},
    reports=["stopped"],
    limitations=[
        "It stops whichever version is deployed, whoever deployed it. With nothing deployed, it completes.",
        "It does nothing in a dry run.",
    ],
)
def stop(
    *,
    name: Annotated[
        str,
        WithJsonSchema({"type": "string", "format": "workflow"}),
        Field(description="A workflow that keeps running, or a group or an instance table of such."),
    ],
) -> None:
    """Stop a deployment, and wait for its teardown. A `workflow` step deploys one."""
