"""What a `kind: service` with a `command` runs."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from towpath.data import formats
from towpath.data.interfaces import reach
from towpath.data.interfaces.file import LocalFiles
from towpath.data.programs import Check, Program, port_is_open, url_answers
from towpath.definitions.command import SETTING_IN_ARGUMENT, CommandKeys, as_text, variables
from towpath.definitions.fields import AS_WRITTEN, seconds
from towpath.sdk import Rows, Step, StepError

_DELIMITERS = {"csv": ",", "tsv": "\t"}
"""The declared format leaves nothing to guess."""


def run_command(
    *rows: Rows, fixed: dict[str, Any], settings: dict[str, Any], undo: bool = False, step: Step
) -> Rows | None:
    keys = CommandKeys.model_validate(fixed["keys"])
    if keys.health and keys.health.port and not undo and port_is_open(keys.health.port, 1):
        raise StepError(f"Another program listens on port {keys.health.port} already.", retryable=True)
    arguments = _filled((keys.teardown if undo else keys.command) or [], settings)
    program = Program(arguments, fixed["folder"], dict(variables(settings)) | keys.env, step)
    if keys.keep_running and not undo:
        program.keep_running(_check(keys, program, settings), seconds(keys.stop_within))
        return None
    # Files in place of pipes: it never acts on half an input, and cannot block on an output that nobody reads.
    given, taken = step.scratch / f".stdin.{keys.stdin}", step.scratch / f".stdout.{keys.stdout}"
    if keys.stdin:
        with given.open("wb") as file:
            formats.write(rows[0], file, given.name, formats.WriteSettings(), lambda: step.scratch)
    with ExitStack() as files:
        stdin = files.enter_context(given.open("rb")) if keys.stdin else None
        program.run(stdin, files.enter_context(taken.open("wb")) if keys.stdout else None)
    if not keys.stdout:
        return None
    if not taken.stat().st_size:
        return iter([pl.DataFrame()])
    output = reach(
        {"path": str(taken), "resource": None, "format": keys.stdout, "delimiter": _DELIMITERS.get(keys.stdout)}
        | AS_WRITTEN
    )
    assert isinstance(output, LocalFiles)
    output.name = f"the output of '{step.id}'"
    return output.read(step)


def _filled(arguments: list[str], settings: dict[str, Any]) -> list[str]:
    """An argument whose setting has no value is left out."""
    filled = []
    for argument in arguments:
        if not (match := SETTING_IN_ARGUMENT.fullmatch(argument)):
            filled.append(argument)
        elif (value := settings.get(match["name"])) is not None:
            if not match["option"] and isinstance(value, str) and value.startswith("-"):
                raise StepError(f"`{match['name']}` starts with -, so the program would take it for an option.")
            filled.append(match["option"] + as_text(value))
        elif not match["option"] and filled[-1].startswith("-"):
            raise StepError(f"`{match['name']}` has no value, so {filled[-1]} would take the next argument for one.")
    return filled


def _check(keys: CommandKeys, program: Program, settings: dict[str, Any]) -> Check | None:
    if not (health := keys.health):
        return None
    passes = replace(program, arguments=_filled(health.command or [], settings)).succeeds
    probe = (
        partial(port_is_open, health.port)
        if health.port
        else partial(url_answers, health.url)
        if health.url
        else passes
    )
    return Check(probe, seconds(health.every), seconds(health.start_within))
