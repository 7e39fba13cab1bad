import io
from pathlib import Path

import polars as pl
import pytest

from towpath.data import formats
from towpath.data.formats import compression
from towpath.errors import StepError
from towpath.sdk import ORIGIN


class Files:
    """Reads and writes files as a step with `on_error: reject` would."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.rejects: list[tuple[int, str]] = []
        self.reasons: list[str] = []
        self.progress: list[float] = []
        self.origins: list[int] = []

    def batches(self, name, content, **settings):
        path = self.folder / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.rejects, self.reasons, self.progress = [], [], []
        source = formats.Source(path, name, lambda: self.folder, self.progress.append, self._reject)
        return formats.read(source, formats.ReadSettings(**settings))

    def read(self, name, content, **settings) -> pl.DataFrame:
        batches = list(self.batches(name, content, **settings))
        assert all(batch.schema == batches[0].schema for batch in batches)
        assert list(batches[0].schema.items())[-1] == (ORIGIN, pl.UInt64)
        assert self.progress == sorted(self.progress)
        assert self.progress[-1] == 1
        table = pl.concat(batches)
        self.origins = table[ORIGIN].to_list()
        return table.drop(ORIGIN)

    def refusal(self, name, content, **settings) -> str:
        with pytest.raises(StepError) as caught:
            self.read(name, content, **settings)
        assert name in str(caught.value)
        assert "SECRET" not in str(caught.value)
        return str(caught.value)

    def write(self, name, *batches, **settings) -> bytes:
        file = io.BytesIO()
        formats.write(iter(batches), file, name, formats.WriteSettings(**settings), lambda: self.folder)
        return file.getvalue()

    def _reject(self, position, text, reason, layout=None):
        assert "SECRET" not in reason
        self.rejects.append((position, text))
        self.reasons.append(reason)


@pytest.fixture(scope="module")
def files(tmp_path_factory) -> Files:
    return Files(tmp_path_factory.mktemp("files"))


@pytest.fixture(params=[1 << 20, 23], ids=["whole", "in-pieces"])
def any_block_size(request, monkeypatch):
    """With tiny blocks, a small file has a block's edge in every awkward place."""
    monkeypatch.setattr(compression, "CHUNK_BYTES", request.param)
