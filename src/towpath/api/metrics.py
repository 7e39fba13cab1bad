"""Prometheus metrics. Labels hold only names of definitions, workers and statuses."""

from collections import Counter as Tally
from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from towpath.engine.context import ActiveRun
from towpath.executors.cluster.executor import ClusterExecutor
from towpath.jobs import Traffic
from towpath.node.node import Node
from towpath.views.runs import ACTIVE

_SECONDS = (0.1, 1, 10, 60, 300, 1800, 7200, 43200)


class Metrics(Collector):
    def __init__(self, node: Node) -> None:
        self._node, self.registry = node, CollectorRegistry()
        self._runs = Counter("towpath_runs", "Runs that have ended.", ["workflow", "status"], registry=self.registry)
        self._rows = Counter("towpath_rejected_rows", "Rows that were rejected.", ["workflow"], registry=self.registry)
        self._seconds = Histogram(
            "towpath_run_seconds",
            "From a run's start to its end.",
            ["workflow"],
            registry=self.registry,
            buckets=_SECONDS,
        )
        self._requests = Counter(
            "towpath_requests", "Real-time requests and messages.", ["workflow", "status"], registry=self.registry
        )
        node.engine.on_traffic.append(self._count_traffic)
        ProcessCollector(registry=self.registry)
        self.registry.register(self)
        node.engine.on_finish.append(self._count)

    def scrape(self) -> bytes:
        # Prometheus sees no increase in a series that first appears at 1, and would miss a workflow's first failure.
        for name in self._node.store.definitions.current_versions("workflow"):
            self._runs.labels(name, "failed")
        return generate_latest(self.registry)

    def _count(self, run: ActiveRun) -> None:
        record = run.record
        if record.trigger == "preview":
            return
        name = _name(run)
        self._runs.labels(name, record.status).inc()
        if record.started_at and record.finished_at:
            self._seconds.labels(name).observe(record.finished_at - record.started_at)
        outcomes = (stage.outcome for stage in run.stages.values() if stage.outcome and not stage.outcome.reused)
        if rejected := sum(report.rejected for outcome in outcomes for report in outcome.steps.values()):
            self._rows.labels(name).inc(rejected)

    def _count_traffic(self, run: ActiveRun, traffic: Traffic) -> None:
        for status, count in traffic.statuses.items():
            self._requests.labels(_name(run), str(status)).inc(count)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        engine, (workers, busy) = self._node.engine, self._node.executor.load
        statuses = Tally[str](run.record.status for run in engine.active.values())
        yield _gauge("active_runs", "Runs that have not ended.", "status", {s: statuses[s] for s in ACTIVE})
        yield _gauge("workers", "Worker processes.", "state", {"busy": busy, "idle": workers - busy})
        yield _gauge("pool_slots_taken", "Slots that steps hold.", "pool", engine.pool_use())
        deployed = [run for run in engine.active.values() if run.is_deployed and not run.ending]
        health = {_name(run): set(run.health.values()) == {"healthy"} for run in deployed}
        yield _gauge("deployment_healthy", "1 while all its steps are healthy.", "workflow", health)
        latest = {_name(run): run.meter.recent[-1] for run in deployed if run.meter.recent}
        pending = {name: each.pending for name, each in latest.items()}
        yield _gauge("requests_pending", "Real-time requests that are under way.", "workflow", pending)
        p99 = {name: each.p99 for name, each in latest.items() if each.p99 is not None}
        yield _gauge("request_p99_seconds", "The 99th percentile of latency, over the last second.", "workflow", p99)
        if isinstance(cluster := self._node.executor, ClusterExecutor):
            yield GaugeMetricFamily("towpath_scheduler_up", "1 while it is connected.", int(not cluster.problem))
            up = {each.name: not each.problem for each in cluster.members}
            yield _gauge("cluster_worker_up", "1 while it answers and is accepted.", "worker", up)
            stages = {each.name: len(each.tasks) for each in cluster.members}
            yield _gauge("cluster_worker_stages", "Stages that it has taken.", "worker", stages)


def _name(run: ActiveRun) -> str:
    return run.record.workflow if run.record.version else "(not installed)"


def _gauge(name: str, about: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"towpath_{name}", about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
