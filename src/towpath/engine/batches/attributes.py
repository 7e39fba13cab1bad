"""What `${batch.…}` stands for."""

import re
from datetime import UTC, datetime
from typing import Any

from towpath.jobs import Arrival
from towpath.store.runs import Batch

FLUSH = "flush"
"""The name of the batch that has no file, in which sessions time out."""

_UNDER_TEST = Batch(Arrival("test.csv", "test.csv", 0, 0, ""), 1)


def batch_attribute(batch: Batch | None, name: str) -> Any:
    batch = batch or _UNDER_TEST
    file = batch.file
    stem = re.sub(r"(?i)(?<=.)(\.[^.]*)?(\.(gz|gzip|zst|zstd))?$", "", file.name, count=1)
    match name:
        case "sequence":
            return str(batch.sequence).zfill(batch.digits) if batch.digits else batch.sequence
        case "stem":
            return stem
        case "extension":
            return file.name[len(stem) + 1 :]
        case "modified_at":
            return datetime.fromtimestamp(file.modified, UTC).isoformat(timespec="seconds")
        case "kind":
            return "file" if file.path else "flush" if file.name == FLUSH and not file.key else "replay"
        case "number":
            return file.number[1] if file.number else None
    return getattr(file, name)
