"""A server whose home holds some of everything, in proportion to one number."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from served import Served, fresh_folder, serve

from towpath.views.access import Role
from towpath.views.definitions import Source
from towpath.views.runs import FilePlace

LOGIN = {"name": "watcher", "password": "a password for the benchmark"}
NOTHING = {"uses": "steps.py:nothing"}
CHATTER = """
from towpath.sdk import Step

def chatter(*, lines: int, step: Step) -> None:
    for number in range(lines):
        step.log(f"Batch {number} has been checked against the reference data.")
"""


@dataclass
class Furnished:
    server: Served
    folder: Path
    ids: dict[str, str]
    """Of the runs, the transfer and the reject that paths and commands name."""


@contextmanager
def furnished(size: int) -> Iterator[Furnished]:
    """For each unit of size: three workflows and entities, ten runs, a file, and a hundred rejects and log lines."""
    folder = fresh_folder(f"furnished/{size}")
    with serve(folder) as server, serve(fresh_folder(f"furnished/{size}-partner")) as partner:
        _write_files(folder, size)
        text = "\n---\n".join(map(json.dumps, _definitions(folder, size)))
        (folder / "all.yaml").write_text(text)
        server.client.apply([Source(text=text, base=str(folder))])
        _add_people(server, size)
        ids = _run(server, folder, size) | _share(server, partner, folder, size)
        yield Furnished(server, folder, ids)


def _tenth(size: int) -> range:
    return range(size // 10 + 1)


def _write_files(folder: Path, size: int) -> None:
    (folder / "inbox").mkdir()
    for number in range(size):
        (folder / "inbox" / f"{number}.csv").write_text("id,n\n" + "".join(f"{number},x{n}\n" for n in range(100)))
    (folder / "rows.csv").write_text("id,n\n" + "".join(f"{n},{n % 7}\n" for n in range(size)))
    (folder / "home" / "refs.properties").write_text("".join(f"limit{n} = {n}\n" for n in range(size)))


def _workflow(name: str, *steps: dict[str, Any], **keys: Any) -> dict[str, Any]:
    return {"kind": "workflow", "name": name, "steps": steps} | keys


def _definitions(folder: Path, size: int) -> Iterator[dict[str, Any]]:
    yield {"kind": "resource", "name": "db", "interface": "duckdb", "path": "db.duckdb"}
    yield {"kind": "schedule", "name": "nightly", "cron": "0 3 29 2 *"}
    for n in range(size):
        yield {"kind": "resource", "name": f"r{n}", "interface": "file", "path": str(folder / "rows.csv")}
    for n in range(3 * size):
        read = {"uses": "read", "with": {"resource": f"r{n // 3}"}}
        keep = {"uses": "filter", "with": {"where": f"n > ${{refs.limit{n // 3}}}"}}
        write = {"uses": "write", "with": {"path": f"out/{n}.csv"}}
        yield _workflow(f"w{n}", read, keep, write, triggers=[{"cron": f"{n % 60} 3 29 2 *"}])
        load = {"sql": f"select id from e{n // 2}"} if n else {"sql": "select 1 as id", "schedule": "nightly"}
        yield {"kind": "entity", "name": f"e{n}", "database": "db", "loads": [load]}
    for n in _tenth(size):
        yield {"kind": "service", "name": f"s{n}", "command": ["cat"], "stdin": "csv", "stdout": "csv"}
        yield {"kind": "group", "name": f"g{n}", "members": [f"w{n}", f"w{n + 1}"]}
    yield {"kind": "group", "name": "everything", "members": [f"w{n}" for n in range(size)]}
    read, ends = {"uses": "read", "with": {"resource": "r0"}}, [{"uses": "input"}, {"uses": "output"}]
    yield _workflow("each", read, params={"switch": {"type": "string"}})
    rows = [{"name": f"i{n}", "params": {"switch": str(n)}} for n in range(size)]
    yield {"kind": "instances", "name": "switches", "workflow": "each", "rows": rows}
    yield _workflow("long", read, *({"uses": "derive", "with": {"columns": {"n": f"n + {n}"}}} for n in range(size)))
    yield _workflow("copy", *ends)
    yield _workflow("charted", read, {"uses": "chart"}, {"uses": "output"})
    yield _workflow("asking", read, {"uses": "approve"}, {"uses": "write", "with": {"path": "out/approved.csv"}})
    collect = {"uses": "collect", "with": {"path": "inbox/*.csv", "archive": "done", "settle": "1ms"}}
    cast = {"uses": "cast", "with": {"columns": {"n": "integer"}}, "on_error": "reject"}
    yield _workflow("mend", collect, cast, {"uses": "write", "with": {"path": "out/mended-${batch.sequence}.csv"}})


def _add_people(server: Served, size: int) -> None:
    server.client.create_user(LOGIN["name"], Role.ADMIN, LOGIN["password"])
    for n in range(size):
        server.client.create_user(f"user{n}", Role.VIEWER)
        server.client.create_token(f"token{n}", Role.VIEWER)
        server.client.set_secret(f"secret{n}", f"a secret value, number {n}")


def _run(server: Served, folder: Path, size: int) -> dict[str, str]:
    client = server.client
    for n in range(size + 1):
        server.apply({"name": "edited", "description": f"Version {n}", "steps": [NOTHING]})
    chatty = _workflow("chatty", {"uses": "chatter.py:chatter", "with": {"lines": 100 * size}})
    client.apply([Source(text=json.dumps(chatty), code={"chatter.py": CHATTER})])

    async def many() -> None:
        for _ in range(size):
            await asyncio.gather(*map(server.run, ["edited"] * 10))
        server.disconnect()

    asyncio.run(many())
    files = {"inputs": {"": FilePlace(path=str(folder / "rows.csv"))}}
    runs = {name: client.run(name, wait=True) for name in ("long", "chatty", "charted", "mend", "everything")}
    runs["copy"] = client.run("copy", wait=True, **files)
    if failed := next((run for run in runs.values() if run.status != "completed"), None):
        raise SystemExit(failed.error)
    for _ in _tenth(size):
        runs["asking"] = client.run("asking")
    reject = client.search_errors(workflow="mend").rejects[0]
    return {name: run.id for name, run in runs.items()} | {"reject": reject.id, "file": reject.run}


def _share(server: Served, partner: Served, folder: Path, size: int) -> dict[str, str]:
    """Each of the two provides to the other."""
    nodes, ids = {"here": server, "there": partner}, {}
    identities = [node.client.set_identity(name, node.url) for name, node in nodes.items()]
    source = {"kind": "resource", "name": "offered", "interface": "file", "path": str(folder / "rows.csv")}
    offering = {"kind": "offering", "resource": "offered", "workflow": "shown", "columns": ["id"]}
    for node in nodes.values():
        shown = _workflow("shown", {"uses": "input"}, {"uses": "output"})
        node.apply(*identities, source, shown, *(offering | {"name": f"o{n}"} for n in _tenth(size)))
    for provider, consumer in (("here", "there"), ("there", "here")):
        for n in _tenth(size):
            terms = {
                "name": f"{consumer}{n}",
                "provider": f"{provider}/o{n}",
                "consumer": consumer,
                "purpose": "Timing",
            }
            nodes[consumer].apply({"kind": "contract"} | terms)
            for node in (nodes[consumer], nodes[provider]):
                node.client.sign(node.client.terms(terms["name"]))
        for _ in range(size):
            ids["transfer"] = nodes[consumer].client.consume(f"{consumer}0", wait=True).id
    return ids
