"""Input beyond these limits is refused, so that no file can exhaust a worker's memory."""

from towpath.errors import StepError

MAX_RECORD_BYTES = 32 << 20
MAX_COLUMNS = 16_384
MAX_NESTING = 256
MAX_SPARSE_KEYS = 2_000
MAX_SPARSENESS = 200
_HARMLESS_CELLS = 10_000_000


def check_columns(count: int, name: str) -> None:
    if count > MAX_COLUMNS:
        raise StepError(f"{name} has more than {MAX_COLUMNS:,} columns, which is the limit.")


def check_sparseness(keys: int, records: int, values: int, name: str) -> None:
    """Every record gets a cell for every key, so keys that are data, such as ids, make the work grow as a square."""
    if keys > MAX_SPARSE_KEYS and keys * records > max(_HARMLESS_CELLS, values * MAX_SPARSENESS):
        raise StepError(
            f"{name} has more than {MAX_SPARSE_KEYS:,} different keys, of which a record has fewer than 1 in"
            f" {MAX_SPARSENESS}, which is the limit. Each key is a column, so nest those that vary under one key."
        )


def check_record_size(size: int, where: str, advice: str) -> None:
    if size > MAX_RECORD_BYTES:
        raise StepError(f"{where}: a record is longer than {MAX_RECORD_BYTES >> 20} MB, which is the limit. {advice}")
