"""Tables, JSON and the words for times and statuses."""

import json
import os
import re
import shutil
import sys
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer

from towpath.durable import replacing

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]

_COLOURS = {"completed": "green", "failed": "red", "cancelled": "yellow", "running": "cyan", "waiting": "cyan"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(message: str) -> None:
    """For people, not programs: on standard error."""
    print(harmless(message), file=sys.stderr)


def harmless(text: str) -> str:
    """Text from data must not be able to send commands to a terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False, default=lambda model: model.model_dump(mode="json")))


def save(file: str, write: Callable[[BinaryIO], None]) -> None:
    """To standard output for -, or else to a file that appears whole or not at all."""
    path = Path(file).resolve()
    if file == "-" or (path.exists() and not path.is_file()):
        with nullcontext(sys.stdout.buffer) if file == "-" else path.open("wb") as stream:
            write(stream)
        return
    with replacing(path, str(os.getpid())) as stream:
        write(stream)


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, right: Collection[str] = (), stderr: bool = False
) -> None:
    lines = [[_cell(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    room = shutil.get_terminal_size().columns if (sys.stderr if stderr else sys.stdout).isatty() else 10**6
    last = max(room - sum(widths[:-1]) - 2 * len(widths[:-1]), 30)
    for number, line in enumerate(lines):
        cells = []
        for name, cell, width in zip(header, [*line[:-1], shortened(line[-1], last)], widths, strict=True):
            padding = " " * (width - _width(cell))
            colour = _COLOURS.get(cell) if name == "Status" else None
            styled = typer.style(cell, fg=colour, bold=number == 0 or None) if colour or number == 0 else cell
            cells.append(padding + styled if name in right else styled + padding)
        typer.echo("  ".join(cells).rstrip(), err=stderr)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone().strftime("%Y-%m-%d %H:%M:%S")
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else harmless(str(value).replace("\n", "↵").replace("\t", " "))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds // 60:.0f} min {seconds % 60 // 1:.0f} s"
