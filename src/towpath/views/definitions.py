from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from towpath.definitions.fields import Model


class Source(Model):
    """The text of a definition file, with the Python files that it names."""

    text: str
    file: str = Field("", description="What messages call it.")
    base: str | None = Field(None, description="Admins only: the folder that relative paths count from.")
    code: dict[str, str] = {}


class Application(Model):
    sources: list[Source]
    message: str = Field("", max_length=2000)
    dry_run: bool = Field(False, description="Check, and report what would change.")


class Change(Model):
    kind: str
    name: str
    action: Literal["create", "update", "delete", "none"]
    version: int | None = None
    diff: str = ""
    note: str = ""
    generated_from: str | None = Field(None, description="Of a generated workflow: `KIND/NAME`.")
    details: list[str] = Field([], description="Why a generated workflow holds what it does.")


class Written(Model):
    text: str
    version: int


class VersionInfo(Model):
    version: int
    author: str
    message: str
    created_at: datetime
    deleted: bool


class Listed(Model):
    kind: str
    name: str
    description: str
    version: int | None = Field(description="Null for a built-in.")
    author: str | None = None
    owner: str | None = Field(None, description="Of a template or a preset: who may change it besides admins.")
    updated_at: datetime | None = None
    generated_from: str | None = Field(None, description="Of a generated workflow: `KIND/NAME`.")
    limitations: list[str] = []
    encrypted: bool = False
    locked: list[str] = Field([], description="Each `kind/name` whose password it takes to see more than this.")


class Rollback(Model):
    version: int = Field(ge=1, le=2**31)
    message: str = Field("", max_length=2000)


class Dependant(Model):
    kind: str
    name: str


class ParamInfo(Model):
    type: str
    required: bool
    default: Any
    description: str
    choices: list[str]


class Interface(Model):
    """What a workflow takes and gives. An input or output is true if it has a place of its own."""

    workflow: str
    params: dict[str, ParamInfo]
    inputs: dict[str, bool]
    outputs: dict[str, bool]
