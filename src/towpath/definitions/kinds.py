"""The smaller kinds, and the table of all of them."""

import re
from typing import Literal

from pydantic import ConfigDict, Field, field_validator

from towpath.definitions.alert import Alert
from towpath.definitions.fields import Definition, OneOrMore, Text
from towpath.definitions.workflow import Workflow

PYTHON_REFERENCE = re.compile(r"(?P<file>.+\.py):(?P<function>\w+)")


class Resource(Definition):
    """Its other keys are the settings of its interface."""

    model_config = ConfigDict(extra="allow")

    kind: Literal["resource"]
    interface: Text = Field(description="How the place is reached.")
    allow: OneOrMore[Text] | None = Field(None, description="Who may use it besides admins. Default: everyone.")


class Service(Definition):
    kind: Literal["service"]
    python: Text = Field(description="`FILE.py:FUNCTION`. The file is stored with the version.")
    limitations: list[Text] = Field([], description="Added to those that the function declares.")

    @field_validator("python")
    @classmethod
    def _names_a_function(cls, value: str) -> str:
        if not PYTHON_REFERENCE.fullmatch(value):
            raise ValueError("Name a file and a function in it, as in steps.py:nap")
        return value


class Pool(Definition):
    kind: Literal["pool"]
    slots: int = Field(ge=1, le=10**6, description="How many of its steps may run at once.")


KINDS: dict[str, type[Definition]] = {
    "workflow": Workflow,
    "resource": Resource,
    "service": Service,
    "pool": Pool,
    "alert": Alert,
}
