"""What a step has taken out of a table is not in the file's bytes either."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import own

HIDDEN = "Hidden!!"
AS_NUMBER = int.from_bytes(HIDDEN.encode(), "little")
OUTPUTS = ["out.arrow", "out.arrows", "out.parquet"]


def parquet(**columns):
    pq.write_table(pa.table({"n": [0, 1], **columns}), buffer := io.BytesIO())
    return buffer.getvalue()


def written(project, steps, data, output):
    run = project.attempt(steps, data, input="in.parquet", output=output)
    assert run.status == "completed", run.error
    path = project.folder / output
    if output.endswith("parquet"):
        table = pq.read_table(path)
        return table, path.read_bytes() + str(table).encode()
    return (pa.ipc.open_stream if output.endswith("s") else pa.ipc.open_file)(path).read_all(), path.read_bytes()


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_value_that_was_made_null_is_gone(project, output):
    columns = {
        "text": [HIDDEN, "a"],
        "number": [AS_NUMBER, 1],
        "items": [[HIDDEN], ["a"]],
        "fields": [{"a": HIDDEN, "b": AS_NUMBER}, {"a": "a", "b": 1}],
    }
    blank = {"uses": "derive", "with": {"columns": {name: f"case when n > 0 then {name} end" for name in columns}}}
    table, raw = written(project, [blank], parquet(**columns), output)
    assert table.to_pydict() == {"n": [0, 1]} | {name: [None, values[1]] for name, values in columns.items()}
    assert HIDDEN.encode() not in raw


@pytest.mark.parametrize("output", OUTPUTS)
def test_no_dictionary_keeps_the_value_of_a_filtered_row(project, output):
    project.code("""
        def listed(rows: pl.DataFrame) -> pl.DataFrame:
            return rows.with_columns(listed=pl.col("kind").cast(pl.String).cast(pl.Enum(["Hidden!!", "a"])))
    """)
    kinds = pa.array([HIDDEN, "a"]).dictionary_encode()
    data = parquet(kind=kinds, kinds=pa.ListArray.from_arrays([0, 1, 2], kinds))
    table, raw = written(project, [own("listed"), {"uses": "filter", "with": {"where": "n > 0"}}], data, output)
    assert table.to_pylist() == [{"n": 1, "kind": "a", "kinds": ["a"], "listed": "a"}]
    assert HIDDEN.encode() not in raw
