"""Turning an exception into a message that holds no cell value, and a log entry that may."""

import errno
import os
import re
import traceback
from dataclasses import dataclass

from towpath.errors import StepError, TowpathError
from towpath.jobs import Code, Log
from towpath.runner.own_code import show_source, texts_of


@dataclass
class Failure:
    message: str
    retryable: bool
    log: Log | None = None


def explain(error: BaseException, code: Code | None, *, with_text: bool = False) -> Failure:
    """`code` is the user's, if the step runs any. `with_text` says that no rows were near, so all may be quoted."""
    if isinstance(error, TowpathError):
        return Failure(str(error), isinstance(error, StepError) and error.retryable)
    if isinstance(error, MemoryError):
        return Failure("It ran out of memory. A row-wise function, or one that takes `Rows`, needs less.", False)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        where = f" while writing {error.filename}" if error.filename and not code else ""
        return Failure(f"The disk is full{where} ({os.strerror(error.errno)}). Free some space and retry.", True)
    if code:
        return _in_own_code(error, code, with_text)
    if isinstance(error, OSError) and error.errno:
        return Failure(f"{os.strerror(error.errno)}{f': {error.filename}' if error.filename else ''}.", True)
    # The exception's own text stays out: Polars and DuckDB quote cells in theirs.
    frames = "".join(traceback.format_tb(error.__traceback__))
    return Failure(
        f"Towpath met an unexpected {type(error).__name__}. Please report it, with the step's log.",
        True,
        Log(f"{frames}{type(error).__name__}", level="error"),
    )


def _in_own_code(error: BaseException, code: Code, with_text: bool) -> Failure:
    show_source(code)
    details = traceback.TracebackException.from_exception(error)
    texts = texts_of(code)
    own = [index for index, frame in enumerate(details.stack) if frame.filename in texts]
    file, line = (details.stack[own[-1]].filename, details.stack[own[-1]].lineno) if own else (code.path, None)
    if isinstance(error, SyntaxError) and error.filename in texts:
        file, line = error.filename, error.lineno
    del details.stack[: own[0] if own else 0]
    text = re.sub(r"towpath_own_\w+\.", "", error.msg if isinstance(error, SyntaxError) else str(error))
    # Text that stands in the source cannot have come from a cell.
    source = texts.get(file, "")
    harmless = with_text or text in source or (isinstance(error, ImportError) and (error.name or "?") in source)
    quoted = f": {text.rstrip('.')}" if text and harmless else ""
    if isinstance(error, ModuleNotFoundError) and quoted:
        quoted += ". Install it where Towpath runs" + ("" if code.package else ", or put it beside the file")
    place = code.package or os.path.basename(file) + (f", line {line}" if line else "")
    return Failure(
        f"{type(error).__name__} in {place}{quoted}." + ("" if with_text else " The step's log has the traceback."),
        True,
        Log("".join(details.format()).rstrip(), level="error", printed=True),
    )
