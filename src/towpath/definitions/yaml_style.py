"""Values as the YAML that a person would write: block style, with short lists on one line and few quotes."""

import re
from contextlib import suppress
from typing import Any

import yaml

from towpath.definitions import yaml_text
from towpath.errors import Invalid

_WORD = re.compile(r"[A-Za-z_][\w./-]*", re.ASCII)
_LONGEST_INLINE_LIST = 80


def inline(value: Any, *, in_flow: bool = True, quote: str = "") -> str:
    """On one line. `quote` is the one to keep, if the text allows it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key_text(key)}: {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    if not isinstance(value, str):
        return "null" if value is None else yaml_text.as_typed(value)
    return _string(value, in_flow, quote)


def _string(value: str, in_flow: bool, quote: str) -> str:
    if value.isprintable():
        if quote == "'":
            return "'" + value.replace("'", "''") + "'"
        if quote != '"' and isinstance(yaml_text.plain_value(value), str) and _may_be_plain(value, in_flow):
            return value
    quoted: str = yaml.dump(value, Dumper=yaml.SafeDumper, default_style='"', allow_unicode=True, width=2**30)
    return quoted.rstrip("\n")


def key_text(key: str) -> str:
    return key if key.isdecimal() else inline(key)


def block(value: dict[str, Any] | list[Any], column: int) -> str:
    """Its lines, indented, without the last line break."""
    pad = " " * column
    if isinstance(value, dict):
        return "\n".join(f"{pad}{key_text(key)}:{behind_key(item, column)}" for key, item in value.items())
    return "\n".join(f"{pad}-{behind_dash(item, column)}" for item in value)


def behind_key(value: Any, column: int, quote: str = "") -> str:
    """What follows the colon of a key at `column`."""
    if _needs_lines(value):
        return "\n" + block(value, column + 2)
    if isinstance(value, str) and value and ("\n" in value or quote == "|"):
        lines = [line and " " * (column + 2) + line for line in value.removesuffix("\n").split("\n")]
        literal = "\n".join([" |" if value.endswith("\n") else " |-", *lines])
        if _reads_as(f"{' ' * column}key:{literal}\n", {"key": value}):
            return literal
    return " " + inline(value, in_flow=False, quote=quote)


def behind_dash(value: Any, column: int, quote: str = "") -> str:
    return " " + block(value, column + 2).lstrip() if _needs_lines(value) else behind_key(value, column, quote)


def _needs_lines(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict | list) for item in value) or len(inline(value)) > _LONGEST_INLINE_LIST
    return isinstance(value, dict) and bool(value)


def _may_be_plain(text: str, in_flow: bool) -> bool:
    # Other programs read `NO` and `007` as something else than text.
    if any(pattern.match(text) for _, pattern in yaml.SafeLoader.yaml_implicit_resolvers.get(text[:1], ())):
        return False
    if _WORD.fullmatch(text):
        return True
    return _reads_as(f"[{text}]", [text]) if in_flow else _reads_as(f"key: {text}", {"key": text})


def _reads_as(text: str, value: Any) -> bool:
    with suppress(Invalid):
        return [data for data, _ in yaml_text.load(text, "")] == [value]
    return False
