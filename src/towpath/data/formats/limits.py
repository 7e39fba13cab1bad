"""Input beyond these limits is refused, so that no file can exhaust a worker's memory."""

from towpath.errors import StepError

MAX_RECORD_BYTES = 32 << 20
MAX_COLUMNS = 16_384
MAX_NESTING = 256


def check_columns(count: int, name: str) -> None:
    if count > MAX_COLUMNS:
        raise StepError(f"{name} has more than {MAX_COLUMNS:,} columns, which is the limit.")


def check_record_size(size: int, where: str, advice: str) -> None:
    if size > MAX_RECORD_BYTES:
        raise StepError(f"{where}: a record is longer than {MAX_RECORD_BYTES >> 20} MB, which is the limit. {advice}")
