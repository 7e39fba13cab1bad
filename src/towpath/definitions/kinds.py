"""The smaller kinds, and the table of all of them."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator

from towpath.definitions.fields import Definition, OneOrMore, Text
from towpath.definitions.kind_table import KindTable


class Resource(Definition):
    """Its other keys are the settings of its interface."""

    model_config = ConfigDict(extra="allow")

    kind: Literal["resource"]
    interface: Text = Field(description="How the place is reached.")
    allow: OneOrMore[Text] | None = Field(None, description="Who may use it besides admins. Default: everyone.")


class Pool(Definition):
    kind: Literal["pool"]
    slots: int = Field(ge=1, le=10**6, description="How many of its steps may run at once.")


class Template(Definition):
    """A starting point for workflows. It is never run, so it may be incomplete."""

    kind: Literal["template"]
    workflow: dict[str, Any] = Field(description="A workflow without `kind` and `name`.")

    @field_validator("workflow")
    @classmethod
    def _is_a_nameless_workflow(cls, value: dict[str, Any]) -> dict[str, Any]:
        if value.keys() & {"kind", "name"}:
            raise ValueError("Leave out `kind` and `name` here: each workflow made from it gets its own")
        steps = value.get("steps")
        if not (isinstance(steps, list) and all(isinstance(step, dict) and "uses" in step for step in steps)):
            raise ValueError("This needs `steps`: a list in which each has `uses`")
        return value

    @property
    def services(self) -> list[str]:
        return [str(step["uses"]) for step in self.workflow["steps"]]


class Preset(Definition):
    """A configured step. The editor copies it, so changing it changes no workflow."""

    kind: Literal["preset"]
    uses: Text = Field(description="A service's name.")
    settings: dict[str, Any] = Field({}, alias="with", description="The service's settings.")

    @property
    def services(self) -> list[str]:
        return [self.uses]


OWNED_KINDS = ("template", "preset")
"""Only whoever created one, or an admin, may change it."""

KINDS = KindTable(
    workflow="workflow.Workflow",
    resource="kinds.Resource",
    service="service.Service",
    format="format.Format",
    pool="kinds.Pool",
    alert="alert.Alert",
    sign_on="sign_on.SignOn",
    group="many.Group",
    instances="many.Instances",
    entity="warehouse.Entity",
    schedule="warehouse.Schedule",
    template="kinds.Template",
    preset="kinds.Preset",
    participant="sharing.Participant",
    offering="sharing.Offering",
    contract="sharing.Contract",
)
