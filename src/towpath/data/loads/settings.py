"""One load, as the `load` service gets it."""

from typing import Annotated

from towpath.data.interfaces.base.contract import Mode, Types
from towpath.definitions.load import Check, LoadKeys
from towpath.sdk import Field, Resource, Settings
from towpath.sdk.settings import LoadQuery


def _about(key: str, model: type[Check | LoadKeys] = LoadKeys) -> object:
    return Field(description=model.model_fields[key].description)


class LoadCheck(Settings):
    unique: Annotated[list[str] | None, _about("unique", Check)] = None
    not_null: Annotated[list[str] | None, _about("not_null", Check)] = None
    sql: Annotated[LoadQuery | None, _about("sql", Check)] = None


class Load(Settings):
    database: Annotated[Resource, Field(description="A `duckdb` or `postgres` resource without `table` or `query`.")]
    table: Annotated[str, Field(description="The table to fill. A missing one is created.")]
    name: Annotated[str | None, Field(description="Tells it from the table's other loads. Default: `table`.")] = None
    schema_name: Annotated[
        str | None, Field(alias="schema", description="The schema of `table`. Default: the resource's.")
    ] = None
    sql: Annotated[LoadQuery | None, _about("sql")] = None
    resource: Annotated[Resource | None, _about("resource")] = None
    types: Types = None
    mode: Annotated[Mode, _about("mode")] = "replace"
    keys: Annotated[list[str], _about("keys")] = []
    incremental: Annotated[str | None, _about("incremental")] = None
    only_load: Annotated[
        bool,
        Field(description="No other fills the table, so a first `incremental` append starts at its highest value."),
    ] = False
    checks: Annotated[list[LoadCheck], _about("checks")] = []

    @property
    def label(self) -> str:
        return self.name or self.table
