"""From sqlglot's tree of a scalar to Towpath's. Whatever is not named here is refused."""

import re
from collections.abc import Iterable

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import TokenType

from towpath.errors import Invalid
from towpath.expressions import sql_functions as known
from towpath.expressions.sql import TOO_DEEP
from towpath.expressions.sql_lookups import Marked, Node
from towpath.expressions.sql_syntax import ScalarParser, statements, tokenize

MAX_DEPTH = 64

_OPERATORS: dict[type[exp.Expr], str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "mod",
    exp.DPipe: "||",
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "same",
}
_NEVER_TRUE_OR_FALSE = {"+", "-", "*", "/", "mod", "||", "negate", "round", "length", "concat"}


def scalar_tree(marked: Marked, format: str, *, columns: bool) -> Node:
    dialect = Dialect()
    tokens = tokenize(marked, dialect)
    if any(token.token_type == TokenType.SELECT for token in tokens):
        raise Invalid("An expression sees one row, so it cannot hold a SELECT. Use the `sql` or `join` service.")
    found = statements(marked, ScalarParser(dialect=dialect), tokens)
    if len(found) != 1:
        raise Invalid("Write exactly one expression, without semicolons.")
    translator = _Translator(marked, columns=columns, aggregates=format == "sql-aggregation")
    tree = translator.node(found[0])
    if format == "sql-aggregation" and not translator.has_aggregate:
        raise Invalid(f"This needs one value for a group of rows. Use one of: {', '.join(known.AGGREGATES)}.")
    if format == "sql-condition" and (tree[0] == "number" or (tree[0] == "call" and tree[1] in _NEVER_TRUE_OR_FALSE)):
        raise Invalid("A condition must be true or false. Compare this with something, as in `amount > 0`.")
    return tree


def _call(name: str, *arguments: Node) -> Node:
    return ["call", name, *arguments]


class _Translator:
    def __init__(self, marked: Marked, *, columns: bool, aggregates: bool) -> None:
        self._marked = marked
        self._columns = columns
        self._aggregates = aggregates
        self._depth = 0
        self.has_aggregate = False

    def node(self, sql: exp.Expr | None) -> Node:
        if not isinstance(sql, exp.Expr):
            raise Invalid("A value is missing in this SQL.")
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Invalid(TOO_DEEP)
        node = self._value(sql) or self._operation(sql) or self._test(sql) or self._function(sql)
        if node is None:
            raise self._refusal(sql)
        self._depth -= 1
        return _call("not", node) if sql.args.get("negate") else node

    def _nodes(self, each: Iterable[exp.Expr | None]) -> list[Node]:
        return [self.node(sql) for sql in each if sql is not None]

    def _value(self, sql: exp.Expr) -> Node | None:
        match sql:
            case exp.Paren():
                return self.node(sql.this)
            case exp.Null():
                return ["null"]
            case exp.Boolean():
                return ["boolean", bool(sql.this)]
            case exp.Literal() if sql.is_string:
                return self._marked.string(sql.this)
            case exp.Literal() if re.fullmatch(r"[0-9]+\.?[0-9]*([eE][+-]?[0-9]+)?", sql.this):
                return ["number", sql.this]
            case exp.Placeholder() if sql.this and re.fullmatch(r"\w+", sql.name):
                return self._marked.lookup(f"params.{sql.name}")
            case exp.Column() if isinstance(sql.this, exp.Identifier):
                return self._column(sql)
            case exp.Dot() if isinstance(sql.expression, exp.Identifier):
                owner = self.node(sql.this)
                return [*owner, self._name(sql.expression)] if owner[0] in ("column", "lookup") else None
        return None

    def _column(self, sql: exp.Column) -> Node:
        first, *fields = sql.parts
        owner = self._marked.word(first.name, quoted=bool(first.args.get("quoted")))
        if owner is None and not self._columns:
            raise Invalid(
                f"There is no row here, so '{first.name}' cannot be a column."
                f" Write :{first.name} for a parameter, or put text in 'single quotes'."
            )
        return [*(owner or ["column", first.name]), *map(self._name, fields)]

    def _name(self, sql: exp.Expr) -> str:
        self._marked.word(sql.name, quoted=True)
        return sql.name

    def _operation(self, sql: exp.Expr) -> Node | None:
        match sql:
            case exp.Add() | exp.Sub() if isinstance(sql.expression, exp.Interval):
                return self._shift(sql.this, sql.expression, back=isinstance(sql, exp.Sub))
            case exp.Add() if isinstance(sql.this, exp.Interval):
                return self._shift(sql.expression, sql.this, back=False)
            case exp.EQ() | exp.NEQ() if isinstance(sql.expression, exp.Null):
                raise Invalid("A comparison with NULL is never true. Write IS NULL or IS NOT NULL.")
            case _ if type(sql) in _OPERATORS:
                return _call(_OPERATORS[type(sql)], self.node(sql.this), self.node(sql.expression))
            case exp.And() | exp.Or():
                return _call(sql.key, *self._nodes(sql.flatten(unnest=False)))
            case exp.Not():
                return _call("not", self.node(sql.this))
            case exp.Neg():
                return _call("negate", self.node(sql.this))
            case exp.If():
                return _call("case", self.node(sql.this), *self._nodes([sql.args["true"], sql.args.get("false")]))
            case exp.Case():
                return self._case(sql)
            case exp.Cast():
                return self._cast(sql)
        return None

    def _test(self, sql: exp.Expr) -> Node | None:
        match sql:
            case exp.Is() if isinstance(sql.expression, exp.Null):
                return _call("is_null", self.node(sql.this))
            case exp.Is() if isinstance(sql.expression, exp.Boolean):
                return _call("same", self.node(sql.this), self.node(sql.expression))
            case exp.NullSafeNEQ():
                return _call("not", _call("same", self.node(sql.this), self.node(sql.expression)))
            case exp.Between() if not sql.args.get("symmetric"):
                return _call("between", *self._nodes([sql.this, sql.args["low"], sql.args["high"]]))
            case exp.In() if sql.expressions:
                return _call("in", self.node(sql.this), *self._nodes(sql.expressions))
            case exp.In() if sql.args.get("field"):
                choices = self.node(sql.args["field"])
                return _call("in", self.node(sql.this), choices) if choices[0] == "lookup" else None
            case exp.Like() | exp.ILike():
                escape = sql.parent.expression if isinstance(sql.parent, exp.Escape) else None
                return _call(sql.key, self.node(sql.this), self.node(sql.expression), *self._nodes([escape]))
            case exp.Escape() if isinstance(sql.this, exp.Like | exp.ILike):
                return self.node(sql.this)
        return None

    def _function(self, sql: exp.Expr) -> Node | None:
        match sql:
            case exp.CurrentDate() if not sql.this:
                return _call("current_date")
            case exp.Extract():
                return self._named("date_part", [sql.this, sql.expression])
            case exp.Substring():
                start, length = sql.args.get("start"), sql.args.get("length")
                return self._named("substring", [sql.this, start, length])
            case exp.StrPosition() if not sql.args.get("position"):
                return self._named("strpos", [sql.this, sql.args.get("substr")])
            case exp.Trim() if not sql.args.get("collation"):
                name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(sql.args.get("position") or "", "trim")
                return self._named(name, [sql.this, sql.expression])
            case exp.Anonymous():
                return self._named(self._name(sql).lower(), sql.expressions)
            case exp.Filter() if isinstance(sql.expression, exp.Where):
                inner = self.node(sql.this)
                if inner[0] == "aggregate":
                    return [*inner[:3], _call("case", self._per_row(sql.expression.this), inner[3])]
        return None

    def _named(self, name: str, given: list[exp.Expr | None]) -> Node:
        name = known.SYNONYMS.get(name, name)
        arguments = [each for each in given if each is not None]
        if name in known.AGGREGATES:
            return self._aggregate(name, arguments)
        if name in (*known.PARTS, "date") and len(arguments) != 1:
            raise Invalid(f"{name}() takes 1 argument, not {len(arguments)}.")
        if name in known.PARTS:
            return _call("date_part", ["text", name], self.node(arguments[0]))
        if name == "date":
            return ["cast", self.node(arguments[0]), "date", [], False]
        known.check_call(name, len(arguments))
        if not name.startswith("date_"):
            return _call(name, *self._nodes(arguments))
        unit = known.unit(self._name(arguments[0]), known.PARTS if name == "date_part" else known.UNITS)
        return _call(name, ["text", unit], *self._nodes(arguments[1:]))

    def _aggregate(self, name: str, arguments: list[exp.Expr]) -> Node:
        if not self._aggregates:
            instead = {"min": " For values of one row, use least().", "max": " For values of one row, use greatest()."}
            raise Invalid(
                f"{name}() works on a group of rows: use it in the `aggregate` service, and not inside another"
                f" such function.{instead.get(name, '')}"
            )
        distinct = len(arguments) == 1 and isinstance(arguments[0], exp.Distinct)
        if distinct and name != "count":
            raise Invalid("DISTINCT works in count() only.")
        arguments = arguments[0].expressions if distinct else arguments
        if len(arguments) != 1:
            raise Invalid(f"{name}() takes 1 argument, as in {name}({'*' if name == 'count' else 'amount'}).")
        self.has_aggregate = True
        every_row = name == "count" and not distinct and isinstance(arguments[0], exp.Star)
        return ["aggregate", name, distinct, ["boolean", True] if every_row else self._per_row(arguments[0])]

    def _per_row(self, sql: exp.Expr) -> Node:
        self._aggregates = False
        node = self.node(sql)
        self._aggregates = True
        return node

    def _case(self, sql: exp.Case) -> Node:
        arguments: list[Node] = []
        for branch in sql.args["ifs"]:
            test = self.node(branch.this)
            arguments += [_call("=", self.node(sql.this), test) if sql.this else test, self.node(branch.args["true"])]
        if sql.this and sql.this.find(exp.Case):
            # The subject is repeated for each branch, so nesting here would make the tree explode.
            raise Invalid(TOO_DEEP)
        return _call("case", *arguments, *self._nodes([sql.args.get("default")]))

    def _cast(self, sql: exp.Cast) -> Node | None:
        if any(sql.args.get(extra) for extra in ("format", "default", "action")):
            return None
        target = known.TYPES.get(getattr(sql.to.this, "name", ""))
        if target is None:
            raise Invalid(f"A cast takes one of these types: {', '.join(dict.fromkeys(known.TYPES.values()))}.")
        sizes = [int(size.name) if size.name.isdecimal() else -1 for size in sql.to.expressions]
        if sizes and target != "number":
            raise Invalid(f"The type {target} takes no size. To shorten text, use left().")
        if sizes:
            sizes = sizes if len(sizes) > 1 else [*sizes, 0]
            if len(sizes) > 2 or not (1 <= sizes[0] <= 38 and 0 <= sizes[1] <= min(sizes[0], 18)):
                raise Invalid("Write decimal(DIGITS, DECIMALS), with at most 38 digits and 18 decimals.")
        return ["cast", self.node(sql.this), target, sizes, isinstance(sql, exp.TryCast)]

    def _shift(self, moment: exp.Expr, interval: exp.Interval, *, back: bool) -> Node:
        amount, unit = interval.this, interval.text("unit")
        if not unit and isinstance(amount, exp.Literal):
            text, _, unit = amount.name.strip().rpartition(" ")
            amount = exp.Literal.string(text)
        if not unit or not amount or (isinstance(amount, exp.Literal) and not amount.name):
            raise Invalid("An interval has an amount and a unit, as in `interval 3 day`.")
        count = _call("negate", self.node(amount)) if back else self.node(amount)
        return _call(
            "date_add", ["text", known.unit(self._marked.restore(unit), known.UNITS)], count, self.node(moment)
        )

    def _refusal(self, sql: exp.Expr) -> Invalid:
        match sql:
            case exp.Alias():
                return Invalid(
                    f"'{self._marked.restore(sql.alias)}' is not expected here. Is an operator missing before it?"
                    ' A name with spaces goes in "double quotes", and an expression takes no AS.'
                )
            case exp.Window():
                return Invalid("An expression cannot see other rows, so it cannot use OVER. Use the `sql` service.")
            case exp.Interval():
                return Invalid("An interval can only be added to a date, or subtracted from one.")
            case exp.BitwiseXor():
                return Invalid("There is no ^ operator. Use power().")
            case exp.JSONExtract() | exp.JSONExtractScalar() | exp.Bracket():
                return Invalid('Name a field with a dot, as in address.city or address."post code".')
            case exp.Placeholder() | exp.Parameter():
                return Invalid("Write a parameter as :name.")
        return Invalid(
            f"Expressions do not support this SQL ({sql.key}). docs/expressions.md lists what they do;"
            " the `sql` service has more."
        )
