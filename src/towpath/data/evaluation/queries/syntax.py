"""DuckDB's own syntax tree of a query, as JSON, and the nodes that are added to it."""

import json
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from towpath.errors import StepError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Tree = dict[str, Any]


class Syntax:
    def __init__(self, connection: "DuckDBPyConnection") -> None:
        self._connection = connection
        self._templates: dict[str, Tree] = {}

    def parse(self, sql: str) -> Tree:
        parsed = json.loads(self._ask("json_serialize_sql", sql))
        if parsed["error"] and parsed["error_type"] == "parser":
            raise StepError(f"The query cannot be read: {parsed['error_message']}.")
        if parsed["error"] or len(parsed["statements"]) != 1:
            raise StepError("A query is exactly one SELECT. A PIVOT must list its values with IN.")
        node: Tree = parsed["statements"][0]["node"]
        return node

    def write(self, query: Tree) -> str:
        return self._ask("json_deserialize_sql", json.dumps({"error": False, "statements": [{"node": query}]}))

    def query(self, sql: str) -> Tree:
        if sql not in self._templates:
            self._templates[sql] = self.parse(sql)
        return self._templates[sql]

    def expression(self, sql: str, *arguments: Tree) -> Tree:
        """The tree of some SQL, with the arguments in the place of `$1`, `$2`, …."""

        def fill(node: Tree) -> Tree:
            return arguments[int(node["identifier"]) - 1] if node.get("class") == "PARAMETER" else node

        filled: Tree = transform(self.query(f"SELECT {sql}")["select_list"][0], fill)
        return filled

    def _ask(self, function: str, argument: str) -> str:
        return str(self._connection.execute(f"SELECT {function}($1)", [argument]).fetchall()[0][0])


def transform(tree: Any, change: Callable[[Tree], Tree]) -> Any:
    """A copy in which each node is changed, from the leaves up."""
    if isinstance(tree, list):
        return [transform(each, change) for each in tree]
    if isinstance(tree, dict):
        return change({key: transform(each, change) for key, each in tree.items()})
    return tree


def walk(tree: Any) -> Iterator[Tree]:
    if isinstance(tree, dict):
        yield tree
    for each in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from walk(each)


def arguments_of(call: Tree) -> list[Tree]:
    return [argument["expression"] for argument in call["arguments"]]


def with_arguments(call: Tree, arguments: list[Tree], name: str | None = None) -> Tree:
    names = [argument["name"] for argument in call["arguments"]] + [""] * len(arguments)
    call = call | {"arguments": [{"name": n, "expression": e} for n, e in zip(names, arguments, strict=False)]}
    return call | {"function_name": name, "qualified_name": {"path": [name]}} if name else call
