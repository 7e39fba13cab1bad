"""`kind: service`."""

import re
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator, model_validator

from towpath.definitions.command import CommandKeys
from towpath.definitions.fields import Definition, Model, Name, Text, is_loopback
from towpath.definitions.workflow import Param

PYTHON_REFERENCE = re.compile(r"(?P<file>.+\.py):(?P<function>\w+)")
SORTS = ("python", "http", "command")
"""The keys that say what does the work. A service has exactly one."""


class Http(Model):
    """Its other keys, for the login, certificates and waiting, are those of an `http` resource."""

    model_config = ConfigDict(extra="allow")

    url: Text = Field(description="Where the rows are posted.")
    rowwise: bool = Field(False, description="Each row's result depends on that row alone, so rows go in batches.")
    batch_rows: int = Field(1000, ge=1, le=10**6, description="With `rowwise`: the rows in one request.")
    allow_dry_runs: bool = Field(False, description="Previews, dry runs and tests may send it rows too.")
    allow_unencrypted: bool = Field(False, description="`http://` may lead to another machine.")

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        others = self.model_extra or {}
        if not self.allow_unencrypted and not all(map(_is_private, (self.url, str(others.get("token_url", ""))))):
            raise ValueError("Rows and secrets would travel unencrypted. Use https, or say `allow_unencrypted: true`")
        if isinstance(headers := others.get("headers"), dict) and "authorization" in map(str.lower, headers):
            raise ValueError("`Authorization` is a secret. Use `token`, `user` or `secret_headers`")
        if "batch_rows" in self.model_fields_set and not self.rowwise:
            raise ValueError("`batch_rows` needs `rowwise: true`. Without that, the whole table is one request")
        return self


def _is_private(url: str) -> bool:
    """Whether it is encrypted, or stays on this machine."""
    parts = urlsplit(url)
    return parts.scheme != "http" or is_loopback(parts.hostname or "")


class Service(CommandKeys, Definition):
    kind: Literal["service"]
    python: Text | None = Field(None, description="`FILE.py:FUNCTION`. It is stored with the modules that it imports.")
    http: Http | None = Field(None, description="A remote service, which takes and gives rows as JSON.")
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
