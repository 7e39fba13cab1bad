from datetime import datetime
from typing import Any

from pydantic import Field

from towpath.definitions.fields import Model


class Draft(Model):
    document: dict[str, Any] = Field(description="It may have mistakes, and is in the form that /drafts routes give.")


class Rewiring(Draft):
    keep_ids: list[str] = Field([], description="Ids that stay written out, even where they are the default.")
    keep_links: dict[str, dict[str, Any]] = Field({}, description="By id, a `from` and `after` that stay as written.")


class DraftText(Model):
    text: str


class Edit(Draft):
    text: str = Field("", description="The YAML that the document was edited from. Only what differs is rewritten.")


class EditToSave(Edit):
    version: int = Field(ge=0, le=2**31, description="The one that it is based on. 0 for a new definition.")


class Editable(Draft):
    text: str
    version: int | None = None
    owner: str | None = None


class DraftMistake(Model):
    message: str
    field: str
    line: int | None = None


class OutlinedStep(Model):
    id: str
    ports: list[str] = Field(description="A single output is ''.")
    inputs: list[str] = Field(description="Whose rows it takes, as `ID` or `ID.port`.")
    most_inputs: int | None = Field(description="Null for any number.")
    waits: list[str]
    looks_up: list[str]
    known: bool = Field(description="False if its service, or the workflow that it calls, cannot be found.")
    resource: str | None = Field(description="The resource that it reads or writes.")
    reads: bool = Field(description="It can read a resource.")
    writes: bool = Field(description="It can write a resource.")
    bound: dict[str, list[str]] = Field(
        {}, description="The resources in a program's `inputs` and `outputs`. One that it cannot have is left out."
    )
    variables: dict[str, str] = Field({}, description="What a program would get, with secrets masked.")


class Outline(Model):
    steps: list[OutlinedStep] = Field(description="In the document's order. Empty if the steps cannot be told apart.")
    mistakes: list[DraftMistake]
    fire_times: list[list[datetime]] = Field(description="For each trigger, its next three ticks.")
    services: dict[str, dict[str, Any]] = Field(description="The settings schema of each `FILE.py:FUNCTION`.")
    is_deployment: bool = Field(False, description="It is deployed and stopped, and not run.")
