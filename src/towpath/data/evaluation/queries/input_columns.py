"""What all cells of an input's column have in common, and which names in a SELECT can only be such a column.

The query then need not check that in each row, which takes DuckDB several times as long as it takes Polars here.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from towpath.data.evaluation.queries.syntax import Tree, walk
from towpath.data.numbers import WHOLE_DIGITS

FEWEST_DECIMALS = 4
_PLAIN = rf"^-?[0-9]{{1,{WHOLE_DIGITS}}}(\.[0-9]{{1,{FEWEST_DECIMALS}}})?$"
_MAY_BE_A_NUMBER = r"^\s*[+-]?[0-9._]+([eE][+-]?[0-9_]+)?\s*$"


@dataclass
class Cells:
    """Of a column that is not text, or was not looked at, nothing is known."""

    are_plain_numbers: bool = False
    are_no_numbers: bool = False

    def look_at(self, text: pl.Series) -> None:
        self.are_plain_numbers = self.are_plain_numbers and text.str.contains(_PLAIN).all()
        self.are_no_numbers = self.are_no_numbers and not text.str.contains(_MAY_BE_A_NUMBER).any()


Tables = Mapping[str, Mapping[str, Cells]]


def spelling(*parts: str) -> tuple[bytes, ...]:
    """DuckDB ignores the case of ASCII letters only."""
    return tuple(part.encode().lower() for part in parts)


def unshadowed(query: Tree, tables: Tables) -> Tables:
    """Without the tables whose name a WITH takes, or whose columns DuckDB renames."""
    taken = {spelling(entry["key"]) for node in walk(query) for entry in node.get("cte_map", {}).get("map", ())}
    return {
        table: columns
        for table, columns in tables.items()
        if spelling(table) not in taken and all(columns) and len(set(spelling(*columns))) == len(columns)
    }


def cells_by_name(select: Tree, tables: Tables) -> dict[tuple[bytes, ...], Cells]:
    """In any doubt, a name is left out. It does not hold inside FROM, where a name may not see every table yet."""
    if select["type"] != "SELECT_NODE" or any(map(_makes_up_names, walk(select))):
        return {}
    known = {spelling(table): table for table in tables}
    found = []
    for source in _joined(select["from_table"]):
        is_plain = source["type"] == "BASE_TABLE" and not source["column_name_alias"]
        if not (is_plain and (table := known.get(spelling(*source["qualified_name"]["path"])))):
            return {}
        for name, cells in tables[table].items():
            found += [(spelling(name), cells), (spelling(source["alias"] or table, name), cells)]
    given = (name for item in select["select_list"] for name in _names_given(item))
    uses = Counter([*(key for key, _ in found), *map(spelling, given)])
    return {key: cells for key, cells in found if uses[key] == 1}


def _joined(source: Tree) -> list[Tree]:
    if source["type"] == "JOIN" and not source["alias"] and source["join_type"] in ("INNER", "LEFT", "RIGHT", "FULL"):
        return _joined(source["left"]) + _joined(source["right"])
    return [source]


def _makes_up_names(node: Tree) -> bool:
    if node.get("class") == "STAR":
        return any(node[key] for key in ("relation_name", "replace_list", "rename_list", "expr", "alias"))
    return node.get("class") == "LAMBDA" or node.get("function_name", "").lower() in ("unnest", "unlist")


def _names_given(item: Tree) -> list[str]:
    """ORDER BY and HAVING take these before a column of the same name. A struct's field gives its own."""
    return [item["alias"], *item.get("column_names", ())[1:]]
