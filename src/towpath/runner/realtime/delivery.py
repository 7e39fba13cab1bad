"""Getting a micro-batch's rows into the sinks. All are staged before any is published."""

import time
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import groupby

import polars as pl

from towpath.runner.flow import StepFailed, blaming
from towpath.runner.realtime.pipeline import Pipeline, mark_rejected
from towpath.runner.realtime.request import Request
from towpath.runner.realtime.sinks import Sink
from towpath.runner.realtime.tally import Tally, is_outage
from towpath.sdk import ORIGIN


class Delivery:
    def __init__(self, pipeline: Pipeline, tally: Tally, *, in_order: bool) -> None:
        """`in_order` keeps the requests' order in every sink, and stops at the first that fails."""
        self._tally, self._in_order, self._reject_sinks = tally, in_order, pipeline.reject_sinks
        self._sinks: list[Sink] = [*pipeline.sinks, *pipeline.reject_sinks.values()]

    def deliver(self, requests: list[Request]) -> None:
        """Afterwards each request's rows are durable, or it has failed."""
        waiting = list(self._alike(requests))[::-1]
        while waiting:
            if not (part := [each for each in waiting.pop() if not each.reply]):
                continue
            try:
                self._write(part)
            except StepFailed as failed:
                if len(part) > 1 and not is_outage(failed):
                    waiting += [part[len(part) // 2 :], part[: len(part) // 2]]
                    continue
                self._tally.fail(part, failed, names_places=not failed.step.job.code)
                if self._in_order:
                    return

    def _alike(self, requests: list[Request]) -> Iterable[list[Request]]:
        """Requests that one transaction can take."""
        writes = {write for request in requests for write in request.writes if write.sink.has_columns}
        kinds = {write: (write.sink, *write.rows.schema.items()) for write in writes}
        if len(set(kinds.values())) == len({write.sink for write in writes}):
            return [requests]

        def kind(request: Request) -> tuple[object, ...]:
            return tuple(kinds[write] for write in request.writes if write in kinds)

        if self._in_order:
            return [list(run) for _, run in groupby(requests, kind)]
        groups: dict[tuple[object, ...], list[Request]] = {}
        for request in requests:
            groups.setdefault(kind(request), []).append(request)
        return groups.values()

    def _write(self, requests: list[Request]) -> None:
        with ExitStack() as staging:
            staged = []
            for sink in self._sinks:
                if batches := _rows_for(sink, requests):
                    since, call = time.perf_counter(), staging.enter_context(sink.step.calling())
                    publish = staging.enter_context(sink.staged(batches))
                    staged.append((sink, call, sum(map(len, batches)), publish, time.perf_counter() - since))
            for sink, call, rows, publish, seconds in staged:
                since = time.perf_counter()
                with blaming(sink.step):
                    sink.step.resume(call)
                    publish()
                    for rejected, reason in call.rejects:
                        self._reject_sinks[sink.step.id].keep([rejected])
                        named = set(rejected[ORIGIN].to_list())
                        guilty = [each for each in requests if each.origin in named or len(requests) == 1]
                        mark_rejected(guilty, sink.step, reason)
                for request in requests:
                    request.writes = tuple(write for write in request.writes if write.sink is not sink)
                if sink not in self._reject_sinks.values():
                    seconds += time.perf_counter() - since
                    self._tally.passed(sink.step.id, rows, rows - call.rejected, call.rejected, seconds)


def _rows_for(sink: Sink, requests: list[Request]) -> list[pl.DataFrame]:
    shares = ((write, request.origin) for request in requests for write in request.writes if write.sink is sink)
    batches = []
    for write, run in groupby(shares, lambda share: share[0]):
        origins = pl.Series([origin for _, origin in run], dtype=pl.UInt64)
        whole = len(origins) == write.requests
        batches.append(write.rows.clone() if whole else write.rows.filter(write.rows[ORIGIN].is_in(origins.implode())))
    return batches
