"""From the top rows of a CSV file or a sheet to the names of its columns."""

import re
from collections.abc import Sequence

from towpath.data.formats.contract import ReadSettings
from towpath.data.formats.limits import check_columns
from towpath.errors import StepError
from towpath.sdk import ORIGIN

SAMPLE_ROWS = 200
_KNOWN_UNIT = re.compile(
    r"(?:in )?(?:[$€£¥%‰]|°[CF]?|EUR|USD|GBP|CHF|[kmµ]?g|[kcm]?m[²³23]?|[md]?[lL]|[kM]?Wh?|m?s|min|h|days|years|pcs|bpm"
    r"|mmHg|[kh]?Pa|k?Hz|[kMG]B|rpm|(?:[kmµ]?(?:g|m|mol))/(?:[md]?[lL]|[hs]))"
    r"|(?i:(?:yyyy|mm|dd|hh)(?:[-/.: ](?:yyyy|mm|dd|hh|ss))+)"
)
_UNITS_LABEL = re.compile(r"(?:units?|einheit(?:en)?|eenhe(?:id|den)|unités?|unidad(?:es)?|unità):?", re.IGNORECASE)
_UNIT = re.compile(r"\[[^\]]{1,15}\]|\((?![0-9.,]+\))[^)]{1,15}\)|" + _KNOWN_UNIT.pattern)
_NUMBER = re.compile(r"[+-]?[0-9][0-9.,]*")


def no_rows(name: str, settings: ReadSettings) -> StepError:
    if settings.skip_rows:
        return StepError(f"{name} has nothing below row {settings.skip_rows}. Lower `skip_rows`.")
    return StepError(f"{name} is empty: it has not even a header.")


def title_above_header(name: str, row: int, otherwise: str) -> StepError:
    return StepError(
        f"{name}, row {row}: this looks like a title, since it names fewer columns than the rows below it fill."
        f" Set `skip_rows` to the number of rows above the header. {otherwise}"
    )


def skips_units(below: Sequence[Sequence[str]], name: str, row: int, settings: ReadSettings) -> bool:
    """Whether to leave out the first row below the header. It takes less to confirm `skip` than to stop a run."""
    if settings.units_row == "keep" or not below:
        return False
    filled = {index: cell.strip() for index, cell in enumerate(below[0]) if cell.strip(" -")}
    only_units = bool(filled) and all(map(_UNIT.fullmatch, filled.values()))
    # Beside a name, [c] or (none) stands for a missing number.
    units = [index for index, cell in filled.items() if only_units or _KNOWN_UNIT.fullmatch(cell.strip("[]()"))]
    are_numbers = [
        [bool(_NUMBER.fullmatch(cell)) for cells in below[1:] if (cell := "".join(cells[at : at + 1]).strip())]
        for at in units
    ]
    if settings.units_row == "skip":
        if only_units and not any(are_numbers):
            return True
        above_numbers = [
            filled[at] for at, column in zip(units, are_numbers, strict=True) if sum(column) * 2 >= max(len(column), 1)
        ]
        # One letter beside a name is as likely a size or a sex.
        may_be_letter = only_units or any(map(_UNITS_LABEL.fullmatch, filled.values()))
        return not any(map(_NUMBER.fullmatch, filled.values())) and any(
            may_be_letter or len(unit) > 1 or not unit.isalpha() for unit in above_numbers
        )
    if only_units and any(len(column) > 1 and all(column) for column in are_numbers):
        raise StepError(
            f"{name}, row {row}: this looks like the units of the columns. Set `units_row: skip` to leave it out,"
            " or `units_row: keep` if it is data."
        )
    return False


def filled_width(cells: Sequence[str]) -> int:
    """The number of cells up to the last that holds something."""
    return next((index for index in range(len(cells), 0, -1) if cells[index - 1].strip()), 0)


def numbered_names(width: int, name: str) -> list[str]:
    check_columns(width, name)
    return [f"column_{number}" for number in range(1, width + 1)]


def column_names(
    header: Sequence[str], below: Sequence[Sequence[str]], name: str, row: int, settings: ReadSettings
) -> list[str]:
    """Trimmed names, and `column_N` where there is none. Columns at the end with neither name nor data are left out."""
    width = min(len(header), max(1, *map(filled_width, (header, *below))))
    given = [cell.strip() for cell in header[:width]]
    named = sum(map(bool, given))
    # A spreadsheet pads a title with empty cells to the width of the table.
    outgrown = not given[-1] and any(filled_width(cells) == width for cells in below[:3])
    if not settings.header and below and (outgrown or named * 2 < width):
        raise title_above_header(name, row, "If it is the header, set `header: true`.")
    names = [cell or number for cell, number in zip(given, numbered_names(width, name), strict=True)]
    first_use: dict[str, int] = {}
    for number, column in enumerate(names, 1):
        if column == ORIGIN:
            raise StepError(f"{name}, row {row}: column {number} has a name that Towpath reserves. Rename it.")
        # The name is not quoted: if this row is no header, it is somebody's data.
        if first_use.setdefault(column, number) != number:
            raise StepError(
                f"{name}, row {row}: columns {first_use[column]} and {number} have the same name. Rename the"
                " duplicate, or, if this row is not the header, set `skip_rows` or `header: false`."
            )
    return names
