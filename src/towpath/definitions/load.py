"""How a load fills its table: the keys that an entity's load and the `load` service share."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from towpath.definitions.fields import Model, Name, OneOrMore, Text

JOURNAL = "towpath_loads"
"""The table in which a database notes each load, in the transaction that writes the rows."""
PARALLEL = 4
"""How many loads a database takes at once, unless its resource says otherwise."""


class Check(Model):
    unique: OneOrMore[Text] | None = Field(None, min_length=1, description="No two rows agree in all these columns.")
    not_null: OneOrMore[Text] | None = Field(None, min_length=1, description="Each of these columns has a value.")
    sql: Text | None = Field(None, description="A SELECT of the rows that are wrong. It sees the table as loaded.")

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not (self.unique or self.not_null or self.sql):
            raise ValueError("A check has `unique`, `not_null` or `sql`")
        return self


class LoadKeys(Model):
    sql: Text | None = Field(None, description="One SELECT, in the database's dialect. Look-ups are bound values.")
    resource: Name | None = Field(None, description="A resource to take the rows from, in place of `sql`.")
    types: dict[Text, Text] | None = Field(None, description="Column types for the rows of `resource`.")
    mode: Literal["replace", "append", "merge"] = Field(
        "replace", description="What happens to the rows that are there."
    )
    keys: OneOrMore[Text] = Field([], description="For `merge`: the columns that identify a row.")
    incremental: Text | None = Field(
        None, description="A column that only rises. Each run takes the rows above the highest value loaded so far."
    )
    checks: OneOrMore[Check] = Field([], description="What must hold for the table, or the load is undone.")

    @model_validator(mode="after")
    def _suit_each_other(self) -> Self:
        if problem := mismatch(self):
            raise ValueError(problem)
        return self

    def as_settings(self) -> dict[str, object]:
        """Its part of an entry in a `load` step's `loads`."""
        return self.model_dump(include=set(LoadKeys.model_fields), exclude_defaults=True)


def mismatch(load: LoadKeys) -> str | None:
    if (load.sql is None) == (load.resource is None):
        return "A load has either `sql` or `resource`"
    if load.types and load.resource is None:
        return "`types` goes with `resource`. In `sql`, use CAST"
    if (load.mode == "merge") != bool(load.keys):
        return "`mode: merge` and `keys`, the columns that identify a row, go together"
    if load.incremental and load.mode == "replace":
        return "`incremental` needs `mode: append` or `mode: merge`, or only the newest rows would be left"
    return None


def unsaid_mode(loads: Sequence[LoadKeys]) -> tuple[int, str] | None:
    """Among the loads of one table: the position of one that would wipe out the others' rows unasked, and why."""
    for index, load in enumerate(loads if len(loads) > 1 else ()):
        if "mode" not in load.model_fields_set:
            return index, "Several loads fill this table, so each must say its `mode`. `replace` empties it first."
    return None
