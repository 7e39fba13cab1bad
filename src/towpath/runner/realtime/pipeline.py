"""A micro-batch through the steps. Nothing is written here: each request is left with its answer and its writes."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import compress

import polars as pl

from towpath.data.casting import TypeName, cast_columns
from towpath.data.columns import visible
from towpath.data.formats.json import alike
from towpath.data.interfaces.base.json_records import documents
from towpath.errors import StepError
from towpath.runner.flow import StepFailed, blaming
from towpath.runner.invocation import Invocation
from towpath.runner.realtime.lane import MOST_THREADS
from towpath.runner.realtime.request import MALFORMED, OK, UNPROCESSABLE, Request, Write
from towpath.runner.realtime.sinks import RejectSink, Sink, sink_of
from towpath.runner.realtime.step import BadRows, Call, LiveStep, sentence
from towpath.runner.realtime.tally import Tally, is_outage
from towpath.runner.tables import read_table
from towpath.sdk import ORIGIN

Given = list[tuple[str, pl.DataFrame]]
"""Rows by the name of their port."""


class _Inseparable(Exception):
    """There is no telling which row of a function's result belongs to which request."""


@dataclass
class _Passage:
    """What a micro-batch has left so far. It takes effect only once all of it has got through."""

    only: Request | None
    answers: list[tuple[list[int], list[str]]] = field(default_factory=list)
    writes: list[tuple[Sink, pl.DataFrame]] = field(default_factory=list)
    calls: list[tuple[LiveStep, Call, int, int, float]] = field(default_factory=list)


@dataclass
class _Node:
    step: LiveStep
    work: Callable[[pl.DataFrame, _Passage], Given]
    sink: Sink | None = None


class Pipeline:
    def __init__(self, calls: list[Invocation], tally: Tally, types: dict[str, TypeName] | None) -> None:
        """The source comes first, and each other step after those whose rows it takes."""
        self._tally, self._one_by_one = tally, False
        self.source, self.answers = _step_of(calls[0]), calls[0].step.job.function.endswith(":listen")
        self.threads = 0
        """How many it has use for. With none, it is quick enough for the event loop."""
        self._nodes = [_Node(self.source, partial(_typed, self.source, types)), *map(self._node, calls[1:])]
        self.reject_sinks = {each.step.id: RejectSink(each.step) for each in self._nodes if each.step.job.reject}
        self.sinks = [each.sink for each in self._nodes if each.sink]

    def _node(self, call: Invocation) -> _Node:
        step = _step_of(call)
        builtin = "" if step.job.code else step.job.function.rpartition(":")[2]
        if builtin == "output" and self.answers:
            return _Node(step, partial(_answer, step, step.job.settings.get("types")))
        if call.declared.passes_rows or not step.job.outputs:
            with blaming(step):
                return _Node(step, lambda rows, passage: [("", rows)], sink_of(call, step))
        if builtin == "union":
            return _Node(step, lambda rows, passage: [("", rows)])
        if builtin == "join":
            self.threads = self.threads or 1
            context = step.context
            with blaming(step):
                parts = context.job.tables[step.inputs[1]]
                table = pl.concat(read_table(parts, context.workplace.spool, context.origins), rechunk=True)
            return _Node(step, partial(_joined, call, table))
        if step.job.code or not call.declared.rowwise:
            self.threads = MOST_THREADS
        if not call.declared.rowwise:
            return _Node(step, partial(_remote, call))
        return _Node(step, partial(_own, call) if step.job.code else lambda rows, _: list(call.on_batch(rows).items()))

    def take(self, requests: list[Request]) -> None:
        """For requests whose bodies are JSON objects."""
        by_origin = {request.origin: request for request in requests}

        def refuse(index: int, reason: str) -> None:
            self.refuse(requests[index], MALFORMED, reason)

        for rows in alike.batches([request.body for request in requests], list(by_origin), refuse):
            whole = rows.height == len(requests)
            self.take_rows(requests if whole else [by_origin[origin] for origin in rows[ORIGIN]], rows)

    def refuse(self, request: Request, status: int, reason: str) -> None:
        """Give up on it as it came. With `on_error: reject` on the source, it goes to the error store."""
        request.fail(status, sentence(reason))
        if not self.source.job.reject:
            self._tally.erred(self.source.id)
            return
        with self.source.calling() as call:
            self.source.reject_record(request.origin, request.body.decode(errors="replace"), reason)
        request.is_rejected, request.writes = True, (Write(self.reject_sinks[self.source.id], call.rejects[0][0], 1),)
        self._tally.passed(self.source.id, 0, 0, 1, 0.0)

    def take_rows(self, requests: list[Request], rows: pl.DataFrame) -> None:
        """One row for each request. A batch that fails is split until the requests at fault stand alone."""
        waiting = [(requests, rows)]
        while waiting:
            requests, rows = waiting.pop()
            if len(requests) > 1 and self._one_by_one:
                waiting += reversed([([each], rows.slice(index, 1)) for index, each in enumerate(requests)])
                continue
            if not requests or all(each.reply for each in requests):
                continue
            passage = _Passage(requests[0] if len(requests) == 1 else None)
            try:
                self._pass(rows, passage)
                self._conclude(requests, passage)
            except StepFailed as failed:
                if is_outage(failed) and not self.answers:  # Messages go on only in order, so none of these can.
                    self._tally.fail(requests, failed, names_places=True)
                elif parts := self._split(requests, rows, failed):
                    waiting += parts
                else:
                    job = failed.step.job
                    self._tally.fail(requests, failed, names_places="fixed" in job.settings and not job.code)
                    for step, _, rows_in, rows_out, seconds in passage.calls:
                        self._tally.passed(step.id, rows_in, rows_out, 0, seconds)
                    self._tally.passed(job.id, len(requests), 0, 0, 0.0)

    def _split(
        self, requests: list[Request], rows: pl.DataFrame, failed: StepFailed
    ) -> list[tuple[list[Request], pl.DataFrame]]:
        """What to try next, the last first. Nothing if they are all at fault."""
        cause, job = failed.__cause__, failed.step.job
        if isinstance(cause, _Inseparable):
            if not self._one_by_one:
                failed.step.log(
                    "Its rows cannot be matched to their requests, so from now on each request goes alone. For more"
                    " speed, keep the rows in order and a column that tells them apart, or declare it `raw`."
                )
            self._one_by_one = True
            return [(requests, rows)]
        named = set(cause.origins) if isinstance(cause, BadRows) and not job.code else set()
        is_guilty = [len(requests) == 1 or each.origin in named for each in requests]
        if all(is_guilty):
            return []
        if any(is_guilty):
            masks = (is_guilty, [not each for each in is_guilty])
            return [(list(compress(requests, mask)), rows.filter(pl.Series(mask))) for mask in masks]
        half = len(requests) // 2
        return [(requests[half:], rows.slice(half)), (requests[:half], rows.head(half))]

    def _pass(self, requests: pl.DataFrame, passage: _Passage) -> None:
        ports: dict[str, list[pl.DataFrame]] = defaultdict(list)
        for node in self._nodes:
            step, job = node.step, node.step.job
            for rows in [each for port in job.inputs for each in ports[port]] if job.inputs else [requests]:
                since, given = time.perf_counter(), 0
                with step.calling() as call:
                    for name, result in node.work(rows, passage):
                        if not result.height or name in job.discarded:
                            continue
                        if name in job.unconnected:
                            raise BadRows(
                                result[ORIGIN].to_list(), f"It goes to the port '{name}', which no step takes."
                            )
                        ports[f"{step.id}.{name}" if name else step.id].append(result)
                        given += result.height
                if node.sink:
                    passage.writes.append((node.sink, rows))
                else:
                    passage.calls.append((step, call, rows.height, given, time.perf_counter() - since))

    def _conclude(self, requests: list[Request], passage: _Passage) -> None:
        by_origin = {request.origin: request for request in requests}
        _give_answers(by_origin, passage)
        for sink, rows in passage.writes:
            _leave(by_origin, sink, rows)
        for step, call, rows_in, rows_out, seconds in passage.calls:
            self._tally.passed(step.id, rows_in, rows_out, call.rejected, seconds)
            for rows, reason in call.rejects:
                mark_rejected(_leave(by_origin, self.reject_sinks[step.id], rows), step, reason)


def mark_rejected(requests: list[Request], step: LiveStep, reason: str) -> None:
    for request in requests:
        request.status, request.is_rejected = UNPROCESSABLE, True
        request.answer = f"Step '{step.id}' rejected it, and it is kept in the error store. {reason}"


def _step_of(call: Invocation) -> LiveStep:
    assert isinstance(call.step, LiveStep)
    return call.step


def _give_answers(by_origin: dict[int, Request], passage: _Passage) -> None:
    several: dict[Request, list[str]] = {}
    for origins, texts in passage.answers:
        for origin, text in zip(origins, texts, strict=True):
            request = by_origin[origin]
            if request.answer:
                several.setdefault(request, [request.answer]).append(text)
            request.status, request.answer = OK, text
    for request, texts in several.items():
        request.answer = f"[{','.join(texts)}]"


def _leave(by_origin: dict[int, Request], sink: Sink, rows: pl.DataFrame) -> list[Request]:
    requests = [by_origin[origin] for origin in set(rows[ORIGIN].to_list())]
    write = Write(sink, rows, len(requests))
    for request in requests:
        request.writes += (write,)
    return requests


def _typed(step: LiveStep, types: dict[str, TypeName] | None, rows: pl.DataFrame, passage: _Passage) -> Given:
    return [("", cast_columns(rows, types, step) if types else rows)]


def _answer(step: LiveStep, types: dict[str, TypeName] | None, rows: pl.DataFrame, passage: _Passage) -> Given:
    typed = cast_columns(rows, types, step) if types else rows
    passage.answers.append((typed[ORIGIN].to_list(), documents(typed).to_list()))
    return [("", rows)]


def _joined(call: Invocation, table: pl.DataFrame, rows: pl.DataFrame, passage: _Passage) -> Given:
    return [("", ports[""]) for ports in call.on_streams([iter([rows]), iter([table.clone()])])]


def _remote(call: Invocation, rows: pl.DataFrame, passage: _Passage) -> Given:
    """Its answer is read as one table, in which each row has got the keys and types of all."""

    def refuse(index: int, reason: str) -> None:
        raise StepError(f"A row of the service's answer cannot be used: {reason}.")

    results = [ports[""] for ports in call.on_streams([iter([rows])])]
    texts = [text.encode() for result in results for text in documents(result)]
    return [("", each) for each in alike.batches(texts, [n for result in results for n in result[ORIGIN]], refuse)]


def _own(call: Invocation, rows: pl.DataFrame, passage: _Passage) -> Given:
    """A user's function may drop, repeat or reorder rows. No caller may get another's by that."""
    ports = call.on_batch(rows.clone())
    rejects = _step_of(call).current_call.rejects
    if passage.only:
        own = pl.lit(passage.only.origin, pl.UInt64).alias(ORIGIN)
        rejects[:] = [(rejected.with_columns(own), reason) for rejected, reason in rejects]
        return [(name, result.with_columns(own)) for name, result in ports.items()]
    known = set(rows[ORIGIN].to_list())
    if not all(known.issuperset(each[ORIGIN].to_list()) for each in (*ports.values(), *(r for r, _ in rejects))):
        raise _Inseparable
    if rejects and not call.declared.raw:
        raise StepError("Splitting the batch shows whose rows it has rejected.")
    if not (call.declared.raw or all(_is_in_step(rows, result) for result in ports.values())):
        raise _Inseparable
    return list(ports.items())


def _is_in_step(given: pl.DataFrame, result: pl.DataFrame) -> bool:
    """Whether the columns that came back unchanged tell apart all rows that differ."""
    if result.height != given.height:
        return not result.height
    names = visible(given.columns)
    same = [name for name in names if name in result.columns and _equal(given[name], result[name])]
    return len(same) == len(names) or (bool(same) and _distinct(given, same) == _distinct(given, names))


def _equal(before: pl.Series, after: pl.Series) -> bool:
    return before.dtype == after.dtype and before.equals(after)


def _distinct(rows: pl.DataFrame, names: list[str]) -> int:
    return pl.DataFrame([rows[name] for name in names]).hash_rows().n_unique()
