"""The smaller kinds, and the table of all of them."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator

from towpath.definitions.alert import Alert
from towpath.definitions.fields import Definition, OneOrMore, Text
from towpath.definitions.format import Format
from towpath.definitions.many import Group, Instances
from towpath.definitions.service import Service
from towpath.definitions.sharing import SHARING_KINDS
from towpath.definitions.warehouse import Entity, Schedule
from towpath.definitions.workflow import Workflow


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

KINDS: dict[str, type[Definition]] = {
    "workflow": Workflow,
    "resource": Resource,
    "service": Service,
    "format": Format,
    "pool": Pool,
    "alert": Alert,
    "group": Group,
    "instances": Instances,
    "entity": Entity,
    "schedule": Schedule,
    "template": Template,
    "preset": Preset,
    **SHARING_KINDS,
}
