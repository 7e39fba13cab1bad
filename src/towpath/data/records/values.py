"""Between the text of a field and its value. Numbers are exact: what would need rounding is a fault."""

from decimal import Decimal

import polars as pl

from towpath.data import numbers
from towpath.data.casting import text_of
from towpath.data.records.codec import Faults
from towpath.data.values import NUMBER
from towpath.definitions.format import RecordField

_DIGITS = list("0123456789")
_POSITIVE, _NEGATIVE = list("{ABCDEFGHI"), list("}JKLMNOPQR")
_BLANK = "it is blank, and the format requires it"
_INT64_DIGITS = 18


def _scale(field: RecordField) -> int | None:
    """How many decimals it has; None for as many as each value needs."""
    if field.decimals is None and (field.type == "number" or (field.holds == "sum" and field.type == "text")):
        return None
    return field.decimals or 0


def read_value(text: pl.Series, field: RecordField, faults: Faults) -> pl.Series:
    if field.is_numeric:
        values = _read_number(text, field, faults)
    else:
        blank = text.str.len_bytes() == 0
        values = text.set(blank.fill_null(False), None) if blank.any() else text
    if field.required or field.holds:
        faults.add(values.is_null() if field.is_numeric else _is_blank(values), field.label, _BLANK)
    return values.alias(field.label)


def _is_blank(text: pl.Series) -> pl.Series:
    return (text.str.strip_chars(" ") == "").fill_null(True)


def _read_number(text: pl.Series, field: RecordField, faults: Faults) -> pl.Series:
    values = _parsed(text, field)
    if values.null_count() > text.null_count():
        text = text.str.strip_chars(" ")
        values = _parsed(text, field)
        faults.add(values.is_null() & (text != ""), field.label, "it is not a number in the form that the format gives")
    if field.sign == "none":
        faults.add(values < 0, field.label, "it is negative, and the format gives it no sign")
    return values


def _parsed(text: pl.Series, field: RecordField) -> pl.Series:
    text, scale = _with_sign_first(text, field), _scale(field)
    if scale is None or field.point:
        point = field.point or "."
        plain = text.str.contains(rf"\A[+-]?([0-9]+[{point}]?[0-9]*|[{point}][0-9]+)\z").fill_null(False)
        exact = numbers.read(text.set(~plain, None).str.replace(",", ".", literal=True))
        return exact if scale is None else _rescaled(exact, scale)
    if field.decimals is None:
        return text.cast(pl.Int64, strict=False)
    if field.width and field.width <= _INT64_DIGITS:
        units = text.cast(pl.Int64, strict=False)
    else:
        fits = text.str.contains(rf"\A[+-]?0*[0-9]{{1,{numbers.WHOLE_DIGITS + scale}}}\z").fill_null(False)
        units = text.set(~fits, None).cast(pl.Int128, strict=False)
    return units.cast(pl.Decimal(38, 0)) * pl.Series([Decimal(1).scaleb(-scale)], dtype=pl.Decimal(38, scale))


def _with_sign_first(text: pl.Series, field: RecordField) -> pl.Series:
    if field.sign not in ("trailing", "overpunch"):
        return text
    value = pl.first()
    body, last = value.str.head(-1), value.str.tail(1)
    if field.sign == "trailing":
        moved: pl.Expr = pl.when(last.is_in(["+", "-"])).then(last + body)
    else:
        sign = pl.when(last.is_in(_NEGATIVE)).then(pl.lit("-")).when(last.is_in(_POSITIVE)).then(pl.lit("+"))
        moved = sign + body + last.replace(_POSITIVE + _NEGATIVE, _DIGITS * 2)
    # A second sign in front makes it no number.
    return text.to_frame("value").select(moved.fill_null(value)).to_series()


def _rescaled(exact: pl.Series, scale: int) -> pl.Series:
    """Null where that would round."""
    scaled = exact.cast(pl.Decimal(38, scale), strict=False)
    return scaled.set((scaled.cast(NUMBER, strict=False) != exact).fill_null(True), None)


def write_value(values: pl.Series, field: RecordField, faults: Faults) -> tuple[pl.Series, pl.Series]:
    """The text without padding, and the value that it stands for."""
    if field.is_numeric:
        values = _exact(values, field, faults)
        text = _number_text(values, field, faults)
    else:
        values = text = text_of(values.alias("value"))
    if field.required:
        faults.add(_is_blank(text), field.label, _BLANK)
    return text, values


def _exact(values: pl.Series, field: RecordField, faults: Faults) -> pl.Series:
    scale, dtype = _scale(field), values.dtype
    whole = scale == 0 and field.decimals is None
    if dtype == (pl.Int64 if whole else NUMBER if scale is None else pl.Decimal(38, scale)):
        return values
    if dtype != NUMBER:
        text = text_of(values.alias("value"))
        values = numbers.read(text)
        if values.null_count() > text.null_count():
            faults.add(values.is_null() & (text.str.strip_chars() != ""), field.label, "it is not an exact number")
    if scale is None:
        return values
    scaled = _rescaled(values, scale)
    faults.add(
        scaled.is_null() & values.is_not_null(), field.label, f"it has more than {scale} decimals; round it first"
    )
    if not whole:
        return scaled
    integers = scaled.cast(pl.Int64, strict=False)
    faults.add(integers.is_null() & scaled.is_not_null(), field.label, "it is too large for an integer")
    return integers


def _number_text(values: pl.Series, field: RecordField, faults: Faults) -> pl.Series:
    if _scale(field) is None:
        text = text_of(values.alias("value"))
    elif field.point:
        text = values.cast(pl.String)
    else:
        units = values.to_physical()
        small = units.cast(pl.Int64, strict=False)  # These are far quicker to print.
        text = (small if small.null_count() == units.null_count() else units).cast(pl.String)
    if field.point == ",":
        text = text.str.replace(".", ",", literal=True)
    if field.sign == "none":
        faults.add(values < 0, field.label, "it is negative, and the format gives it no sign")
    if field.sign in ("minus", "none"):
        return text
    negative, digits = pl.first().str.starts_with("-"), pl.first().str.strip_prefix("-")
    sign, last = pl.when(negative).then(pl.lit("-")).otherwise(pl.lit("+")), digits.str.tail(1)
    punched = pl.when(negative).then(last.replace(_DIGITS, _NEGATIVE)).otherwise(last.replace(_DIGITS, _POSITIVE))
    forms = {"leading": sign + digits, "trailing": digits + sign, "overpunch": digits.str.head(-1) + punched}
    return text.to_frame("value").select(forms[field.sign]).to_series()
