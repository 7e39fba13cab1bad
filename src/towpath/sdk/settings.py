"""Types for settings that mean more than text. The `format` of each tells the planner and the editor what it is."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler, GetJsonSchemaHandler, WithJsonSchema
from pydantic_core import CoreSchema, core_schema

Column = Annotated[str, WithJsonSchema({"type": "string", "format": "column"})]
"""The name of a column that arrives at the step. Match it with `towpath.data.columns.find`."""

Secret = Annotated[str, WithJsonSchema({"type": "string", "format": "secret"})]
"""Takes `${secrets.NAME}` and nothing else; no other type does. The value is masked in logs."""

FilePath = Annotated[str, WithJsonSchema({"type": "string", "format": "path"})]
"""Arrives absolute: a relative path counts from the definition's folder. Use it with `Step.files` or `Step.stage`."""

DatePattern = Annotated[str, WithJsonSchema({"type": "string", "format": "date-pattern"})]
"""A Java `DateTimeFormatter` pattern."""

Regex = Annotated[str, WithJsonSchema({"type": "string", "format": "regex"})]

Resource = Annotated[dict[str, Any], WithJsonSchema({"type": "string", "format": "resource"})]
"""Users give a resource's name; the service gets the resource's settings."""


class Settings(BaseModel):
    """A keyword-only argument of this type receives all settings, so that several services can share them."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


@dataclass(frozen=True, eq=False)
class Expression:
    """A SQL scalar over one row. The planner has parsed it, so a worker needs no SQL parser."""

    format: ClassVar[str] = "sql"

    sql: str
    tree: Any
    values: dict[str, Any] = field(default_factory=dict)
    """What each look-up and `:parameter` in it stands for, by dotted name, such as `params.minimum`."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.is_instance_schema(Expression)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"type": "string", "format": cls.format}


class Condition(Expression):
    """An expression that is true or false."""

    format = "sql-condition"


class Aggregation(Expression):
    """An expression over a group of rows, such as `sum(amount) / count(*)`."""

    format = "sql-aggregation"


class Query(Expression):
    """One SELECT over the step's inputs."""

    format = "sql-query"


class LoadQuery(Expression):
    """One SELECT that a warehouse runs, in its own dialect."""

    format = "sql-load"
