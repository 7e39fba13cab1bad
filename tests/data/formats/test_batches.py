from contextlib import closing

import polars as pl
import pytest

from towpath.data.formats import batches


@pytest.mark.parametrize("uncompressed_bytes", [0, 30_000, 1 << 30])
def test_a_backlog_gives_its_batches_back(tmp_path, monkeypatch, uncompressed_bytes):
    monkeypatch.setattr(batches, "_UNCOMPRESSED_BYTES", uncompressed_bytes)
    given = [pl.select(text=pl.format("the row {}", pl.int_range(rows))) for rows in (2, 0, 1, 5000, 3, 0, 9000)]
    with closing(batches.Backlog(lambda: tmp_path)) as backlog:
        for batch in given:
            backlog.add(batch)
        assert len(backlog) == len(given)
        assert all(back.equals(batch) for back, batch in zip(backlog, given, strict=True))
