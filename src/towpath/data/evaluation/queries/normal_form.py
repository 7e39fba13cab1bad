"""Bringing a query into a form in which every value that is compared or ordered is an expression of its own."""

from typing import Any

from towpath.data.evaluation.queries.syntax import Syntax, Tree, arguments_of, transform, walk
from towpath.errors import StepError

_TABLE_FUNCTIONS = ("range", "generate_series", "unnest", "json_each", "json_tree")


def normalise(syntax: Syntax, query: Tree, parameters: dict[str, Any]) -> Tree:
    """`parameters` gains one for each item of a list that follows IN."""

    def change(node: Tree) -> Tree:
        _refuse_unsafe(node)
        if "modifiers" in node:
            return _spell_out_order(syntax, node)
        return _spell_out_list(syntax, node, parameters)

    result: Tree = transform(transform(query, lambda node: _keep_names(syntax, node)), change)
    return result


def _refuse_unsafe(node: Tree) -> None:
    if node.get("type") == "TABLE_FUNCTION" and node["function"].get("function_name") not in _TABLE_FUNCTIONS:
        raise StepError(
            "A query reads only the step's inputs: add a `read` step and name it in `from`."
            f" The table functions that it may use are {', '.join(_TABLE_FUNCTIONS)}."
        )
    if node.get("ref_type") == "NATURAL":
        raise StepError("Name the columns to join on, with USING or ON, instead of NATURAL.")


def _keep_names(syntax: Syntax, node: Tree) -> Tree:
    """A column without an alias is named after its expression, which is about to change."""
    if node.get("type") != "SELECT_NODE":
        return node

    def named(item: Tree) -> Tree:
        if item["alias"] or item["class"] in ("COLUMN_REF", "POSITIONAL_REFERENCE") or has_star(item):
            return item
        written = syntax.write(syntax.query("SELECT 1") | {"select_list": [item]})
        return item | {"alias": written.removeprefix("SELECT ")}

    return node | {"select_list": [named(item) for item in node["select_list"]]}


def has_star(expression: Tree) -> bool:
    """Whether it stands for several columns."""
    return expression["class"] == "STAR" or any(node.get("columns") is True for node in walk(expression))


def _spell_out_list(syntax: Syntax, node: Tree, parameters: dict[str, Any]) -> Tree:
    if node.get("type") == "COMPARE_IN" or node.get("type") == "COMPARE_NOT_IN":
        value, *choices = node["children"]
        shape = node
    elif node.get("function_name") == "contains" and len(node["arguments"]) == 2:
        *choices, value = arguments_of(node)
        shape = syntax.expression("1 IN (1)") | {"alias": node["alias"]}
    else:
        return node
    if len(choices) != 1 or not isinstance(items := parameters.get(choices[0].get("identifier")), list):
        return node
    if not items:
        return syntax.expression("true" if shape["type"] == "COMPARE_NOT_IN" else "false") | {"alias": node["alias"]}
    added = {str(len(parameters) + number): item for number, item in enumerate(items, 1)}
    parameters.update(added)
    return shape | {"children": [value, *(choices[0] | {"identifier": name} for name in added)]}


def _position(expression: Tree) -> int | None:
    literal = expression.get("literal") or {}
    return int(literal["text"]) if literal.get("kind") == "INTEGER" else None


def _spell_out_order(syntax: Syntax, query: Tree) -> Tree:
    """Note with each key of ORDER BY the value that it stands for, since it may be an alias or a position."""
    order = next((each for each in query["modifiers"] if each["type"] == "ORDER_MODIFIER"), None)
    if order is None:
        return query
    keys = [each["expression"] for each in order["orders"]]
    items = query.get("select_list", [])
    by_position = any(_position(key) is not None for key in keys)
    if query["type"] != "SELECT_NODE" or any(map(has_star, keys)) or (by_position and any(map(has_star, items))):
        return _order_outside(syntax, query, order)

    aliases = {each["key"].casefold(): each["value"] for item in items for each in item.get("replace_list", ())}
    aliases |= {item["alias"].casefold(): item for item in items if item["alias"]}
    for each, key in zip(order["orders"], keys, strict=True):
        if (position := _position(key)) and 0 < position <= len(items):
            each["stands_for"] = items[position - 1] | {"alias": ""}
        elif len(names := key.get("column_names", ())) == 1 and names[0].casefold() in aliases:
            each["stands_for"] = aliases[names[0].casefold()] | {"alias": ""}
    return query


def _order_outside(syntax: Syntax, query: Tree, order: Tree) -> Tree:
    """Order the result of the query, whose columns have a name and a position."""
    distinct = [each for each in query["modifiers"] if each["type"] == "DISTINCT_MODIFIER"]
    if any(each["distinct_on_targets"] for each in distinct):
        raise StepError("With DISTINCT ON, name the columns in ORDER BY.")
    for each in order["orders"]:
        key = each["expression"]
        if position := _position(key):
            each["expression"] = syntax.expression(f"#{position}")
        elif key["class"] == "COLUMN_REF":
            each["expression"] = key | {"column_names": key["column_names"][-1:]}
    outer = syntax.query("SELECT * FROM (SELECT 1)")
    table = outer["from_table"]
    return outer | {
        "from_table": table | {"subquery": table["subquery"] | {"node": query | {"modifiers": distinct}}},
        "modifiers": [each for each in query["modifiers"] if each not in distinct],
    }
