"""Prefect by direct call, its fastest way, against the temporary server that it starts on loopback."""

import os
import sys
import time

os.environ |= {
    "PREFECT_HOME": sys.argv[1],
    "PREFECT_LOGGING_LEVEL": "ERROR",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
    "DO_NOT_TRACK": "1",
}

from orchestrate import answer
from prefect import flow, task


@task
def nothing() -> float:
    return time.time()


@flow
def chain(length: int) -> list[float]:
    return [nothing() for _ in range(length)]


@flow
def fan() -> None:
    nothing()
    for future in [nothing.submit() for _ in range(1000)]:
        future.result()
    nothing()


answer(
    chain=lambda: chain(100),
    fan=fan,
    runs=lambda: [chain(3) for _ in range(200)],  # From several threads, its temporary server fails.
    trigger=lambda: chain(1)[0],
)
