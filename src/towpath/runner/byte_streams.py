"""Showing the bytes that pass from `read` to `decode`, and from `encode` to `write`."""

import polars as pl

from towpath.data.records.files import content_of
from towpath.sdk import Rows
from towpath.sdk.step import BYTES

_SHOWN_BYTES = 500


def as_lines(batches: Rows) -> Rows:
    """For previews. Rows stay as they are."""
    rest = b""
    for batch in batches:
        if BYTES in batch.columns:
            *lines, rest = (rest + content_of(batch)).split(b"\n")
            rest, batch = rest[:_SHOWN_BYTES], _shown(lines)
        yield batch
    if rest:
        yield _shown([rest])


def _shown(lines: list[bytes]) -> pl.DataFrame:
    texts = [line[:_SHOWN_BYTES].removesuffix(b"\r").decode(errors="backslashreplace") for line in lines]
    return pl.DataFrame({"line": texts}, {"line": pl.String})
