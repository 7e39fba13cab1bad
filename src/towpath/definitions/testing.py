"""`kind: test`. A test sits beside the definitions, and is never stored."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from towpath.definitions import yaml_text
from towpath.definitions.document import Document
from towpath.definitions.fields import Definition, Model, OneOrMore, Text


def _table(value: Any) -> Any:
    if not (isinstance(value, str) or (isinstance(value, list) and all(isinstance(row, dict) for row in value))):
        raise ValueError("This must be a file's name, or a list of rows such as {id: 1, name: a}")
    return value


def _rejects(value: Any) -> Any:
    if not (type(value) is int or (isinstance(value, list) and all(isinstance(each, dict) for each in value))):
        raise ValueError("This must be a number, or a list such as [{column: email, position: 2}]")
    return value


Table = Annotated[str | list[dict[str, Any]], BeforeValidator(_table)]


class Expectation(Model):
    rows: Table | None = Field(None, description="Those of the only `output`, or else of the last step with rows.")
    steps: dict[Text, Table] = Field({}, description="The rows at other steps, by `ID` or `ID.port`.")
    ordered: bool = Field(True, description="Whether the order of rows counts.")
    rejects: Annotated[int | list[dict[str, Any]], BeforeValidator(_rejects)] = Field(
        0, description="How many rows are rejected, or what each one's record holds."
    )
    error: Text | None = Field(None, min_length=1, description="The run fails, with this text in its message.")

    @model_validator(mode="after")
    def _fails_or_gives_rows(self) -> Self:
        if self.rows is None and "rows" in self.model_fields_set:
            raise ValueError("`rows` is empty, and would check nothing. To expect no rows, write `rows: []`")
        if self.error and (self.rows is not None or self.steps or self.rejects):
            raise ValueError("A run that fails gives no rows and no rejects. Expect `error` alone")
        return self


class Test(Definition):
    kind: Literal["test"]
    workflow: Text | None = Field(None, description="The workflow's name.")
    service: Text | None = Field(None, description="In place of `workflow`: a service's name, or `FILE.py:FUNCTION`.")
    settings: dict[str, Any] = Field({}, alias="with", description="The service's settings.")
    definitions: OneOrMore[Text] | None = Field(None, description="Files or folders. Default: the files beside this.")
    params: dict[str, Any] = {}
    files: dict[str, Text] = Field({}, description="The file for each parameter of the type `file`.")
    secrets: dict[str, Text] = Field({}, description="Made-up values, for this test alone.")
    input: Table | None = Field(None, description="The rows of the only source.")
    given: dict[Text, Table] = Field({}, description="By id, rows that take the place of what a step would give.")
    expect: Expectation

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if (self.workflow is None) == (self.service is None):
            raise ValueError("A test has exactly one of `workflow` and `service`")
        if self.workflow and self.settings:
            raise ValueError("`with` is for a service. A workflow takes `params`")
        if self.service and (self.params or self.files):
            raise ValueError("`params` and `files` are for a workflow. A service takes `with`")
        return self

    @property
    def named_files(self) -> set[str]:
        tables = (self.input, self.expect.rows, *self.given.values(), *self.expect.steps.values())
        return {*self.files.values(), *(each for each in tables if isinstance(each, str))}


class TestDocument(Document):
    kinds = {"test": Test}

    @property
    def test(self) -> Test:
        assert isinstance(self.model, Test)
        return self.model


def is_test(data: Any) -> bool:
    return isinstance(data, dict) and data.get("kind") == "test"


def documents_of_tests(text: str, file: str) -> Iterator[TestDocument]:
    return (TestDocument(data, "", file, lines) for data, lines in yaml_text.load(text, file) if is_test(data))
