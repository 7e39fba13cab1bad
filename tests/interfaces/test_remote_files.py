"""What `RemoteFiles` does for a store that can rename, with a local folder for the server."""

import os
from types import SimpleNamespace

import polars as pl
import pytest

from towpath.data.formats.compression import CHUNK_BYTES
from towpath.data.interfaces.base.read_ahead import PIECE_BYTES, read_ahead
from towpath.data.interfaces.base.remote_files import RemoteFiles, RemoteFileSettings
from towpath.data.interfaces.file import LocalStore
from towpath.errors import StepError
from towpath.sdk import ORIGIN
from towpath.sdk.step import Intent


class Folder(RemoteFiles):
    server = "folder:"
    connect = LocalStore


@pytest.fixture
def staged(tmp_path):
    place = Folder(RemoteFileSettings(path=str(tmp_path / "out" / "a.csv")))
    place.stage(iter([pl.DataFrame({"a": ["1"], ORIGIN: [1]})]), intent := Intent("i", "k", tmp_path / "spooled"), None)
    return place, intent


def test_a_file_is_hidden_until_it_is_published_and_then_consumed(staged, tmp_path):
    place, intent = staged
    assert LocalStore().find(f"{tmp_path}/out/*") == []
    place.publish(intent)
    assert (tmp_path / "out" / "a.csv").read_text() == "a\n1\n"
    intent.repeat = True
    place.publish(intent)
    assert os.listdir(tmp_path / "out") == ["a.csv"]


@pytest.mark.parametrize("old", [None, "a\n22\n", "a\n2\n"])
def test_a_repeat_does_not_take_a_lost_file_for_published(tmp_path, old):
    place = Folder(RemoteFileSettings(path=str(path := tmp_path / "a.csv")))
    if old:
        path.write_text(old)
        os.utime(path, (1, 1))
    intent = Intent("i", "k", tmp_path / "spooled", repeat=True)
    place.stage(iter([pl.DataFrame({"a": ["1"], ORIGIN: [1]})]), intent, None)
    (tmp_path / ".towpath-i.tmp").unlink()
    with pytest.raises(StepError, match="is gone"):
        place.publish(intent)


def test_what_is_discarded_cannot_be_published(staged, tmp_path):
    place, intent = staged
    place.discard(intent)
    assert list((tmp_path / "out").iterdir()) == []
    with pytest.raises(StepError, match="removed what was staged"):
        place.publish(intent)


def test_a_file_that_changes_while_it_is_read_fails(tmp_path):
    (path := tmp_path / "a.csv").write_text("a\n1\n")
    step = SimpleNamespace(
        saw=lambda *_: path.write_text("a\n1\n2\n"), report=dict, origin=lambda *_: 0, progress=float
    )
    step.unused_columns = lambda names: ()
    with pytest.raises(StepError, match="changed"):
        list(Folder(RemoteFileSettings(path=str(path))).read(step))


@pytest.mark.parametrize("line", [b"0123456789,ab\n", b"no line end"])
def test_reading_ahead_keeps_every_byte_and_cuts_at_line_ends(line):
    content = line * 2_000_000
    with read_ahead(content[start : start + PIECE_BYTES] for start in range(0, len(content), PIECE_BYTES)) as file:
        blocks = [file.read(5), *iter(lambda: file.read(CHUNK_BYTES), b"")]
    assert b"".join(blocks) == content
    assert len(blocks) > 3
    assert all(block.endswith(b"\n") == line.endswith(b"\n") for block in blocks[1:])
