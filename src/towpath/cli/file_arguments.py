"""From the files that a command line names to a run's definitions, inputs and outputs."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from towpath.errors import Invalid

if TYPE_CHECKING:
    from towpath.client.runs import RunCalls
    from towpath.views.definitions import Source
    from towpath.views.runs import FilePlace, Kept, Upload


def is_data(target: str) -> bool:
    if not os.path.isfile(target) or target.lower().endswith((".yaml", ".yml")):
        return False
    with open(target, "rb") as file:
        start = file.read(4096)
    return not (target.lower().endswith(".json") and b'"kind"' in start and b'"workflow"' in start)


def definitions_of(target: str, workflow: str | None, also: list[Path] | None) -> "tuple[str | None, list[Source]]":
    from towpath.client import read_sources

    if "." in target or "/" in target:  # A name has neither.
        return workflow, read_sources([target, *(also or [])])
    if workflow or also:
        raise Invalid("--workflow and --with go with a FILE, not with a stored workflow's name.")
    return target, []


def by_step(options: list[str] | None, flag: str) -> dict[str, str]:
    files: dict[str, str] = {}
    for option in options or ():
        step, equals, file = option.partition("=")
        if not equals or "/" in step or "." in step or (flag == "--input" and os.path.isfile(option)):
            step, file = "", option
        if step in files or not file:
            raise Invalid(f"Give each step one file, as in {flag} ID=FILE.")
        files[step] = "-" if file in ("/dev/stdin", "/dev/stdout") else os.path.expanduser(file)
    return files


def _name(file: str, format: str | None) -> str:
    """A name whose extension tells the format."""
    from towpath.planning.catalog import format_of

    if file == "-" or (os.path.exists(file) and not os.path.isfile(file) and not os.path.isdir(file)):
        return f"stream.{format or 'csv'}"
    name = os.path.basename(file)
    return f"{name}.{format}" if format and not format_of(name) else name


def input_places(client: "RunCalls", options: list[str] | None, format: str | None) -> "dict[str, Upload | FilePlace]":
    places: dict[str, Upload | FilePlace] = {}
    for step, file in by_step(options, "--input").items():
        if file == "-" or Path(file).is_fifo():
            with sys.stdin.buffer if file == "-" else open(file, "rb") as stream:
                places[step] = client.upload(_name(file, format), stream)
        else:
            places[step] = client.file(file, _name(file, format) if format else None)
    return places


def output_places(client: "RunCalls", files: dict[str, str], format: str | None) -> "dict[str, Kept | FilePlace]":
    from towpath.views.runs import FilePlace, Kept

    places: dict[str, Kept | FilePlace] = {}
    for step, file in files.items():
        direct = client.transport.shares_files and not (
            file == "-" or Path(file).is_char_device() or Path(file).is_fifo()
        )
        name = _name(file, format)
        places[step] = FilePlace(path=os.path.abspath(file), name=name) if direct else Kept(name=name)
    return places
