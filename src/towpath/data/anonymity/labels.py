"""What stands for the values of a class: `41`, `[40..45]`, `{nurse|porter}`, `{[40..45]|(blank)}` or `*`.

Two classes have been cut apart along some column, so there they share no value. Their labels then differ too, since
a label names its lowest value.
"""

import numpy as np
import polars as pl

from towpath.data.anonymity.arrays import Array, combinations, extremes
from towpath.data.anonymity.domain import Domain
from towpath.data.values import as_json

_LONGEST_LIST = 150
"""In characters. A longer list of categories becomes an alphabetical range."""
_BLANK = "(blank)"
_NEEDS_QUOTES = r'[|{}\[\]"]|\.\.|^[.\s]|[.\s]$|^\(blank\)$'


def describe(domain: Domain, codes: Array, classes: Array, count: int) -> tuple[pl.Series, Array]:
    """The label of each class, and its penalty."""
    names = _names(domain.values)
    is_listed = codes < domain.listed
    masks = np.zeros(count, np.uint64)
    np.bitwise_or.at(masks, classes[is_listed], np.uint64(1) << codes[is_listed].astype(np.uint64))
    in_range = codes >= (domain.blanks if domain.kind == "categories" else domain.listed)
    low, high = extremes(classes[in_range], count, codes[in_range])

    # Many classes share a label, which is then built once.
    distinct_masks, mask_index = np.unique(masks, return_inverse=True)
    label_of_class, labels = combinations(
        [(mask_index, len(distinct_masks)), (low + 1, len(domain) + 1), (high + 1, len(domain) + 1)]
    )
    example = np.empty(labels, np.intp)
    example[label_of_class] = np.arange(count)
    masks, low, high = masks[example], low[example], high[example]

    members = np.unpackbits(masks.astype("<u8").view(np.uint8).reshape(-1, 8), 1, domain.listed, "little").view(bool)
    if domain.listed == len(domain):
        too_long = members @ (names.str.len_chars().to_numpy() + 1) > _LONGEST_LIST
        members[too_long, domain.blanks :] = False
        low[~too_long] = high[~too_long] = -1
    listed = members.sum(axis=1)
    return _spell(domain, names, members, low, high)[label_of_class], domain.penalty(listed, low, high)[label_of_class]


def _names(values: pl.Series) -> pl.Series:
    """How each value is written inside a label."""
    value = pl.first()
    quoted = pl.when(value.str.contains(_NEEDS_QUOTES)).then(as_json(value, pl.String)).otherwise(value)
    return values.to_frame().select(quoted.fill_null(_BLANK)).to_series()


def _spell(domain: Domain, names: pl.Series, members: Array, low: Array, high: Array) -> pl.Series:
    listed, has_range = members.sum(axis=1), high >= 0
    covered = listed + has_range * (high - low + 1)
    member_codes = np.nonzero(members)[1]
    joined = pl.Series(np.cumsum(listed) - listed).to_frame("start").with_columns(length=listed)
    lists = joined.select(pl.lit(names[member_codes].implode()).list.slice("start", "length").list.join("|"))
    only = np.maximum(low, 0)
    only[listed > 0] = member_codes[(np.cumsum(listed) - 1)[listed > 0]]
    parts = pl.DataFrame(
        {
            "list": lists.to_series(),
            "low": names[np.maximum(low, 0)],
            "high": names[np.maximum(high, 0)],
            "only": domain.values[only],
            "is_single": covered == 1,
            "is_all": (covered == len(domain)) & (domain.kind == "categories"),
            "has_list": listed > 0,
            "has_range": has_range,
        }
    )
    span = pl.when(pl.col("low") == pl.col("high")).then("low").otherwise(pl.format("[{}..{}]", "low", "high"))
    inside = pl.concat_str(pl.when("has_range").then(span), "list", separator="|", ignore_nulls=True)
    general = pl.when("is_all").then(pl.lit("*")).when("has_list").then("{" + inside + "}").otherwise(span)
    labels = parts.select(general).to_series()
    # A value is released as it is, so a label that reads the same must give way.
    while (taken := labels.is_in(domain.values.implode()) & ~parts["is_single"]).any():
        labels = (labels + "~").zip_with(taken, labels)
    return parts["only"].zip_with(parts["is_single"], labels)
