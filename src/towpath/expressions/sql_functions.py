"""The functions, types and units that expressions know."""

from towpath.errors import Invalid, suggest

MANY = 1000

FUNCTIONS: dict[str, tuple[int, int]] = {
    **dict.fromkeys(["abs", "sign", "floor", "ceil", "sqrt", "ln", "log10", "exp"], (1, 1)),
    **dict.fromkeys(["round", "trunc"], (1, 2)),
    **dict.fromkeys(["mod", "power", "nullif"], (2, 2)),
    **dict.fromkeys(["coalesce", "greatest", "least", "concat"], (1, MANY)),
    **dict.fromkeys(["lower", "upper", "length", "reverse", "is_blank"], (1, 1)),
    **dict.fromkeys(["trim", "ltrim", "rtrim"], (1, 2)),
    **dict.fromkeys(["left", "right", "starts_with", "ends_with", "contains", "strpos"], (2, 2)),
    **dict.fromkeys(["substring", "lpad", "rpad", "regexp_extract"], (2, 3)),
    **dict.fromkeys(["replace", "split_part", "date_diff", "date_add", "make_date"], (3, 3)),
    **dict.fromkeys(["regexp_matches", "regexp_full_match", "date_part", "date_trunc"], (2, 2)),
    "regexp_replace": (3, 4),
    "concat_ws": (2, MANY),
    "current_date": (0, 0),
}
"""The least and the most arguments of each."""

AGGREGATES = ("count", "sum", "avg", "min", "max", "median", "first", "last")
UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
PARTS = (*UNITS, "isodow", "dayofyear")

SYNONYMS = {
    "ceiling": "ceil",
    "char_length": "length",
    "datediff": "date_diff",
    "dateadd": "date_add",
    "ifnull": "coalesce",
    "instr": "strpos",
    "len": "length",
    "mean": "avg",
    "nvl": "coalesce",
    "pow": "power",
    "regexp_like": "regexp_matches",
    "substr": "substring",
    "today": "current_date",
}

TYPES = {
    **dict.fromkeys(["TEXT", "VARCHAR", "CHAR", "NVARCHAR", "NCHAR"], "text"),
    **dict.fromkeys(["INT", "BIGINT", "SMALLINT", "TINYINT"], "integer"),
    **dict.fromkeys(["DOUBLE", "FLOAT"], "double"),
    **dict.fromkeys(["TIMESTAMP", "DATETIME", "TIMESTAMPTZ"], "timestamp"),
    "DECIMAL": "number",
    "BOOLEAN": "boolean",
    "DATE": "date",
}
"""By sqlglot's name for each."""

_ELSEWHERE = {
    **dict.fromkeys(["md5", "sha1", "sha256", "sha2", "hash"], "To hide values, use the `pseudonymise` service."),
    **dict.fromkeys(["strftime", "strptime", "to_date", "date_format"], "Use the `format_dates` service."),
    "now": "Use current_date, or ${run.scheduled_at}.",
}


def check_call(name: str, count: int) -> None:
    if name not in FUNCTIONS:
        hint = suggest(name, [*FUNCTIONS, *AGGREGATES, *PARTS, "if", "cast", "try_cast"])
        if name in _ELSEWHERE or "Did you mean" not in hint:
            hint = " " + _ELSEWHERE.get(name, "docs/expressions.md lists the functions; the `sql` service has more.")
        raise Invalid(f"There is no function '{name}'.{hint}")
    least, most = FUNCTIONS[name]
    if not least <= count <= most:
        wanted = str(least) if least == most else f"{least} to {most}"
        raise Invalid(f"{name}() takes {wanted} argument{'s' * (most != 1)}, not {count}.")


def unit(word: str, known: tuple[str, ...]) -> str:
    name = word.strip().lower().removesuffix("s")
    if name not in known:
        raise Invalid(f"'{word}' is no unit of time.{suggest(word, known, noun='units')}")
    return name
