"""Which worker a stage goes to."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePath

from towpath.definitions.placement import ANY_WORKER, FEWEST_WORKFLOWS, LABEL
from towpath.errors import StepError, suggest
from towpath.executors.cluster.member import Member
from towpath.jobs import Placement, RunStage


@dataclass(frozen=True)
class Absent:
    """No worker can take it now."""

    reason: str


def candidates(wish: Placement, members: Collection[Member], drained: Collection[str]) -> list[Member] | Absent | None:
    """The workers that may take it. None leaves it to the server, which only the default placement does."""
    for path, step in wish.embedded.items():
        if wish.is_default:
            return None
        raise StepError(f"'{step}' opens the database {path}, which only the server can. Give it `worker: local`.")
    drained = () if wish.undoes else drained
    meant = [member for member in members if _is_meant(member, wish.worker)]
    usable = [member for member in meant if not unusable_because(member, drained)]
    if fitting := [member for member in usable if not _unshared(member, wish)]:
        return fitting
    if wish.is_default and wish.files:
        return None
    if usable and all(member in usable or _unshared(member, wish) for member in meant):
        name, path = usable[0].name, _unshared(usable[0], wish)
        raise StepError(
            f"'{wish.files[path]}' needs {path} on the server's machine, which the worker '{name}' does not share."
            " Give the step `worker: local`, or start the worker with that folder in --shared.",
            retryable=True,
        )
    return Absent(_absence(wish.worker, [each for each in meant if each not in usable], members, drained))


def best(job: RunStage, wish: Placement, members: list[Member]) -> Member | None:
    """None if it has to wait for a slot."""
    # A new version takes the port over from the one before, and a run that was given a worker keeps it.
    holding = [each for each in members if job.live and job.live.workflow in each.ports.values()]
    members = [each for each in members if each.avoided_until < time.monotonic()] or members
    keeping = [each for each in members if each.name == wish.previous]
    free = [each for each in holding or keeping or members if len(each.tasks) < each.slots or holding]
    if wish.worker == FEWEST_WORKFLOWS:
        return min(free, key=lambda each: (job.run not in each.runs, len(each.runs), each.load), default=None)
    return min(free, key=lambda each: each.load, default=None)


def unusable_because(member: Member, drained: Collection[str]) -> str:
    if member.problem or not member.pulse:
        return member.problem or "It is joining."
    return "It is stopping." if member.pulse.is_leaving else "It is drained." if member.name in drained else ""


def _is_meant(member: Member, worker: str) -> bool:
    if worker.startswith(LABEL):
        return worker.removeprefix(LABEL) in member.labels
    return worker in (*ANY_WORKER, member.name)


def _unshared(member: Member, wish: Placement) -> str:
    shared = member.pulse.shared if member.pulse else []
    return next((path for path in wish.files if not any(map(PurePath(path).is_relative_to, shared))), "")


def _absence(worker: str, unusable: list[Member], members: Collection[Member], drained: Collection[str]) -> str:
    if unusable:
        return f"The worker '{unusable[0].name}' takes no work. {unusable_because(unusable[0], drained)}"
    if worker in ANY_WORKER:
        return "No worker is connected."
    if (label := worker.removeprefix(LABEL)) != worker:
        hint = suggest(label, {each for member in members for each in member.labels}, noun="labels")
        return f"No connected worker has the label '{label}'.{hint}"
    return f"The worker '{worker}' is not connected.{suggest(worker, {m.name for m in members}, noun='workers')}"
