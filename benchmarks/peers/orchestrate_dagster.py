"""Dagster in process, its fastest way, on its SQLite storage."""

import sys
import time

import dagster as dg
from orchestrate import answer

instance = dg.DagsterInstance.local_temp(sys.argv[1], overrides={"telemetry": {"enabled": False}})
QUIET = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
first_steps: list[float] = []


@dg.op(ins={"after": dg.In(dg.Nothing)}, out=dg.Out(dg.Nothing))
def nothing() -> None:
    first_steps.append(time.time())


def chain_of(length: int) -> dg.JobDefinition:
    @dg.job(name=f"chain_{length}")
    def chain() -> None:
        last = nothing()
        for _ in range(length - 1):
            last = nothing(last)

    return chain


@dg.job
def fan() -> None:
    first = nothing()
    nothing([nothing(first) for _ in range(1000)])


def run(job: dg.JobDefinition) -> float:
    first_steps.clear()
    job.execute_in_process(QUIET, instance)
    return first_steps[0]


one, three, hundred = map(chain_of, (1, 3, 100))
answer(
    chain=lambda: run(hundred),
    fan=lambda: run(fan),
    runs=lambda: [run(three) for _ in range(200)],
    trigger=lambda: run(one),
)
