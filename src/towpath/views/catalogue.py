from typing import Any, Literal

from pydantic import Field

from towpath.definitions.fields import Model, Name


class ServiceEntry(Model):
    name: str
    summary: str = ""
    origin: Literal["built-in", "own", "package", "imported"]
    source: str = Field("", description="A package's `NAME==VERSION`, or the node that an import says it is from.")
    sort: str = Field("python", description="What does the work: the key of its definition, such as `http`.")
    version: int | None = Field(None, description="Of a stored service.")
    limitations: list[str] = []
    requirements: list[str] = []
    problem: str | None = Field(None, description="Why it cannot be used.")


class ServiceFile(Model):
    """A service with all that another node needs. It names secrets, and holds none."""

    towpath_service: Literal[1] = Field(description="The version of this format.")
    exported_by: str = Field(max_length=300, description="The file says so, and nothing proves it.")
    definition: dict[str, Any]
    limitations: list[str] = Field([], description="The definition's, and those that its code declares.")
    code: dict[str, str] = Field({}, description="By relative path, the text of each Python file.")


class ImportRequest(Model):
    file: ServiceFile
    name: Name | None = Field(None, description="Default: the name that it has in the file.")
    confirm: str | None = Field(None, description="The `digest` of an earlier answer. Without it, nothing is done.")


class Import(Model):
    name: str
    exported_by: str
    text: str = Field(description="The definition as it will be stored.")
    code: dict[str, str]
    requirements: list[str]
    limitations: list[str]
    secrets: list[str] = Field(description="Those of this node that it would use.")
    replaces: int | None = Field(description="The current version of a stored service of this name.")
    digest: str
    version: int | None = Field(None, description="Set once it is imported.")
