"""An upload or a webhook's body may reach a step as a path in its settings. From a bucket, that takes a copy."""

import re

import msgspec

from towpath.jobs import RunStage, StepJob
from towpath.spool import Spool, work_key


def fetch_named_files(job: RunStage, spool: Spool) -> None:
    """Point the steps at this machine's copies. Only the run's own files can be named."""
    if not spool.place.is_s3:
        return
    work, steps = work_key(job.lineage), msgspec.json.encode(job.steps)
    named = _in_json(spool.folder / work)
    # Each such file has a folder to itself, so there is no need to tell where in a text its name ends.
    if folders := set(re.findall(re.escape(named) + rb"/(\w+)/", steps)):
        for each in (each for folder in folders for each in spool.entries(f"{work}/{folder.decode()}")):
            spool.fetch(each.key)
        job.steps = msgspec.json.decode(steps.replace(named, _in_json(spool.path(work))), type=list[StepJob])


def for_any_machine(json: bytes, spool: Spool) -> bytes:
    """The way back, for what a step leaves to later ones."""
    return json.replace(_in_json(spool.path("")), _in_json(spool.folder)) if spool.place.is_s3 else json


def _in_json(path: object) -> bytes:
    return msgspec.json.encode(str(path))[1:-1]
