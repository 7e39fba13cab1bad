"""One streaming pass through the fused steps of a stage.

Every source, sink and whole-table step has a thread. Row-wise steps have none: each batch goes down through all of
them in one task of a shared pool, and the results are handed on in order. Reading, transforming and writing overlap.
"""

import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial

import polars as pl

from towpath.errors import StepError
from towpath.runner.channel import Aborted, Channel, Overflow
from towpath.runner.context import RunningStep, StageContext
from towpath.runner.invocation import Invocation, Ports
from towpath.runner.rejects import Rejected
from towpath.sdk import ORIGIN, Rows
from towpath.sdk.step import BYTES

_TRANSFORM_THREADS = min(os.cpu_count() or 2, 8)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_TRANSFORM_THREADS)


class StepFailed(Exception):
    """Its cause is what went wrong."""

    def __init__(self, step: RunningStep) -> None:
        self.step = step


@contextmanager
def blaming(step: RunningStep) -> Iterator[None]:
    try:
        yield
    except (StepFailed, Aborted):
        raise
    except BaseException as error:
        raise StepFailed(step) from error


@dataclass
class _Passage:
    """What one batch did in one step."""

    step: RunningStep
    rows_in: int | None
    ports: Ports
    seconds: float = 0.0
    rejects: list[Rejected] = field(default_factory=list)


def _port(step: RunningStep, name: str) -> str:
    return f"{step.id}.{name}" if name else step.id


def _height(batch: pl.DataFrame) -> int | None:
    """Bytes count as the records that they hold, which nobody knows before `decode`."""
    height: int | None = batch["records"][0] if BYTES in batch.columns else batch.height
    return height


class Flow:
    def __init__(self, context: StageContext) -> None:
        self._context = context
        self._rowwise: dict[str, list[tuple[RunningStep, Callable[[pl.DataFrame], Ports]]]] = defaultdict(list)
        self._channels: dict[str, list[Channel]] = defaultdict(list)
        self._schemas: dict[str, pl.Schema] = {}
        self._threads: list[Callable[[], None]] = []
        self._inputs: dict[RunningStep, list[Channel]] = {}
        self._records_in_bytes: dict[str, int | None] = {}
        self._origin_of_source = self._shared_origins()
        self.failure: BaseException | None = None

    def _shared_origins(self) -> dict[str, int]:
        """Each table of an earlier stage numbers its sources anew. To be put back in order, they need one numbering."""
        job, origins = self._context.job, self._context.origins
        if len(job.tables) < 2 or not any(
            not step.code and step.settings.get("order") == "source" for step in job.steps
        ):
            return {}
        sources = dict.fromkeys(source for parts in job.tables.values() for part in parts for source in part.sources)
        return {name: origins.register((name, unit)) for name, unit in sources}

    def _renumbered(self, batch: pl.DataFrame) -> pl.DataFrame:
        if not self._origin_of_source:
            return batch
        source, position = self._context.origins.spelled_out(batch[ORIGIN])
        start = source.replace_strict(self._origin_of_source, return_dtype=pl.UInt64)
        return batch.with_columns((start + position).alias(ORIGIN))

    def add_step(self, call: Invocation, *, muted: bool = False) -> None:
        """A muted step hands on its rows without its function being called."""
        step, inputs = call.step, call.step.job.inputs
        if call.declared.passes_rows and inputs:
            self._rowwise[inputs[0]].append((step, lambda batch: {"": batch}))
        if call.declared.rowwise and step.job.outputs and not call.declared.passes_rows:
            self._rowwise[inputs[0]].append((step, call.on_batch))
        elif not muted:
            self._inputs[step] = [self._listen(port, overflows=len(inputs) > 1) for port in inputs]
            self._threads.append(partial(self._run_step, call))

    def add_source(self, port: str, batches: Rows, taker: RunningStep) -> None:
        def feed() -> None:
            with blaming(taker):
                self._pump(({port: self._renumbered(batch)} for batch in batches), None)
            self._end(port)

        self._threads.append(feed)

    def add_sink(self, port: str, consume: Callable[[Rows], None], giver: RunningStep) -> None:
        channel, job = self._listen(port, overflows=False), self._context.job
        is_shown = bool(job.show and job.show[0] == port and port not in job.exports)

        def drain() -> None:
            with blaming(giver):
                consume(_readable(iter(channel)) if is_shown else iter(channel))

        self._threads.append(drain)

    def run(self) -> None:
        # The first runs in this thread, which is all that a lone step needs and what some libraries insist on.
        others = [threading.Thread(target=self._guarded, args=[work]) for work in self._threads[1:]]
        for thread in others:
            thread.start()
        if self._threads:
            self._guarded(self._threads[0])
        for thread in others:
            thread.join()
        self._threads.clear()  # They refer back to this, which would keep the stage's memory until a collection.
        for step, channels in self._inputs.items():
            result, inputs = step.result, zip(step.job.inputs, channels, strict=True)
            counts = [self._records_in_bytes.get(port, channel.rows) for port, channel in inputs]
            if None in counts:
                result.filtered = sum(result.ports.get(name, 0) for name in step.job.discarded)
                result.rows_in = (result.rows_out or 0) + result.filtered + result.rejected
            else:
                result.rows_in = sum(filter(None, counts)) if counts else None

    def _listen(self, port: str, *, overflows: bool) -> Channel:
        folder = cache(partial(self._context.scratch, port, str(len(self._channels[port])), "overflow"))
        self._channels[port].append(Channel(Overflow(folder) if overflows and self._forks() else None))
        return self._channels[port][-1]

    def _forks(self) -> bool:
        """Whether any rows go two ways, and so might meet again."""
        givers = [port.partition(".")[0] for step in self._context.job.steps for port in step.inputs]
        return len(givers) > len(set(givers))

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Aborted:
            pass
        except BaseException as error:
            self.failure = self.failure or error
            for channels in self._channels.values():
                for channel in channels:
                    channel.abort()

    def _run_step(self, call: Invocation) -> None:
        step, channels = call.step, self._inputs[call.step]
        with blaming(step):
            if call.declared.rowwise:
                produced = (ports for batch in channels[0] for ports in call.on_streams([iter([batch])]))
                self._pump(_timed(produced, step), step)
            else:
                self._pump(_timed(call.on_streams([iter(channel) for channel in channels]), step), step)
        for channel in channels:
            channel.abandon()
            step.result.seconds -= channel.waited
        step.result.status = "completed"
        if not call.declared.passes_rows:
            for name in step.job.outputs:
                self._end(_port(step, name))

    def _pump(self, produced: Iterator[Ports], step: RunningStep | None) -> None:
        sample = self._context.job.sample
        pending: deque[Future[list[_Passage]]] = deque()
        try:
            for ports in self._sampled(produced, sample, step) if step and sample else produced:
                if self.failure:
                    raise Aborted
                if step:
                    self._hand_on([_Passage(step, None, ports)])
                    step.progress(None)
                else:
                    self._deliver(*next(iter(ports.items())))
                full = {_port(step, name): batch for name, batch in ports.items()} if step else ports
                if any(port in self._rowwise for port in full):
                    pending.append(_pool().submit(self._descend, full))
                while pending and (len(pending) > _TRANSFORM_THREADS or pending[0].done()):
                    self._hand_on(pending.popleft().result())
            while pending:
                self._hand_on(pending.popleft().result())
        finally:
            for future in pending:
                future.exception()

    def _sampled(self, produced: Iterator[Ports], limit: int, step: RunningStep) -> Iterator[Ports]:
        """The first rows of a source. Where that gives bytes, it is the step that decodes them that stops."""
        given: set[str] = set()
        takers = [taker for taker in self._inputs if step.id in taker.job.inputs]
        for ports in produced:
            decodes = any(self._records_in_bytes.get(port, 0) is None for port in step.job.inputs)
            if not (decodes or (not step.job.inputs and step.job.outputs == [""])):
                yield ports
                continue
            ((name, batch),) = ports.items()
            if BYTES in batch.columns:
                is_wanted = step.id in self._context.job.exports or not takers
                if not is_wanted and all(taker.result.status == "completed" for taker in takers):
                    return
                yield ports
                continue
            yield {name: batch.head(max(limit, 0))}
            given.add(name)
            if (limit := limit - batch.height) < 0 and len(given) == len(step.job.outputs):
                step.report(sampled=True)
                return

    def _descend(self, ports: Ports) -> list[_Passage]:
        passages, waiting = [], deque(ports.items())
        while waiting:
            port, batch = waiting.popleft()
            for step, function in self._rowwise.get(port, ()):
                passage = _Passage(step, _height(batch), {})
                step.current.rejects, since = passage.rejects, time.perf_counter()
                with blaming(step):
                    passage.ports = function(batch.clone())
                passage.seconds = time.perf_counter() - since
                waiting += ((_port(step, name), rows) for name, rows in passage.ports.items())
                passages.append(passage)
        return passages

    def _hand_on(self, passages: list[_Passage]) -> None:
        for passage in passages:
            step, result = passage.step, passage.step.result
            with blaming(step):
                for rejects in passage.rejects:
                    step.store_rejects(rejects)
                given = sum(self._count(step, name, batch) for name, batch in passage.ports.items())
                if None not in map(_height, passage.ports.values()):
                    result.rows_out = (result.rows_out or 0) + given
                if passage.rows_in is not None:
                    result.rows_in = (result.rows_in or 0) + passage.rows_in
                    result.filtered += max(0, passage.rows_in - given - sum(map(len, passage.rejects)))
                    result.seconds += passage.seconds if step not in self._inputs else 0
                for name, batch in passage.ports.items():
                    self._deliver(_port(step, name), batch)

    def _count(self, step: RunningStep, name: str, batch: pl.DataFrame) -> int:
        if not name:
            return _height(batch) or 0
        step.result.ports[name] = step.result.ports.get(name, 0) + batch.height
        if batch.height and name in step.job.unconnected:
            raise StepError(
                f"No step takes the port '{name}', but {self._context.origins.describe(batch[ORIGIN][0])} goes there."
                f" Connect it with `from: {_port(step, name)}`, or list it in `discard`."
            )
        return 0 if name in step.job.discarded else batch.height

    def _deliver(self, port: str, batch: pl.DataFrame) -> None:
        if channels := self._channels.get(port):
            if self._schemas.setdefault(port, batch.schema) != batch.schema:
                raise StepError("Its batches differ in their columns or types. Give every batch the same.")
            if BYTES in batch.columns:
                before, height = self._records_in_bytes.get(port) or 0, _height(batch)
                self._records_in_bytes[port] = None if height is None else before + height
            for channel in channels:
                # Writing a frame locks it, and a second thread that then touches it holds the GIL for ever.
                channel.put(batch.clone())

    def _end(self, port: str) -> None:
        ports = [port]
        while ports:
            for channel in self._channels.get(port := ports.pop(), ()):
                channel.end()
            for step, _ in self._rowwise.get(port, ()):
                if step not in self._inputs:
                    step.result.status = "completed"
                ports += (_port(step, name) for name in step.job.outputs)


def _timed(produced: Iterator[Ports], step: RunningStep) -> Iterator[Ports]:
    since = time.perf_counter()
    for ports in produced:
        step.result.seconds += time.perf_counter() - since
        yield ports
        since = time.perf_counter()
    step.result.seconds += time.perf_counter() - since


def _readable(batches: Rows) -> Rows:
    from towpath.runner.byte_streams import as_lines

    return as_lines(batches)
