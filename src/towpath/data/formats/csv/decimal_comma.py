"""Between numbers as much of Europe writes them (1.234,50) and as Towpath computes with them (1234.50)."""

import polars as pl

_GROUP_MARK = "[. \u00a0\u202f]"
# Spaces group digits only before a comma: without one, it may as well be a phone number.
_WITH_COMMA = rf"^ *[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{_GROUP_MARK}[0-9]{{3}})+),[0-9]+(?:[eE][+-]?[0-9]+)?) *$"
_GROUPED_WHOLE = r"^ *[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+ *$"
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})"
_IP_ADDRESS = rf"^{_OCTET}(?:\.{_OCTET}){{3}}$"
_WITH_POINT = r"^[+-]?[0-9]+\.[0-9]+(?:[eE][+-]?[0-9]+)?$"


def to_point(cells: pl.Expr) -> pl.Expr:
    is_number = cells.str.contains(f"{_WITH_COMMA}|{_GROUPED_WHOLE}") & ~cells.str.contains(_IP_ADDRESS)
    rewritten = cells.str.replace_all(_GROUP_MARK, "").str.replace(",", ".", literal=True)
    return pl.when(is_number).then(rewritten).otherwise(cells)


def to_comma(cells: pl.Expr) -> pl.Expr:
    return pl.when(cells.str.contains(_WITH_POINT)).then(cells.str.replace(".", ",", literal=True)).otherwise(cells)
