"""Two gigabytes past a limit are refused in little memory."""

import gzip
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak from /proc.")
MOST_MEGABYTES = 1200


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1000 if "VmHWM" in status else 0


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
    project.write(name + ".gz", gzip.compress(start) + gzip.compress(repeated * 2**18) * 2048)
    project.write("endless.yaml", "{kind: workflow, name: endless, steps: [{uses: input}, {uses: output}]}")
    process, peak = project.start("run", "endless.yaml", "--input", name + ".gz", "--output", "out.csv"), 0
    while process.poll() is None:
        with suppress(psutil.Error, OSError):
            peak = max([peak, *map(peak_megabytes, psutil.Process(process.pid).children(recursive=True))])
        time.sleep(0.01)
    assert message in process.communicate()[1]
    assert 0 < peak < MOST_MEGABYTES
