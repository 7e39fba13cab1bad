"""`kind: service`."""

import re
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from towpath.definitions.fields import Definition, Name, Text
from towpath.definitions.workflow import Param

PYTHON_REFERENCE = re.compile(r"(?P<file>.+\.py):(?P<function>\w+)")
SORTS = ("python",)
"""The keys that say what does the work. A service has exactly one."""


class Service(Definition):
    kind: Literal["service"]
    python: Text | None = Field(None, description="`FILE.py:FUNCTION`. It is stored with the modules that it imports.")
    requirements: list[Text] = Field([], description="The packages that the function needs, as pip names them.")
    params: dict[Name, Param] = Field({}, description="Its settings, declared as a workflow's parameters are.")
    settings: dict[str, Any] | None = Field(None, description="Its settings, declared as a JSON Schema.")
    limitations: list[Text] = Field([], description="What a user must know before trusting it.")
    imported_from: Text = Field("", description="Set by an import: the node that exported it.")

    @property
    def sort(self) -> str:
        return next(key for key in SORTS if getattr(self, key) is not None)

    @field_validator("python")
    @classmethod
    def _names_a_function(cls, value: str | None) -> str | None:
        if value is not None and not PYTHON_REFERENCE.fullmatch(value):
            raise ValueError("Name a file and a function in it, as in steps.py:nap")
        return value

    @model_validator(mode="after")
    def _keys_suit_its_sort(self) -> Self:
        if sum(getattr(self, key) is not None for key in SORTS) != 1:
            raise ValueError(f"A service has exactly one of `{'`, `'.join(SORTS)}`")
        if self.python and (self.params or self.settings is not None):
            raise ValueError("A function's settings are its keyword-only arguments. Leave out `params` and `settings`")
        if self.params and self.settings is not None:
            raise ValueError("Declare its settings with `params` or with `settings`, not both")
        if self.requirements and not self.python:
            raise ValueError("`requirements` are Python packages, so they need `python`")
        return self
