"""Input that is far past a limit, or unpacks to gigabytes, is refused or read in little memory."""

import gzip
import io
import json
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak from /proc.")
MOST_MEGABYTES = 1200
INPUT, OUTPUT = {"uses": "input"}, {"uses": "output"}


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1000 if "VmHWM" in status else 0


def in_little_memory(project, *arguments):
    """What the command says. It is stopped as soon as one of its processes passes the cap."""
    process, peak = project.start(*arguments), 0
    while process.poll() is None:
        with suppress(psutil.Error, OSError):
            family = [command := psutil.Process(process.pid), *command.children(recursive=True)]
            if (peak := max([peak, *map(peak_megabytes, family)])) >= MOST_MEGABYTES:
                for each in family:
                    each.kill()
        time.sleep(0.01)
    said = process.communicate()[1]
    assert 0 < peak < MOST_MEGABYTES
    return said


def reading(project, name, content, *steps):
    project.write(name, content)
    project.define([INPUT, *steps, OUTPUT])
    return in_little_memory(project, "run", "workflow.yaml", "--input", name, "--output", "out.csv")


def endless(start, repeated):
    return gzip.compress(start) + gzip.compress(repeated * 2**18) * 2048


@pytest.mark.parametrize(
    ("name", "start", "repeated", "message"),
    [
        ("in.csv", b'a,b\n1,2\n3,"4\n', b"5,6\n", "longer than 32 MB"),
        ("in.csv", b"a,b\n1,2\n3,", b"4444", "longer than 32 MB"),
        ("in.jsonl", b'{"a": "', b"text", "longer than 32 MB"),
        ("in.json", b'[{"a": ', b"[[[[", "nested more than"),
        ("in.json", b'{"a": [', b"123,", "longer than 32 MB"),
        ("in.log", b"first\n", b"text", "longer than 32 MB"),
    ],
)
def test_a_record_without_an_end(project, name, start, repeated, message):
    assert message in reading(project, name + ".gz", endless(start, repeated))


BER = {"layout": "ber", "root": "R", "asn1": "M DEFINITIONS ::= BEGIN R ::= SEQUENCE { a IA5String } END"}


@pytest.mark.parametrize(
    ("format", "start", "repeated", "message"),
    [
        ({"layout": "fixed"}, b"1234\n", b"5678", "record 2 is longer"),
        ({"layout": "delimited"}, b"1234\n", b"5,6,", "record 2 is longer"),
        (BER, b"\x30\x84\x7f\xff\xff\xff", b"text", "record 1 is longer"),
        (BER, b"\x30\x80", b"\x16\x02ab", "record 1 is longer"),
        (BER, b"", b"\x30\x80\x30\x80", "`max_nesting`"),
    ],
)
def test_a_record_without_an_end_to_decode(project, format, start, repeated, message):
    field = {"name": "a"} | ({"width": 4} if format["layout"] == "fixed" else {})
    decode = {"uses": "decode", "with": {"format": format | {"records": {"r": {"fields": [field]}}}}}
    assert message in reading(project, "in.dat.gz", endless(start, repeated), decode)


def test_json_whose_keys_are_data(project):
    lines = "".join(json.dumps({f"id{number}": 1}) + "\n" for number in range(16_000))
    assert "fewer than 1 in 200" in reading(project, "in.jsonl", lines)


@pytest.mark.parametrize("nested", [False, True])
def test_parquet_that_repeats_long_values(project, nested):
    cells = pa.DictionaryArray.from_arrays([0] * 10 + [1] * 1300, ["short", "long" * 2**18])
    cells = pa.ListArray.from_arrays(range(len(cells) + 1), cells) if nested else cells
    pq.write_table(pa.table({"a": cells}), file := io.BytesIO(), store_schema=False, compression="zstd")
    reading(project, "in.parquet", file.getvalue(), {"uses": "filter", "with": {"where": "a is null"}})
    assert project.read("out.csv") == "a\n"


@pytest.mark.parametrize(("name", "writer"), [("in.arrow", pa.ipc.new_file), ("in.arrows", pa.ipc.new_stream)])
def test_an_arrow_batch_of_gigabytes(project, name, writer):
    batch = pa.record_batch(dict.fromkeys(map(str, range(260)), pa.repeat(0, 2**20)))
    with writer(file := io.BytesIO(), batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as batches:
        batches.write(batch)
    assert "more than 2 GB" in reading(project, name, file.getvalue())


def workbook(cells):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for cell in cells:
            sheet.write_string(*cell)
    return file.getvalue()


def test_a_sheet_with_a_stray_cell_in_its_last_corner(project):
    assert "spans more" in reading(project, "in.xlsx", workbook([(0, 0, "a"), (2**20 - 1, 2**14 - 1, "b")]))


def test_a_sheet_that_repeats_a_long_text(project):
    text = "long" * 8000
    assert "2 GB of text" in reading(project, "in.xlsx", workbook((*divmod(n, 10), text) for n in range(70_000)))


def test_a_workbook_that_is_mostly_air(project):
    with zipfile.ZipFile(file := io.BytesIO(workbook([(0, 0, "a")])), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b" " * (65 << 20))
    assert "unpacks to more" in reading(project, "in.xlsx", file.getvalue())


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 8}]\n" for n in range(1, 6))


@pytest.mark.parametrize(
    ("start", "repeated", "times", "message"),
    [
        ("a: ", "text", 2**23, "16 MB"),
        ("a: ", "[", 2**23, "64 levels"),
        ("a: " + "[" * 10, "b,", 2**23 - 20, "1,000,000 values"),
        ("", f"---\n{ALIASES}", 10_000, "1,000,000 values"),
    ],
    ids=["long", "deep", "many values", "many documents with aliases"],
)
def test_definitions(project, start, repeated, times, message):
    project.write("workflow.yaml", start + repeated * times)
    assert message in in_little_memory(project, "run", "workflow.yaml")
