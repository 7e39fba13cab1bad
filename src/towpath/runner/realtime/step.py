"""The `Step` of a service that is called for one micro-batch after another, from several threads."""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from towpath.errors import StepError
from towpath.jobs import StepJob
from towpath.runner.context import RunningStep, StageContext
from towpath.runner.flow import blaming
from towpath.runner.rejects import StepRejects
from towpath.sdk import ORIGIN

COLUMN, REASON, IS_RECORD = "__towpath_column", "__towpath_reason", "__towpath_is_record"
"""Beside rejected rows, until they are stored."""


class BadRows(StepError):
    def __init__(self, origins: list[int | None], reason: str) -> None:
        super().__init__(reason)
        self.origins = origins


@dataclass
class Call:
    rejects: list[tuple[pl.DataFrame, str]] = field(default_factory=list)
    """Each with what its callers are told."""
    scratch: Path | None = None
    key: str = ""

    @property
    def rejected(self) -> int:
        return sum(rows.height for rows, _ in self.rejects)


class LiveStep(RunningStep):
    def __init__(self, job: StepJob, stage: StageContext) -> None:
        super().__init__(job, stage)
        self._thread, self.rejects = threading.local(), _HeldRejects(self)

    @contextmanager
    def calling(self) -> Iterator[Call]:
        self.resume(call := Call())
        self.current.origins = None
        try:
            with blaming(self):
                yield call
        finally:
            if call.scratch:
                shutil.rmtree(call.scratch, ignore_errors=True)

    def resume(self, call: Call) -> None:
        self._thread.call = call

    @property
    def current_call(self) -> Call:
        call: Call = self._thread.call
        return call

    @property
    def idempotency_key(self) -> str:
        """Two requests may be alike, and a sink must not take the second for a repeat."""
        call = self.current_call
        call.key = call.key or f"{super().idempotency_key}/{os.urandom(12).hex()}"
        return call.key

    @property
    def scratch(self) -> Path:
        call = self.current_call
        call.scratch = call.scratch or Path(tempfile.mkdtemp(dir=self._scratches))
        return call.scratch

    @cached_property
    def _scratches(self) -> Path:
        return self.context.scratch(self.id)

    def log(self, message: str, *, level: str = "info") -> None:
        """What a built-in notes about a call is meant to come once in a run."""
        if self.job.code or level != "info":
            super().log(message, level=level)

    def progress(self, fraction: float | None) -> None:
        """It has no end to approach."""


class _HeldRejects(StepRejects):
    """They wait with their call, since its micro-batch may yet be split and tried again."""

    _step: LiveStep

    def add(self, origins: pl.Series, rows: pl.DataFrame, column: str | None, reason: str) -> None:
        if self._step.job.reject:
            rows = self._as_they_arrived(origins, rows)[1]
        self._hold(rows.with_columns(origins.alias(ORIGIN)), column, reason, is_record=False)

    def add_record(self, origin: int, text: str, reason: str, layout: dict[str, Any]) -> None:
        rows = pl.DataFrame({"text": [text], ORIGIN: pl.Series([origin], dtype=pl.UInt64)})
        self._hold(rows, None, reason, is_record=True)

    def _hold(self, rows: pl.DataFrame, column: str | None, reason: str, *, is_record: bool) -> None:
        told = sentence(f"column '{column}': {reason}" if column else reason)
        if not self._step.job.reject:
            raise BadRows(rows[ORIGIN].to_list(), told)
        about = {COLUMN: pl.lit(column, pl.String), REASON: pl.lit(reason), IS_RECORD: pl.lit(is_record)}
        self._step.current_call.rejects.append((rows.with_columns(**about), told))


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."
