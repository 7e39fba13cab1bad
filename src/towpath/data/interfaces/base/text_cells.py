"""Values from the text in which a database sends them."""

import polars as pl

from towpath.data.values import JSON
from towpath.sdk import Step

OUT_OF_RANGE = "it is infinite, NaN or out of range; cast the column to text in a `query`"


def parsed(texts: pl.DataFrame, schema: dict[str, pl.DataType], step: Step) -> pl.DataFrame:
    """Times are in UTC. Booleans and bytes are spelled as in PostgreSQL, unless they have their type already."""
    typed = [(index, name, dtype) for index, (name, dtype) in enumerate(schema.items()) if dtype != texts.schema[name]]
    rows = texts.with_columns(_parse(pl.nth(index), dtype).alias(name) for index, name, dtype in typed)
    for _, name, _ in typed:
        if rows[name].null_count() > texts[name].null_count():
            bad = rows[name].is_null() & texts[name].is_not_null()
            texts, rows = step.reject(texts, bad, column=name, reason=OUT_OF_RANGE), rows.filter(~bad)
    return rows


def _parse(text: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype == JSON:
        return text.ext.to(JSON)
    if dtype == pl.Boolean:
        return text == "t"
    if dtype == pl.Binary:
        return text.str.slice(2).str.decode("hex")
    if dtype == pl.Date:
        return text.str.to_date("%Y-%m-%d", strict=False)
    if dtype == pl.Time:
        return text.str.to_time("%H:%M:%S%.f", strict=False)
    if isinstance(dtype, pl.Datetime):
        moment = text.str.strip_suffix("+00").str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
        return moment.dt.replace_time_zone(dtype.time_zone)
    return text.cast(dtype, strict=False)
