"""A step's state: immutable files in the spool, and a manifest that the engine commits with the batch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec

from towpath.errors import StepError
from towpath.jobs import State
from towpath.spool import state_key, work_key

if TYPE_CHECKING:
    from towpath.runner.context import RunningStep

MAX_VALUE_BYTES = 256 * 2**10


class StepMemory:
    def __init__(self, step: "RunningStep") -> None:
        if step.job.state is None:
            raise StepError("It uses `step.state` without saying so. Declare it with `@service(keeps_state=True)`.")
        self._step, self._job, self._spool = step, step.context.job, step.context.workplace.spool
        self.value = step.job.state.value
        self._keys = {name: state_key(self._job.queue, step.id, name) for name in step.job.state.files}

    def path(self, name: str) -> Path:
        if not (path := self._spool.fetch(self._key(name))).exists():
            what = f"The spool lacks {self._keys[name]}, a file of its state."
            raise StepError(f"{what} Restore a backup, or give the step a new `id` to start afresh.", retryable=True)
        return path

    def _key(self, name: str) -> str:
        if name not in self._keys:
            raise StepError("It asked for a file of its state that it has not saved.")
        return self._keys[name]

    @contextmanager
    def create(self) -> Iterator[tuple[str, BinaryIO]]:
        name = self._step.context.name(self._step.id, "state", str(len(self._keys)))
        folder = work_key(self._job.lineage) if self._job.dry_run else state_key(self._job.queue, self._step.id)
        self._keys[name] = f"{folder}/{name}"
        with self._spool.create(self._keys[name]) as file:
            yield name, file

    def save(self, value: Any, files: Sequence[str] = ()) -> None:
        if len(encoded := msgspec.json.encode(value)) > MAX_VALUE_BYTES:
            raise StepError(f"A state's value may take {MAX_VALUE_BYTES >> 10} kB. Keep the rest in files.")
        for name in files:
            self._key(name)
        self._step.context.outcome.states[self._step.id] = State(msgspec.json.decode(encoded), list(files))
