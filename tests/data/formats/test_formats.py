"""What holds for every format."""

import errno
import gzip
import io
import subprocess
import sys
from pathlib import Path

import polars as pl
import psutil
import pytest

from towpath.data import formats
from towpath.data.formats import batches
from towpath.errors import StepError

NAMES = [f"t.{name}" for name in formats.EXTENSIONS if name != "lines"]
TABLE = pl.DataFrame({"id": ["007", "1.10", "NA"], "note": ['é, "x"\ny', None, "=1"]})
DEFAULTS = formats.WriteSettings()


def test_choose():
    assert [formats.choose(name, None).name for name in ("A.CSV.GZ", "a.txt", "a.b.ndjson.zst")] == [
        "csv",
        "csv",
        "jsonl",
    ]
    assert formats.choose("a.csv", "json").name == "json"
    with pytest.raises(StepError, match="`format`"):
        formats.choose("a.gz", None)
    with pytest.raises(StepError, match="Did you mean 'parquet'"):
        formats.choose("a", "parqet")


def test_settings():
    assert formats.ReadSettings.model_json_schema()["properties"]["format"]["anyOf"][0]["enum"] == [*formats.EXTENSIONS]
    assert formats.ReadSettings(delimiter="tab").delimiter == "\t"
    for wrong in ({"delimiter": "||"}, {"encoding": "base64"}):
        with pytest.raises(ValueError, match=next(iter(wrong))):
            formats.ReadSettings(**wrong)


@pytest.mark.parametrize("suffix", ["", ".gz", ".zst"])
@pytest.mark.parametrize("name", NAMES)
def test_round_trip(files, name, suffix):
    content = files.write(name + suffix, TABLE.clear(), TABLE[:1], TABLE[1:])
    assert files.read(name + suffix, content).equals(TABLE)
    if suffix:
        assert "cut short" in files.refusal(name + suffix, content[:-3])
        assert "`compression`" in files.refusal(name + suffix, b"SECRET,b\n1,2\n")


def test_gzip_members_are_all_read(files):
    assert files.read("t.csv", gzip.compress(b"a\n1\n") + gzip.compress(b"2\n"), compression="gzip").height == 2


@pytest.mark.parametrize("name", NAMES)
def test_batches_are_bounded_and_stopping_early_closes_the_file(files, name, monkeypatch):
    content = files.write(name, *[TABLE] * 10)
    monkeypatch.setattr(batches, "BATCH_ROWS", 4)
    rows = files.batches(name, content)
    assert next(rows).height <= 4
    rows.close()
    assert not [file for file in psutil.Process().open_files() if file.path.startswith(str(files.folder))]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("name", [*NAMES, "t.arrows", "t.csv.gz", "t.parquet.zst"])
def test_a_full_disk_is_an_os_error(name):
    with open("/dev/full", "wb", buffering=0) as file, pytest.raises(OSError, match="No space") as caught:
        formats.write(iter([TABLE]), file, name, DEFAULTS)
    assert caught.value.errno == errno.ENOSPC


@pytest.mark.parametrize("name", NAMES)
def test_an_error_upstream_comes_out_as_it_is(name):
    def failing():
        yield TABLE
        raise StepError("upstream")

    with pytest.raises(StepError, match=r"^upstream$"):
        formats.write(failing(), io.BytesIO(), name, DEFAULTS)


def test_csv_loads_no_other_format_s_library():
    code = "import sys; from towpath.data import formats; formats.choose('a.csv', None); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pyarrow", "xlsxwriter", "python_calamine", "isal"} & set(loaded)
