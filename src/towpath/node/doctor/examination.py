"""All checks of a node that has opened."""

import asyncio
import os

from towpath.errors import TowpathError
from towpath.home import SERVER
from towpath.jobs import Look
from towpath.node.doctor.findings import failed, ok, refused, some_of, warning
from towpath.node.doctor.folders import check_folders
from towpath.node.doctor.machine import check_machine
from towpath.node.doctor.needs import check_needs
from towpath.node.node import Node
from towpath.store import restoring
from towpath.store.runs import SHIPPED_TASKS
from towpath.views.maintenance import Check
from towpath.views.workers import Cluster

_PATIENCE_SECONDS = 30


async def examine(node: Node) -> list[Check]:
    await node.store.durable()
    checks = await asyncio.to_thread(check_machine, node.home)
    checks += [key := _key(node), await _spool(node), await _worker(node)]
    if key.status != "failed":  # Encrypted definitions could not be read.
        checks += [_server(node), *check_needs(node), check_folders(node.library)]
    if held := restoring.holds(node.store.database):
        names = some_of([f"{each.kind} {each.name}" for each in held])
        checks.append(warning("restore", f"Held back since a restore: {names}.", "See `towpath holds`."))
    return checks


def check_cluster(cluster: Cluster) -> list[Check]:
    if not cluster.scheduler:
        return []
    if cluster.problem:
        advice = "Run `towpath cluster scheduler` there, with certificates from the same folder as the server's."
        return [failed("scheduler", cluster.problem, advice)]
    name, workers = "cluster workers", cluster.workers[1:]
    if faults := [f"{each.name}: {each.problem}" for each in workers if each.problem and not each.drained_by]:
        check = failed(name, " ".join(faults[:10]), "Give each the server's version and spool, and start it again.")
    elif ready := [each.name for each in workers if each.state == "ready"]:
        check = ok(name, f"Ready, with the server's version and spool: {some_of(ready)}.")
    else:
        check = warning(name, "None takes work.", "Start one with `towpath cluster worker`, or see `towpath workers`.")
    return [ok("scheduler", f"The server is connected to {cluster.scheduler}."), check]


def _key(node: Node) -> Check:
    try:
        node.secrets.check_key()
        if damaged := node.secrets.unreadable():
            return failed(
                "key", f"It does not open the secrets {some_of(damaged)}.", "Set them again, or restore a backup."
            )
    except (TowpathError, OSError) as error:
        return refused("key", error, "Run Towpath as the user who owns it.")
    if node.secrets.files.prepared():
        return warning("key", "A rotation is prepared, and not done.", "Finish it with `towpath key rotate`.")
    return ok("key", "It opens all that the store has sealed.")


async def _spool(node: Node) -> Check:
    def try_out() -> None:
        folder = f"uploads/doctor-{os.urandom(8).hex()}"
        node.spool.put(f"{folder}/trial", b"")
        node.spool.get(f"{folder}/trial")
        node.spool.remove(folder)

    try:
        await asyncio.to_thread(try_out)
    except (TowpathError, OSError) as error:
        return refused("spool", error, "Check TOWPATH_SPOOL, and that this user may write there.")
    return ok("spool", f"{node.spool.place.location} can be written and read.")


async def _worker(node: Node) -> Check:
    advice = "Check the machine's memory and load, and that `python -c 'import polars'` works."
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            error = (await node.executor.run(Look([]))).error
    except TimeoutError:
        error = f"None has answered within {_PATIENCE_SECONDS} s."
    return failed("worker", error, advice) if error else ok("worker", "A process of this machine has done a job.")


def _server(node: Node) -> Check:
    if node.owner == SERVER:
        return ok("server", f"It is serving at {node.url}.")
    node.registry.refresh()
    armed = {name for name, each in node.registry.workflows.items() if each.triggers}
    if idle := armed.difference(SHIPPED_TASKS, node.registry.paused):
        return warning("server", f"None runs, so no trigger fires for {some_of(idle)}.", "Run `towpath serve`.")
    return ok("server", "None runs, and no trigger needs one.")
