"""Logstash's configuration language. It has no escapes, so a definition's text is never written into it."""

import re
from dataclasses import dataclass, field
from textwrap import indent
from typing import TypeAlias

from towpath.definitions.command import variable_name
from towpath.errors import StepError

Value: TypeAlias = "str | int | bool | Plugin | list[Value] | dict[str, Value] | None"
"""Text is Towpath's own, or from `References`. An option that is None is left out."""


@dataclass(frozen=True)
class Plugin:
    name: str
    options: dict[str, Value] = field(default_factory=dict)
    guard: str | None = None
    """Filters that it needs: an input's come before the user's, and an output's after them."""


@dataclass(frozen=True)
class References:
    """Puts one resource's values into the environment. Logstash fills them in after it has parsed the pipeline."""

    environment: dict[str, str]
    prefix: str
    direction: str

    def __call__(self, setting: str, value: str | None) -> str | None:
        if value is None:
            return None
        if re.search(r"[$%]\{", value):
            raise StepError(f"`{setting}` holds ${{ or %{{, which Logstash would replace. Change it.")
        name = variable_name(f"{self.prefix}_{setting}_{self.direction}")
        # The plain name keeps the setting as it is written, which is what the editor shows and a filter gets.
        while self.environment.setdefault(name, value) != value:
            name = f"PIPELINE_{name}"
        return f"${{{name}}}"

    def field(self, setting: str, column: str | None) -> str | None:
        """What stands for a column's value in each event."""
        if column and re.search(r"[][{}]", column):
            raise StepError(f"Logstash cannot name a field with brackets or braces. Change `{setting}`.")
        return f"%{{[{self(setting, column)}]}}" if column else None


def section(name: str, body: str) -> str:
    return f"{name} {{\n{indent(body, '  ')}\n}}"


def written(value: Value) -> str:
    match value:
        case Plugin(name, options):
            lines = [f"{key} => {written(each)}" for key, each in options.items() if each is not None]
            return section(name, "\n".join(lines)) if lines else name
        case dict():
            return section("", "\n".join(f'"{key}" => {written(each)}' for key, each in value.items())).lstrip()
        case list():
            return f"[{', '.join(map(written, value))}]"
        case str():
            return f'"{value}"'
    return str(value).lower()
