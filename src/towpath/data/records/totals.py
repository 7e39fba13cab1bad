"""What a header or trailer says about the records between them: their count, sums and checksums."""

import hashlib
from collections.abc import Mapping
from decimal import Context, Decimal

import polars as pl
from isal import isal_zlib

from towpath.definitions.format import Format, RecordField

_EXACT = Context(prec=80)
_LIMB = 10**19


class Totals:
    def __init__(self, format: Format) -> None:
        wanted = [field for record in format.ends.values() for field in record.fields]
        holds = {field.holds for field in wanted}
        self.count = 0
        self._ends = len(format.ends)
        self.sums = {field.of: Decimal(0) for field in wanted if field.of is not None}
        self._crc32 = 0 if "crc32" in holds else None
        self._sha256 = hashlib.sha256() if "sha256" in holds else None

    @property
    def has_checksum(self) -> bool:
        return self._crc32 is not None or self._sha256 is not None

    def add_records(self, content: bytes | memoryview, count: int) -> None:
        self.count += count
        if self._crc32 is not None:
            self._crc32 = isal_zlib.crc32(content, self._crc32)
        if self._sha256:
            self._sha256.update(content)

    def add_values(self, columns: Mapping[str, pl.Series]) -> None:
        for name in self.sums.keys() & columns.keys():
            self.sums[name] = _EXACT.add(self.sums[name], _sum(columns[name]))

    def value(self, field: RecordField) -> str | int | Decimal:
        match field.holds:
            case "count" | "count_all":
                return self.count + (self._ends if field.holds == "count_all" else 0)
            case "crc32":
                return self._crc32 or 0 if field.is_numeric else f"{self._crc32:08X}"
            case "sha256" if self._sha256:
                return self._sha256.hexdigest()
        return self.sums[field.of or ""]


def _sum(values: pl.Series) -> Decimal:
    """Polars' own sums wrap around, so large values are added in two halves."""
    units = values.to_physical().cast(pl.Int128)
    if units.cast(pl.Int64, strict=False).null_count() == units.null_count():
        total = int(units.sum())
    else:
        limb = pl.Series([_LIMB], dtype=pl.Int128)
        total = int((units // limb).sum()) * _LIMB + int((units % limb).sum())
    return Decimal(total).scaleb(-values.dtype.scale if isinstance(values.dtype, pl.Decimal) else 0, _EXACT)
