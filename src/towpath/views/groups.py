from typing import Literal

from pydantic import Field

from towpath.definitions.fields import Model
from towpath.definitions.many import MAX_ROWS
from towpath.views.library import LastRun
from towpath.views.triggers import TriggerState

Cells = dict[str, str]


class MemberState(Model):
    name: str = Field(description="Of its workflow.")
    kind: Literal["workflow", "group", "instances"]
    after: list[str] = []
    paused: bool
    last_run: LastRun | None
    triggers: list[TriggerState]


class GroupState(MemberState):
    """Of a group or an instance table."""

    description: str
    version: int
    can_run: bool = Field(description="A table's instances cannot run together if they need input.")
    size: int = Field(description="How many members or rows it has.")
    failing: int = Field(description="Of those, how many failed in their last run.")


class GroupDetails(GroupState):
    members: list[MemberState]
    deployments: list[str] = Field(description="The workflows that a run of it deploys, however deep.")


class InstanceColumn(Model):
    title: str
    type: str = Field(description="A parameter's, or `resource`.")
    required: bool
    default: str
    description: str
    choices: list[str]


class InstanceState(MemberState):
    cells: Cells = Field(description="By column, with `instance` and `enabled`. An empty one stands for the default.")


class InstanceTable(GroupState):
    workflow: str
    is_deployment: bool
    columns: list[InstanceColumn]
    rows: list[InstanceState]


class InstanceRows(Model):
    rows: list[Cells] = Field(max_length=MAX_ROWS, description="Each has `instance`. Cells that are left out stay.")
    replace: bool = Field(False, description="Remove the rows that are not among them.")
    version: int | None = Field(None, description="The table's version that they are based on.")


class RowChanges(Model):
    """The names of rows."""

    added: list[str]
    changed: list[str]
    removed: list[str]
    version: int | None = Field(description="The table's. Null if it was a dry run that would change it.")
