"""Functions on text."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

from towpath.data import blanks
from towpath.data.evaluation import coercion
from towpath.data.evaluation.coercion import BOOLEAN, INTEGER, TEXT
from towpath.data.evaluation.program import Program, Value, constant, derived
from towpath.errors import StepError

MAX_PADDED_LENGTH = 10_000
_LONGER_THAN_ANY_TEXT = 2**31


def _on_text(function: Callable[..., pl.Expr], dtype: pl.DataType) -> Callable[..., Value]:
    def call(program: Program, *values: Value) -> Value:
        texts = [coercion.text(value) for value in values]
        if texts[0].is_constant:
            texts[0] = _for_each_row(program, texts[0], texts[-1])
        return derived(function(*(text.expr for text in texts)), dtype, *texts)

    return call


def is_blank(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Null, or text of nothing but spaces."""
    value = Value(values, dtype)
    if not coercion.is_text(value):
        return values.is_null()
    return coercion.text(value).expr.map_batches(blanks.is_blank, return_dtype=BOOLEAN, is_elementwise=True)


def _strpos(text: pl.Expr, part: pl.Expr) -> pl.Expr:
    # Polars' own `find` counts bytes.
    before = text.str.splitn(part, 2).struct[0].str.len_chars().cast(INTEGER)
    found = text.str.contains(part, literal=True)
    return pl.when(found & (part == "")).then(1).when(found).then(before + 1).when(~found).then(0).cast(INTEGER)


def _count(program: Program, value: Value) -> Value:
    value = coercion.integer(program, value)
    return derived(value.expr.clip(-_LONGER_THAN_ANY_TEXT, _LONGER_THAN_ANY_TEXT), INTEGER, value)


def _end(take: Callable[[pl.Expr, pl.Expr], pl.Expr], program: Program, value: Value, count: Value) -> Value:
    value, count = coercion.text(value), _count(program, count)
    return derived(take(value.expr, count.expr), TEXT, value, count)


def _substring(program: Program, value: Value, start: Value, length: Value | None = None) -> Value:
    value, start = coercion.text(value), _count(program, start)
    length = _count(program, length or coercion.whole(_LONGER_THAN_ANY_TEXT))
    # Position 0 lies before the first character, and a negative one counts from the end.
    offset = start.expr - (start.expr > 0).cast(INTEGER)
    size = (length.expr - (start.expr == 0).cast(INTEGER)).clip(lower_bound=0)
    return derived(pl.when(size.is_not_null()).then(value.expr.str.slice(offset, size)), TEXT, value, start, length)


def _replace(program: Program, value: Value, old: Value, new: Value) -> Value:
    value, new = coercion.text(value), coercion.text(new)
    part = coercion.fixed(coercion.text(old), "The text to replace")
    if not part:
        return value
    if new.is_constant and new.constant is not None:
        return derived(value.expr.str.replace_all(part, new.constant, literal=True), TEXT, value)
    value = _for_each_row(program, value, new)
    return derived(value.expr.str.split(part).list.join(new.expr), TEXT, value, new)


def _for_each_row(program: Program, value: Value, other: Value) -> Value:
    """Some of Polars' functions do not repeat a constant to fit their argument."""
    return value if other.is_constant else program.stored(Value(value.expr, value.dtype, value.traces, value.column))


def _split_part(program: Program, value: Value, separator: Value, position: Value) -> Value:
    separator, position = coercion.text(separator), _count(program, position)
    value = _for_each_row(program, coercion.text(value), position)
    index = position.expr - (position.expr > 0).cast(INTEGER)
    parts = value.expr.str.split(separator.expr)
    part = pl.when(position.expr != 0).then(parts.list.get(index, null_on_oob=True)).fill_null("")
    known = value.expr.is_not_null() & separator.expr.is_not_null() & position.expr.is_not_null()
    return derived(pl.when(known).then(part), TEXT, value, separator, position)


def _pad(left: bool, program: Program, value: Value, length: Value, fill: Value | None = None) -> Value:
    value = coercion.text(value)
    size = coercion.fixed(coercion.integer(program, length), "The length to pad to")
    character = coercion.fixed(coercion.text(fill or constant(" ", TEXT)), "The character to pad with")
    if len(character) != 1 or not 0 <= size <= MAX_PADDED_LENGTH:
        raise StepError(f"lpad() and rpad() take a length from 0 to {MAX_PADDED_LENGTH:,} and a single character.")
    pad = value.expr.str.pad_start if left else value.expr.str.pad_end
    return derived(pad(size, character).str.head(size), TEXT, value)


def _concat_ws(program: Program, separator: Value, *values: Value) -> Value:
    between = coercion.fixed(coercion.text(separator), "The separator")
    texts = [coercion.text(value) for value in values]
    return derived(pl.concat_str([text.expr for text in texts], separator=between, ignore_nulls=True), TEXT, *texts)


def _like(flags: str, program: Program, value: Value, pattern: Value, escape: Value | None = None) -> Value:
    wanted = coercion.fixed(coercion.text(pattern), "A LIKE pattern")
    mark = coercion.fixed(coercion.text(escape), "The ESCAPE character") if escape else ""
    if len(mark) > 1:
        raise StepError("ESCAPE takes a single character.")
    pieces = re.findall(f"{re.escape(mark)}.|." if mark else ".", wanted, re.DOTALL)
    regex = "".join({"%": ".*", "_": "."}.get(piece) or pl.escape_regex(piece[-1]) for piece in pieces)
    return _matches("{}", program, value, constant(f"(?{flags})^{regex}$", TEXT))


def _regex(pattern: Value, template: str = "{}") -> str:
    regex = coercion.fixed(coercion.text(pattern), "A regular expression")
    try:
        pl.Series([""]).str.contains(regex)
    except pl.exceptions.PolarsError:
        raise StepError(
            "A regular expression is not valid. Check its brackets; look-around and back-references are not supported."
        ) from None
    return template.format(regex)


def _matches(template: str, program: Program, value: Value, pattern: Value) -> Value:
    value = coercion.text(value)
    return derived(value.expr.str.contains(_regex(pattern, template)), BOOLEAN, value)


def _regexp_extract(program: Program, value: Value, pattern: Value, group: Value | None = None) -> Value:
    value = coercion.text(value)
    index = coercion.fixed(_count(program, group), "The number of a group") if group else 0
    if index < 0:
        raise StepError("regexp_extract() counts groups from 1; 0 is the whole match.")
    return derived(value.expr.str.extract(_regex(pattern), index), TEXT, value)


def _regexp_replace(program: Program, value: Value, pattern: Value, new: Value, options: Value | None = None) -> Value:
    value = coercion.text(value)
    flags = coercion.fixed(coercion.text(options), "The options") if options else ""
    if set(flags) - set("gi"):
        raise StepError("The options of regexp_replace() are 'g' (every match) and 'i' (ignore case).")
    # SQL writes a group as \1 and Polars as ${1}. Polars unescapes $$ only if the pattern has a group.
    regex = _regex(pattern, "(?i){}()" if "i" in flags else "{}()")
    written = coercion.fixed(coercion.text(new), "The replacement").replace("$", "$$")
    replacement = re.sub(r"\\([0-9\\])", lambda found: "\\" if found[1] == "\\" else f"${{{found[1]}}}", written)
    replace = value.expr.str.replace_all if "g" in flags else value.expr.str.replace
    return derived(replace(regex, replacement), TEXT, value)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "lower": _on_text(lambda text: text.str.to_lowercase(), TEXT),
    "upper": _on_text(lambda text: text.str.to_uppercase(), TEXT),
    "reverse": _on_text(lambda text: text.str.reverse(), TEXT),
    "trim": _on_text(lambda text, characters=None: text.str.strip_chars(characters), TEXT),
    "ltrim": _on_text(lambda text, characters=None: text.str.strip_chars_start(characters), TEXT),
    "rtrim": _on_text(lambda text, characters=None: text.str.strip_chars_end(characters), TEXT),
    "length": _on_text(lambda text: text.str.len_chars().cast(INTEGER), INTEGER),
    "starts_with": _on_text(lambda text, part: text.str.starts_with(part), BOOLEAN),
    "ends_with": _on_text(lambda text, part: text.str.ends_with(part), BOOLEAN),
    "contains": _on_text(lambda text, part: text.str.contains(part, literal=True), BOOLEAN),
    "strpos": _on_text(_strpos, INTEGER),
    "||": _on_text(lambda left, right: pl.concat_str(left, right), TEXT),
    "concat": _on_text(lambda *texts: pl.concat_str(texts, ignore_nulls=True), TEXT),
    "concat_ws": _concat_ws,
    "is_blank": lambda program, value: derived(is_blank(value.expr, value.dtype), BOOLEAN, value),
    "left": partial(_end, lambda text, count: text.str.head(count)),
    "right": partial(_end, lambda text, count: text.str.tail(count)),
    "substring": _substring,
    "replace": _replace,
    "split_part": _split_part,
    "lpad": partial(_pad, True),
    "rpad": partial(_pad, False),
    "like": partial(_like, "s"),
    "ilike": partial(_like, "si"),
    "regexp_matches": partial(_matches, "{}"),
    "regexp_full_match": partial(_matches, "^(?:{})$"),
    "regexp_extract": _regexp_extract,
    "regexp_replace": _regexp_replace,
}
