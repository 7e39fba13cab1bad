"""The rows of an instance table as cells of text, for the editor and for CSV."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from towpath.definitions.workflow import Param
from towpath.definitions.yaml_text import as_typed, plain_value

NAME, ENABLED = "instance", "enabled"
Cells = dict[str, str]
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


class Column(NamedTuple):
    title: str
    part: str
    """`params` or `resources`."""
    key: str
    param: Param


def columns_of(params: Mapping[str, Param], resources: Iterable[str]) -> list[Column]:
    """Those besides `instance` and `enabled`."""
    return [
        *(
            Column(f"params.{name}" if name.lower() in (NAME, ENABLED) else name, "params", name, param)
            for name, param in params.items()
        ),
        *(Column(f"resources.{name}", "resources", name, Param(default=name)) for name in resources),
    ]


def as_text(value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else as_typed(value)


def cells_of(row: Mapping[str, Any], columns: list[Column]) -> Cells:
    own = {NAME: as_text(row["name"]), ENABLED: as_text(_switch(as_text(row.get(ENABLED))))}
    return own | {each.title: as_text(row.get(each.part, {}).get(each.key)) for each in columns}


def with_cells(row: Mapping[str, Any], cells: Cells, columns: list[Column]) -> dict[str, Any]:
    """An empty cell stands for the default. What has no cell, or the cell that it had, stays as it was written."""
    before, changed = cells_of(row, columns), dict(row)
    cells = {title: text for title, text in cells.items() if text != before[title]}
    if ENABLED in cells:
        changed[ENABLED] = _switch(cells[ENABLED])
    for column in (each for each in columns if each.title in cells):
        values = changed[column.part] = dict(changed.get(column.part, {}))
        if cells[column.title]:
            values[column.key] = _value(cells[column.title], column.param.type)
        else:
            del values[column.key]
    return {key: value for key, value in changed.items() if value != {} and not (key == ENABLED and value is True)}


def _switch(text: str) -> bool | str:
    return _BOOLEANS.get(text.lower() or "true", text)


def _value(text: str, type_name: str) -> Any:
    """What does not fit stays text, for the planner to refuse."""
    if type_name == "boolean":
        return _BOOLEANS.get(text.lower(), text)
    if type_name in ("number", "integer") and isinstance(number := plain_value(text), int | float):
        return number
    if type_name in ("list", "object"):
        with suppress(ValueError, RecursionError):
            if as_text(parsed := json.loads(text)) == text and isinstance(parsed, dict | list):
                return parsed
    return text
