"""What is kept under which key."""

from towpath.spool.base import Spool


def work_key(lineage: str, *names: str) -> str:
    """What is under way. It goes when the run completes, and stays for a retry when it fails."""
    return "/".join(("runs", lineage, "work", *names))


def staged_key(lineage: str, *names: str) -> str:
    """Notes of the folders outside the spool in which runs have staged files."""
    return work_key(lineage, "staged", *names)


def outbox_key(lineage: str, run: str, *names: str) -> str:
    """What a run has staged for other systems."""
    return work_key(lineage, "outbox", run, *names)


def successor_key(lineage: str) -> str:
    """Exists if a real-time stage ends because another version has taken over."""
    return work_key(lineage, "stop", "successor")


def live_reject_key(run: str, number: str, step: str, rows: int) -> str:
    """A real-time stage has no outcome to list its rejects, so their names say what they are."""
    return f"rejects/{run}/live.{number}.{step.encode().hex()}.{rows}.jsonl"


def live_rejects(spool: Spool, run: str) -> list[tuple[str, str, int]]:
    """The step, key and number of rows of each."""
    found = []
    for name in spool.names(f"rejects/{run}"):
        match name.split("."):
            case ["live", _, step, rows, "jsonl"]:
                found.append((bytes.fromhex(step).decode(), f"rejects/{run}/{name}", int(rows)))
    return found


def result_key(lineage: str, *names: str) -> str:
    return "/".join(("runs", lineage, "results", *names))


def state_key(workflow: str, *names: str) -> str:
    """What steps remember from batch to batch. It never expires."""
    return "/".join(("state", workflow, *names))


def is_state(key: str) -> bool:
    """Such a key is never given other bytes."""
    return key.startswith("state/")


def typed_key(rejects: str) -> str:
    """Beside a file of rejected rows: the same rows with their types."""
    return rejects.removesuffix(".jsonl") + ".typed"
