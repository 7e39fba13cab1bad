import io
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

from towpath.data.formats import arrow_sizes, parquet_sizes
from towpath.data.values import JSON

NAMES = ["t.parquet", "t.arrow", "t.arrows"]


def typed(label):
    return pl.DataFrame(
        {
            "text": ["007", None],
            "small": pl.Series([1, 2], dtype=pl.UInt8),
            "exact": [Decimal("1.10"), None],
            "day": [date(2024, 2, 29), None],
            "moment": [datetime(2024, 1, 1, tzinfo=UTC), None],
            "span": [timedelta(1), None],
            "nested": [{"a": [1]}, None],
            "bytes": [b"\xff", None],
            "label": pl.Series([label, None], dtype=pl.Categorical),
        }
    )


@pytest.mark.parametrize("name", NAMES)
def test_types_are_kept(files, name):
    batches = typed("x"), typed("y")
    assert_frame_equal(files.read(name, files.write(name, *batches)), pl.concat(batches))
    assert files.origins == [1, 2, 3, 4]
    assert_frame_equal(files.read(name, files.write(name, typed("x").clear())), typed("x").clear())


@pytest.mark.parametrize("name", NAMES)
def test_json_columns_become_plain_where_no_value_changes(files, name):
    lines = '{"s":"a","i":1,"f":1.50,"big":12345678901234567890,"mix":"1"}\n{"f":2,"big":1,"mix":1}\n'
    table = files.read("t.jsonl", lines)
    back = files.read(name, files.write(name, table[:1], table[1:]))
    assert back.dtypes == [pl.String, pl.Int64, pl.Float64, JSON, JSON]
    assert back.rows() == [("a", 1, 1.5, "12345678901234567890", '"1"'), (None, None, 2.0, "1", "1")]


def test_other_tools_read_and_write_it(files, tmp_path):
    table = files.read("t.jsonl", '{"s":"a","o":{"k":1}}\n{}\n')
    assert pq.read_table(io.BytesIO(files.write("t.parquet", table))).to_pylist()[0] == {"s": "a", "o": '{"k":1}'}
    path = tmp_path / "duck.parquet"
    identifier = "123e4567-e89b-12d3-a456-426614174000"
    duckdb.sql(f"select '[1]'::json j, '{identifier}'::uuid u").write_parquet(str(path))
    assert (
        files.write("t.jsonl", files.read("t.parquet", path.read_bytes())).decode()
        == f'{{"j":[1],"u":"{identifier}"}}\n'
    )


@pytest.mark.parametrize("name", NAMES)
def test_damage_is_refused(files, name):
    content = files.write(name, typed("SECRET"))
    for damaged in (content[: len(content) * 3 // 4], b"SECRET,b\n1,2\n", b""):
        assert "damaged" in files.refusal(name, damaged)


def test_a_type_that_polars_lacks_is_named(files):
    table = pa.table({"wide": pa.array([1], pa.decimal256(50, 0))})
    file = io.BytesIO()
    pq.write_table(table, file)
    assert "column 'wide'" in files.refusal("t.parquet", file.getvalue())


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
@pytest.mark.parametrize("write", [pl.DataFrame.write_ipc, pl.DataFrame.write_ipc_stream])
def test_an_arrow_batch_is_measured_before_it_is_unpacked(files, monkeypatch, write, compression):
    write(pl.select(a=pl.repeat(0, 1000, dtype=pl.Int64)), file := io.BytesIO(), compression=compression)
    monkeypatch.setattr(arrow_sizes, "MAX_BATCH_BYTES", 9000)
    assert files.read("t.arrow", file.getvalue()).height == 1000
    monkeypatch.setattr(arrow_sizes, "MAX_BATCH_BYTES", 7000)
    assert "smaller batches" in files.refusal("t.arrow", file.getvalue())


@pytest.mark.parametrize("name", NAMES)
def test_long_categories_come_in_small_batches(files, name):
    table = pl.select(a=pl.repeat("long" * 2**18, 100, dtype=pl.Categorical))
    write = {"t.parquet": table.write_parquet, "t.arrow": table.write_ipc, "t.arrows": table.write_ipc_stream}[name]
    write(file := io.BytesIO())
    assert max(batch.height for batch in files.batches(name, file.getvalue())) <= 32


def test_any_shape_of_long_values_is_measured(files, monkeypatch):
    monkeypatch.setattr(parquet_sizes, "_WORST_BATCH_BYTES", 1)
    columns = {
        "a.b": ["x", None, "y"],
        "none": pa.array([None] * 3, pa.string()),
        "bytes": [b"\xff", b"", None],
        "struct": [None, {"n": 1, "s": "x", "l": ["y"]}, None],
        "map": pa.array([[], [("k", "v")], None], pa.map_(pa.string(), pa.string())),
        "json": pa.array(["1", None, "[]"], pa.json_()),
    }
    pq.write_table(pa.table(columns), file := io.BytesIO(), row_group_size=2)
    measured = files.read("t.parquet", file.getvalue())
    monkeypatch.undo()
    assert measured.height == 3
    assert measured.rows() == files.read("t.parquet", file.getvalue()).rows()
