from typing import Literal

from pydantic import Field

from towpath.definitions.fields import Model

LineageKind = Literal["resource", "entity", "workflow"]


class Placement(Model):
    workflow: str
    reason: str


class LoadInfo(Model):
    name: str
    disabled: bool
    workflows: list[Placement] = Field(description="The generated workflows whose chains reach it.")
    hidden: bool = Field(False, description="It is in an encrypted workflow too, which is not listed.")


class LineageNode(Model):
    id: str = Field(description="`KIND/NAME`.")
    kind: LineageKind
    name: str
    description: str = ""
    withheld: bool = Field(False, description="It is encrypted, so nothing that it says is shown.")
    sources: list[str] = Field([], description="The ids of what is directly upstream.")
    database: str | None = Field(None, description="Of an entity.")
    loads: list[LoadInfo] = Field([], description="Of an entity.")
    generated_from: str | None = Field(None, description="Of a generated workflow: `KIND/NAME`.")


class Relative(Model):
    kind: LineageKind
    name: str
    distance: int = Field(description="1 for a direct neighbour.")


class Relatives(Model):
    node: LineageNode
    upstream: list[Relative]
    downstream: list[Relative]
