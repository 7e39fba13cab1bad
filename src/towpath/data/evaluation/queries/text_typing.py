"""Rewriting a query so that text is read as an exact number or a date wherever it is used as one.

Left alone, DuckDB finds '1.4' equal to 1 and puts '10' before '9'. Which operands are text only its binder knows, what
with subqueries, aliases and lambdas. So each place in doubt becomes a probe, which fails to bind with a message that
holds the types of its operands. Each round of binding settles one place, and no row is read.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from towpath.data.evaluation import readers
from towpath.data.evaluation.queries.input_columns import Cells, Tables, cells_by_name, spelling
from towpath.data.evaluation.queries.normal_form import has_star
from towpath.data.evaluation.queries.syntax import Syntax, Tree, arguments_of, transform, with_arguments
from towpath.errors import StepError

_ARITHMETIC = {"+", "-", "*", "/", "//", "%", "**", "^"}
_ON_NUMBERS = _ARITHMETIC | {
    *("sum", "avg", "mean", "median", "product", "mad", "quantile", "quantile_cont", "quantile_disc", "corr"),
    *("stddev", "stddev_pop", "stddev_samp", "variance", "var_pop", "var_samp", "covar_pop", "covar_samp"),
    *("abs", "round", "round_even", "trunc", "floor", "ceil", "ceiling", "sign", "mod"),
    *("pow", "power", "sqrt", "ln", "log", "log10", "exp"),
}
_ON_DATES = {"year", "quarter", "month", "week", "day", "isodow", "dayofyear"}
_ORDERED_BY_SECOND = {"arg_min", "arg_max", "argmin", "argmax", "min_by", "max_by"}
_EQUALITIES = {"COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_DISTINCT_FROM", "COMPARE_NOT_DISTINCT_FROM"}
_KINDS = {
    "text": r"VARCHAR|JSON",
    "number": r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)",
    "date": r"DATE|INTERVAL",
}
_PROBED = re.compile(r"towpath probe (\d+) <<(.*?)>>", re.IGNORECASE | re.DOTALL)


class _Unsettled(Exception):
    def __init__(self, probe: Tree) -> None:
        self.probe = probe


class TextTyping:
    def __init__(self, syntax: Syntax, parameters: Mapping[str, Any], tables: Tables) -> None:
        self._syntax = syntax
        self._tables = tables
        self._cells: dict[tuple[bytes, ...], Cells] = {}
        self._parameters = parameters
        self._places: dict[tuple[int, str], int] = {}
        self._kinds: dict[int, list[str]] = {}
        self._scope = 0
        self.labels: list[str] = [""]
        """The columns that are read as numbers or dates. A failed conversion gives its place in this list."""

    def settle(self, query: Tree, bind: Callable[[Tree], str | None]) -> Tree:
        """`bind` gives the binder's complaint about a query, if any. One that is no probe's is left to the caller."""
        while True:
            rewritten: Tree = self._rewrite(query)
            answer = _PROBED.search((bind(rewritten) or "").partition("\nLINE")[0])
            if not answer or int(answer[1]) in self._kinds:
                return rewritten
            self._kinds[int(answer[1])] = [_kind(name) for name in answer[2].upper().split("|")]

    def _rewrite(self, tree: Any) -> Any:
        if isinstance(tree, list):
            return [self._rewrite(each) for each in tree]
        if not isinstance(tree, dict):
            return tree
        outer = self._scope, self._cells
        if "modifiers" in tree:
            self._scope, self._cells = id(tree), cells_by_name(tree, self._tables)
        elif tree.get("type") == "JOIN":
            self._cells = {}
        node = {key: self._rewrite(each) for key, each in tree.items()}
        try:
            if "class" in node:
                return self._expression(node) | {"alias": node["alias"]}
            if "null_order" in node:
                return self._order_key(node)
            return self._join(node) if node.get("using_columns") else node
        except _Unsettled as unsettled:
            if "class" in node:
                return unsettled.probe | {"alias": node["alias"]}
            return node | {"expression": unsettled.probe, "condition": unsettled.probe, "using_columns": []}
        finally:
            self._scope, self._cells = outer

    def _kinds_of(self, operands: list[Tree]) -> list[str]:
        if any(map(has_star, operands)):
            raise StepError("COLUMNS(…) cannot be calculated with or compared. Name each column.")
        # Equal operands in one SELECT are settled together, or its GROUP BY would no longer match them.
        unplaced = transform(operands, lambda node: {k: v for k, v in node.items() if "query_location" not in k})
        place = self._places.setdefault((self._scope, json.dumps(unplaced).casefold()), len(self._places))
        if place in self._kinds:
            return self._kinds[place]
        types = " || '|' || ".join(f"typeof(${number})" for number in range(1, len(operands) + 1))
        probe = f"struct_extract({{'a': 1}}, 'towpath probe {place} <<' || {types} || '>>')"
        raise _Unsettled(self._syntax.expression(probe, *operands))

    def _expression(self, node: Tree) -> Tree:
        match node["class"], node["type"]:
            case "FUNCTION" | "WINDOW", _ if node["arguments"]:
                return self._call(node)
            case "COMPARISON", kind:
                left, right = self._alike([node["left"], node["right"]], ordered=kind not in _EQUALITIES)
                return node | {"left": left, "right": right}
            case "BETWEEN", _:
                ends = ("input", "lower", "upper")
                return node | dict(zip(ends, self._alike([node[end] for end in ends], ordered=True), strict=True))
            case "OPERATOR", "COMPARE_IN" | "COMPARE_NOT_IN" | "OPERATOR_COALESCE":
                return node | {"children": self._alike(node["children"], ordered=False)}
            case "CASE", _:
                checks = node["case_checks"]
                *results, last = self._alike(
                    [*(each["then_expr"] for each in checks), node["else_expr"]], ordered=False
                )
                checks = [each | {"then_expr": result} for each, result in zip(checks, results, strict=True)]
                return node | {"case_checks": checks, "else_expr": last}
            case "SUBQUERY", _ if node["subquery_type"] == "ANY" and node["comparison_type"] not in _EQUALITIES:
                return node | {"child": self._read("number", [node["child"]])[0]}
            case "CAST", _:
                return self._cast(node)
        return node

    def _call(self, node: Tree) -> Tree:
        name, arguments = node["function_name"].lower(), arguments_of(node)
        if name in _ON_NUMBERS:
            with_date = name in ("+", "-") and "date" in self._kinds_of(arguments)
            return with_arguments(node, self._read("date" if with_date else "number", arguments))
        if name in _ON_DATES:
            return with_arguments(node, self._read("date", arguments))
        if name in ("greatest", "least", "nullif"):
            return with_arguments(node, self._alike(arguments, ordered=name != "nullif"))
        if name in ("min", "max") and (key := self._key(arguments[0])):
            return with_arguments(node, [arguments[0], key, *arguments[1:]], f"arg_{name}")
        if name in _ORDERED_BY_SECOND and len(arguments) > 1 and (key := self._key(arguments[1])):
            return with_arguments(node, [arguments[0], key, *arguments[2:]])
        return node

    def _cast(self, node: Tree) -> Tree:
        target = node.get("type_expr") or {}
        name, child = target.get("type_name", "").upper(), node["child"]
        prefix = "try_" if node["try_cast"] else ""
        if name in ("DECIMAL", "NUMERIC", "NUMBER") and not target["children"]:
            return self._converted(f"{prefix}number", child)
        if ("INT" in name and name != "INTERVAL") and self._kinds_of([child]) == ["text"]:
            return node | {"child": self._converted(f"{prefix}whole", child)}
        return node

    def _alike(self, operands: list[Tree], *, ordered: bool) -> list[Tree]:
        # Constants are left out of the probe, since a list after IN may have thousands.
        open_ones = [each for each in operands if self._constant(each) is None and not _is_null(each)]
        kinds = set(self._kinds_of(open_ones)) if open_ones else set()
        constants = [constant for each in operands if (constant := self._constant(each))]
        kinds |= {kind for kind, _ in constants}
        wanted: str | None = next((kind for kind in ("number", "date") if kind in kinds), None)
        if ordered and kinds == {"text"} and len(operands) > 1 and not any(map(_is_cast, operands)):
            wanted = _order_of([text for _, text in constants])
        if "text" not in kinds or wanted is None:
            return operands
        probed = iter(self._kinds_of(open_ones) if open_ones else ())
        each_kind = [(self._constant(each) or ("" if _is_null(each) else next(probed),))[0] for each in operands]
        pairs = zip(operands, each_kind, strict=True)
        return [self._converted(wanted, each) if kind == "text" else each for each, kind in pairs]

    def _constant(self, node: Tree) -> tuple[str, str] | None:
        """The kind and the text of a number or a string that is written in the query or is a parameter."""
        if node["class"] == "PARAMETER":
            value = self._parameters[node["identifier"]]
            kind = {"str": "text", "int": "number", "float": "number", "Decimal": "number"}.get(type(value).__name__)
        else:
            literal = node.get("literal") or {}
            value = literal.get("text")
            kind = {"STRING": "text", "INTEGER": "number", "NUMERIC": "number"}.get(literal.get("kind", ""))
        return (kind, str(value)) if kind else None

    def _read(self, wanted: str, operands: list[Tree]) -> list[Tree]:
        pairs = zip(operands, self._kinds_of(operands), strict=True)
        return [self._converted(wanted, each) if kind == "text" else each for each, kind in pairs]

    def _cells_of(self, operand: Tree) -> Cells:
        return self._cells.get(spelling(*operand.get("column_names", ())), Cells())

    def _converted(self, macro: str, operand: Tree) -> Tree:
        if macro in ("number", "try_number") and self._cells_of(operand).are_plain_numbers:
            return self._syntax.expression("towpath_plain($1)", operand)
        label = operand.get("column_names", [""])[-1].casefold()
        if label not in self.labels:
            self.labels.append(label)
        return self._syntax.expression(f"towpath_{macro}(towpath_text($1), {self.labels.index(label)})", operand)

    def _key(self, value: Tree) -> Tree | None:
        """What to order a value by, if not by itself."""
        if _is_cast(value) or value["class"] in ("COLLATE", "CONSTANT") or self._cells_of(value).are_no_numbers:
            return None
        if self._cells_of(value).are_plain_numbers:
            return self._syntax.expression("towpath_plain_order($1)", value)
        needs_key = has_star(value) or self._kinds_of([value]) == ["text"]
        return self._syntax.expression("towpath_order($1)", value) if needs_key else None

    def _order_key(self, node: Tree) -> Tree:
        key = self._key(node.pop("stands_for", node["expression"]))
        return node | {"expression": key} if key else node

    def _join(self, node: Tree) -> Tree:
        for column in node["using_columns"]:
            sides = [self._column_of(node[side], column) for side in ("left", "right")]
            if set(self._kinds_of(sides)) == {"text", "number"}:
                raise StepError(
                    f"'{column}' is text on one side of the join and a number on the other."
                    " Join with ON instead of USING, or set `types` where it is read."
                )
        return node

    def _column_of(self, table: Tree, column: str) -> Tree:
        reference = self._syntax.expression("a") | {"column_names": [column]}
        subquery = self._syntax.expression("(SELECT $1)", reference)
        subquery["subquery"]["node"]["from_table"] = table
        return subquery


def _kind(type_name: str) -> str:
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, type_name)), "other")


def _is_null(node: Tree) -> bool:
    return (node.get("literal") or {}).get("kind") == "NULL_LITERAL"


def _is_cast(node: Tree) -> bool:
    return bool(node["class"] == "CAST")


def _order_of(quoted: list[str]) -> str | None:
    """How to order text against text, going by the constants among it."""
    if not quoted:
        raise StepError(
            "The query orders text against text, by which 9 comes after 10. Say what it holds with"
            " cast(… as number), cast(… as date) or cast(… as text), or set `types` where it is read."
        )
    texts = pl.Series(quoted)
    if not readers.number(texts).faults:
        return "number"
    return None if readers.date(texts).faults or texts.str.contains(":", literal=True).any() else "date"
