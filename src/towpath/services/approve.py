"""A second pair of eyes."""

from typing import Annotated

from towpath.sdk import Field, Rows, service


@service(
    raw=True,
    passes_rows=True,
    limitations=[
        "Whoever started the run, or a run that it retries, cannot decide. If no person or token started it, nor can"
        " whoever saved that version of the workflow, unless `approvers` names them.",
        "Towpath tells people apart by their account, so it cannot know that one person holds two.",
        "The approver sees the first 100 rows and what the steps before it reported, not every row.",
        "It holds back the steps that follow it and whatever publishes when the run ends. A branch beside it goes on,"
        " and a sub-workflow before it has published already.",
        "It waits for ever unless the step has a `timeout`. Previews and dry runs do not wait: they publish nothing,"
        " but do call your own functions that give rows.",
    ],
    example={"message": "Check k before this goes to the university.", "approvers": ["privacy-officer"]},
    reports=["approved_by", "approved_at", "comment"],
)
def approve(
    *rows: Rows,
    message: Annotated[str, Field(max_length=2000, description="What the approver should look at.")] = "",
    approvers: Annotated[
        list[str] | None, Field(min_length=1, description="Who may decide. Default: any designer or admin.")
    ] = None,
) -> None:
    """Wait, across restarts, until someone else approves. The rows pass unchanged."""
