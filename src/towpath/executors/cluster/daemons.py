"""Dask's scheduler and worker, set up as Towpath needs them."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import dask
from distributed import Scheduler, Worker
from distributed.comm.addressing import get_address_host
from distributed.utils import get_ip

from towpath import logs
from towpath.errors import Unavailable
from towpath.executors.cluster import agent
from towpath.executors.cluster.settings import ClusterSettings, quieten_dask

_SETTINGS = {
    "distributed.scheduler.worker-ttl": "10s",
    # The server decides what runs again, under a new attempt.
    "distributed.scheduler.allowed-failures": 0,
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.reuse-broadcast-comm": True,
    "distributed.scheduler.active-memory-manager.start": False,
    # Events may hold what users' code printed.
    "distributed.admin.low-level-log-length": 0,
    "distributed.admin.tick.interval": "500ms",
    "distributed.worker.profile.enabled": False,
    "distributed.comm.timeouts.connect": "3s",
    "distributed.comm.timeouts.tcp": "15s",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
_NO_DASHBOARD: dict[str, Any] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
_LABEL_AMOUNT = 10**9
"""Dask counts resources. A label never runs out."""


def run_scheduler(settings: ClusterSettings) -> None:
    async def serve(stop: asyncio.Event) -> None:
        scheduler: Any = Scheduler(host=settings.address, security=settings.security("scheduler"), **_NO_DASHBOARD)
        try:
            await scheduler
        except RuntimeError as error:
            raise Unavailable(f"The scheduler cannot listen at {settings.address}: {error.__cause__}") from None
        scheduler.http_server.stop()  # It would be open to anyone, outside TLS.
        logs.event("scheduler.started", f"The scheduler is at {scheduler.address}", address=scheduler.address)
        await _first(stop.wait(), scheduler.finished())
        await scheduler.close()

    _run(serve)


def run_worker(
    settings: ClusterSettings,
    name: str,
    *,
    labels: list[str],
    shared: list[Path],
    slots: int,
    host: str | None,
    port: int,
    drain: float,
) -> None:
    os.environ[agent.SHARED] = os.pathsep.join(map(str, shared))
    options = {"name": name, "nthreads": slots, "resources": dict.fromkeys(labels, _LABEL_AMOUNT), "memory_limit": 0}
    options |= {"security": settings.security("worker"), "protocol": "tls", **_NO_DASHBOARD}

    async def serve(stop: asyncio.Event) -> None:
        said = ""
        while not stop.is_set():
            # Left to itself, Dask would look up the route to a public address.
            own_host = host or get_ip(get_address_host(settings.address))  # type: ignore[no-untyped-call]
            worker: Any = Worker(settings.address, host=own_host, port=port, death_timeout=5, **options)  # type: ignore[arg-type]
            try:
                await worker
            except (RuntimeError, TimeoutError) as error:
                if said != (said := _why_not_joined(error, name, settings.address)):
                    logs.event("worker.waiting", f"{said} Trying again.", logging.WARNING, worker=name)
                await _first(stop.wait(), asyncio.sleep(1))
                continue
            worker.http_server.stop()
            logs.event("worker.joined", said := f"The worker '{name}' has joined {settings.address}", worker=name)
            await _first(stop.wait(), worker.finished())
            if stop.is_set():
                await _drain(drain, stop)
            await agent.end_sessions()
            await worker.close(timeout=1)

    _run(serve)


def _why_not_joined(error: Exception, name: str, scheduler: str) -> str:
    if "name taken" in str(error.__cause__):
        return f"Another worker is called '{name}'. If that is not one that has just died, give this one a --name."
    if isinstance(error, TimeoutError):
        return f"The scheduler at {scheduler} cannot be reached, or does not accept this worker's certificate."
    return f"The worker cannot start: {error.__cause__}."


async def _drain(seconds: float, stop: asyncio.Event) -> None:
    logs.event("worker.stopping", f"Stopping. Its stages get up to {seconds:g} s; a second signal cuts that short.")
    agent.leaving.set()
    stop.clear()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and not stop.is_set() and agent.is_needed():
        await _first(stop.wait(), asyncio.sleep(0.1))
    stop.set()


async def _first(*awaitables: Awaitable[Any]) -> None:
    tasks = list(map(asyncio.ensure_future, awaitables))
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()


def _run(serve: Callable[[asyncio.Event], Awaitable[None]]) -> None:
    async def main() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await serve(stop)

    dask.config.set(_SETTINGS)
    quieten_dask()
    asyncio.run(main())
