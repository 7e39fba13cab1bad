"""Merging several streams into the order in which their rows were read. Each stream keeps its own order."""

from collections.abc import Sequence

import polars as pl

from towpath.sdk import ORIGIN, Rows


def interleaved(streams: Sequence[Rows]) -> Rows:
    """It holds one batch of each stream, and its result does not depend on where batches end."""
    rising = [_rising(stream) for stream in streams]
    heads = {index: batch for index, stream in enumerate(rising) if (batch := next(stream, None)) is not None}
    while heads:
        # Only the batch that ends first is used up, since every other one ends beyond the horizon.
        horizon, first_out = min((batch[ORIGIN][-1], index) for index, batch in heads.items())
        ready = []
        for index, batch in list(heads.items()):
            count = batch[ORIGIN].search_sorted(horizon, side="right" if index <= first_out else "left")
            ready.append(batch[:count])
            heads[index] = batch[count:]
        yield pl.concat(ready).sort(ORIGIN, maintain_order=True)
        if (following := next(rising[first_out], None)) is None:
            del heads[first_out]
        else:
            heads[first_out] = following


def _rising(stream: Rows) -> Rows:
    """Without empty batches. A row that was moved back, as by `sort`, follows the row before it."""
    highest = 0
    for batch in filter(len, stream):
        batch = batch.with_columns(pl.col(ORIGIN).fill_null(0).cum_max().clip(highest))
        highest = batch[ORIGIN][-1]
        yield batch
