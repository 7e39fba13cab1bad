"""Finding records in the error store. The store knows their states, and a worker reads their files."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

import msgspec

from towpath import bitsets
from towpath.errors import Conflict, Forbidden, Invalid, NotFound, TowpathError
from towpath.jobs import Job, RejectChoice, ShowRejects, SiftRejects
from towpath.node.node import Node
from towpath.node.operation import Call, moment
from towpath.node.operations.runs import find_run
from towpath.store.rejects import RejectSet
from towpath.views.access import Role
from towpath.views.errors import ReasonCount, Reject, RejectAction, RejectEvent, RejectFilter

_MOST_REASONS = 50


@dataclass
class Found:
    set: RejectSet
    members: int
    corrections: list[tuple[bytes, str]]

    @property
    def choice(self) -> RejectChoice:
        return RejectChoice(self.set.key, bitsets.pack(self.members), self.corrections)

    @property
    def file_key(self) -> str:
        return self.corrections[-1][1] if self.corrections else self.set.key


async def ask_worker(node: Node, job: Job) -> Any:
    if (outcome := await node.executor.run(job)).error:
        raise TowpathError(outcome.error)
    return outcome.value


def require_rows(call: Call, found: list[Found]) -> None:
    call.actor.require(Role.DESIGNER, "Seeing or changing rejected rows")
    resources = {name for each in found for name in each.set.resources}
    call.node.library.require_allowed(sorted(resources), [call.actor.unless_admin])


class Search:
    def __init__(self, call: Call, which: RejectFilter) -> None:
        self._call, self._node, self._store, self._which = call, call.node, call.node.store.rejects, which
        self._claimed = self._store.claimed()
        self._may_see = cache(self._is_allowed)
        self.reasons: list[ReasonCount] = []

    def _is_allowed(self, resources: tuple[str, ...]) -> bool:
        try:
            self._node.library.require_allowed(resources, [self._call.actor.unless_admin])
        except Forbidden:
            return False
        return self._call.actor.has(Role.DESIGNER)

    async def find(self, state: str, *, count_reasons: bool = False) -> list[Found]:
        which = self._which
        locks = self._node.store.locks
        locks.require(locks.guards(f"workflow/{which.workflow}"))
        if which.text:
            self._call.actor.require(Role.DESIGNER, "Searching the cells")
        found = [
            Found(each, members, self._store.corrections(each.id))
            for each, wanted in self._sets(only_open=state in ("open", "replaying"))
            if (members := wanted & self._in_state(each, state))
            and (not which.text or self._may_see(tuple(each.resources)))
        ]
        if which.source or which.column or which.reason or which.text or count_reasons:
            await self._sift(found)
        return [each for each in found if each.members]

    def _sets(self, *, only_open: bool) -> list[tuple[RejectSet, int]]:
        which = self._which
        run = find_run(self._call, which.run).id if which.run else None
        filters = {"workflow": which.workflow, "step": which.step, "kind": which.kind, "run": run}
        if which.ids is None:
            return [(each, -1) for each in self._store.newest(only_open=only_open, **filters)]
        numbers = defaultdict(list)
        for set_id, number in (map(int, each.split("-")) for each in which.ids):
            numbers[set_id].append(number)
        fitting = (
            {each.id for each in self._store.newest(only_open=False, **filters)} if any(filters.values()) else None
        )
        sets = []
        for set_id, own in sorted(numbers.items(), reverse=True):
            each = self._store.get(set_id)
            if not each or (unknown := [number for number in own if not 0 < number <= each.count]):
                raise NotFound(f"There is no reject {set_id}-{(unknown if each else own)[0]}. It may have expired.")
            if fitting is None or set_id in fitting:
                sets.append((each, bitsets.of((number - 1 for number in own), each.count)))
        return sets

    def _reason_of(self, file: RejectSet) -> str:
        return self._node.store.runs.get(file.failed_in).error or ""

    def _in_state(self, each: RejectSet, state: str) -> int:
        claimed = self._claimed.get(each.id, 0)
        return {
            "open": each.unsettled & ~claimed,
            "replaying": each.unsettled & claimed,
            "replayed": each.replayed,
            "discarded": each.discarded,
            "all": bitsets.everything(each.count),
        }[state]

    async def _sift(self, found: list[Found]) -> None:
        which, reasons = self._which, Counter[tuple[str, str | None, str]]()
        for each in (each for each in found if each.set.kind == "file"):
            reason = self._reason_of(each.set)
            fits = which.source.casefold() in file_name(each.set).casefold() and not (which.column or which.text)
            each.members = int(fits and which.reason.casefold() in reason.casefold())
            reasons[each.set.step, None, reason] += each.members
        if records := [each for each in found if each.set.kind == "record"]:
            job = SiftRejects([each.choice for each in records], which.source, which.column, which.reason, which.text)
            result = tuple[list[bytes], list[tuple[str, str | None, str, int]]]
            matches, counted = msgspec.convert(await ask_worker(self._node, job), result)
            for each, members in zip(records, matches, strict=True):
                each.members = bitsets.unpack(members)
            reasons.update({(step, column, reason): count for step, column, reason, count in counted})
        self.reasons = [
            ReasonCount(step=step, column=column, reason=reason, count=count)
            for (step, column, reason), count in (+reasons).most_common(_MOST_REASONS)
        ]

    async def page(self, found: list[Found], offset: int, limit: int, *, values: bool) -> list[Reject]:
        shown = []
        for each in found:
            if limit and offset < each.members.bit_count():
                indexes = list(islice(bitsets.indexes(each.members), offset, offset + limit))
                shown.append(Found(each.set, bitsets.of(indexes, each.set.count), each.corrections))
                limit -= len(indexes)
            offset = max(offset - each.members.bit_count(), 0)
        lines = iter(await self._read([each for each in shown if each.set.kind == "record"]))
        rejects = []
        for each in shown:
            own = next(lines) if each.set.kind == "record" else [{"source": file_name(each.set)}]
            rejects += self._views(each, own, values and self._may_see(tuple(each.set.resources)))
        return rejects

    async def _read(self, found: list[Found]) -> list[list[dict[str, Any]]]:
        if not found:
            return []
        spool = self._node.spool
        folder = f"uploads/{os.urandom(16).hex()}-errors"  # Should the node be killed, it expires there.
        try:
            await ask_worker(self._node, ShowRejects([each.choice for each in found], key := f"{folder}/page.json"))
            return msgspec.json.decode(await spool.ask(spool.get, key), type=list[list[dict[str, Any]]])
        finally:
            spool.eventually(spool.remove, folder)

    def _views(self, found: Found, lines: list[dict[str, Any]], with_values: bool) -> list[Reject]:
        own = found.set
        states: dict[Any, int] = {s: self._in_state(own, s) for s in ("open", "replaying", "replayed", "discarded")}
        touched = ((each, bitsets.unpack(each.members) & found.members) for each in self._store.history(own.id))
        history = [(each, members) for each, members in touched if members]
        return [
            Reject(
                id=f"{own.id}-{index + 1}",
                kind=own.kind,
                state=next(state for state, members in states.items() if members & 1 << index),
                workflow=own.workflow,
                step=own.step,
                run=own.run_id,
                rejected_at=moment(own.at),
                source=line["source"],
                position=line.get("position") or None,
                column=line.get("column"),
                reason=line.get("reason") or self._reason_of(own),
                row=line.get("row") if with_values else None,
                original=line.get("original") if with_values else None,
                history=[
                    RejectEvent(
                        action="replay" if each.action == "claim" else each.action,
                        by=each.actor,
                        at=moment(each.at),
                        run=each.run_id,
                    )
                    for each, members in history
                    if members & 1 << index
                ],
            )
            for index, line in zip(bitsets.indexes(found.members), lines, strict=True)
        ]


def file_name(file: RejectSet) -> str:
    return file.key.rpartition("/")[2]


async def find_open(call: Call, asked: RejectAction) -> list[Found]:
    which = asked.which
    if not (which.ids or which.workflow or which.run):
        raise Invalid("Say which: give their ids, a workflow or a run.")
    found = await Search(call, which).find("open")
    count = count_of(found)
    if which.ids and count < (named := len(set(which.ids))):
        lacking = "It is not" if named == 1 else f"{named - count:,} of these {named:,} are not"
        raise Conflict(f"{lacking} open, or not a match. Each is replayed or discarded only once.")
    if not count:
        raise Conflict("No open reject matches.")
    if asked.expect not in (None, count):
        raise Conflict(f"{count:,} open rejects match now, not {asked.expect:,}. Look at them again.")
    return found


def require_unchanged(node: Node, found: list[Found]) -> None:
    """Call it in the transaction that acts on them."""
    store = node.store.rejects
    claimed = store.claimed()
    for each in found:
        now = store.get(each.set.id)
        still_open = now.unsettled & ~claimed.get(now.id, 0) if now else 0
        if each.members & ~still_open or store.corrections(each.set.id) != each.corrections:
            raise Conflict("Someone else has just replayed, corrected or discarded some of these. Look at them again.")


def count_of(found: list[Found]) -> int:
    return sum(each.members.bit_count() for each in found)
