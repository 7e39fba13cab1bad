import io
import random
import tempfile
from hashlib import sha256
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from towpath.errors import TowpathError
from towpath.node.backups import archive

HEADER, CHUNK = 17 + 16 + 56, 2**14 + 16
quick_key = patch.object(archive, "_key", lambda passphrase, salt: sha256(passphrase.encode() + salt).digest())


def packed(files):
    with archive.packing(file := io.BytesIO(), "passphrase") as packer:
        for name, content in files.items():
            packer.add_bytes(name, content)
    return file.getvalue()


def unpacked(file):
    with tempfile.TemporaryDirectory() as folder:
        archive.unpack(io.BytesIO(file), "passphrase", Path(folder))
        return {f"spool/{path.name}": path.read_bytes() for path in Path(folder).glob("spool/*")}


@quick_key
@settings(max_examples=30)
@given(st.lists(st.integers(0, 60_000), max_size=3), st.integers(0, 2**20))
def test_only_the_whole_file_opens(sizes, place):
    files = {f"spool/é {number}": random.Random(number).randbytes(size) for number, size in enumerate(sizes)}
    file = packed(files)
    assert unpacked(file) == files
    place %= len(file)
    altered = file[:place] + bytes([file[place] ^ 1]) + file[place + 1 :]
    for damaged in (altered, file[:place], file + b"\n", *(file[:end] for end in range(HEADER, len(file), CHUNK))):
        with pytest.raises(TowpathError):
            unpacked(damaged)


@quick_key
def test_a_name_stays_inside_the_folder(tmp_path):
    with pytest.raises(TowpathError, match="never puts"):
        archive.unpack(io.BytesIO(packed({"../outside": b""})), "passphrase", tmp_path / "inside")
    assert list(tmp_path.iterdir()) == []
