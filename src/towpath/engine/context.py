"""What the parts of the engine share about one active run."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Protocol
from zoneinfo import ZoneInfo

from towpath.engine.batches.attributes import batch_attribute
from towpath.engine.meter import Meter
from towpath.errors import StepError
from towpath.jobs import Log, Progress, StepReport
from towpath.planning.plan import DEPLOYED, Plan, PlannedStep, Stage
from towpath.planning.resolve import LookUp, TrustedPath, part_of
from towpath.store.logs import LogRecord
from towpath.store.runs import RunRecord, StageRecord, Status

if TYPE_CHECKING:
    from towpath.engine.batches.flight import Flight
    from towpath.engine.engine import Engine

MAX_LOG_LINES = 1_000_000
MAX_LINE_LENGTH = 20_000
_SHORTEST_MASKED = 3


class Secrets(Protocol):
    def get(self, name: str) -> str: ...

    def node_key(self, name: str) -> str: ...

    def digest(self, values: list[str]) -> str: ...


@dataclass(eq=False)
class ActiveRun:
    engine: "Engine"
    record: RunRecord
    plan: Plan
    params: dict[str, Any]
    stages: dict[str, StageRecord] = field(default_factory=dict)
    progress: dict[str, Progress] = field(default_factory=dict)
    ending: tuple[Status, str] | None = None
    """Set when the run is cut short: what it will end as, and why."""
    skips_handlers: bool = False
    is_recorded: bool = False
    """It has ended, and the store has on disk what this holds."""
    on_stop: Callable[[], object] = lambda: None
    wake: Callable[[], object] = lambda: None
    """Makes a run that has not started look again at what holds it."""
    task: asyncio.Task[None] | None = None
    last_line: int = 0
    claimed: dict[tuple[str, str], str] = field(default_factory=dict)
    """By calling step and path, the call that has published there."""
    expired_rejects: set[str] = field(default_factory=set)
    """A late retry may take over a stage without them."""
    masked: set[str] = field(default_factory=set)
    health: dict[str, str] = field(default_factory=dict)
    """Of each stage that keeps running, once it has been healthy."""
    workers: dict[str, str] = field(default_factory=dict)
    """Of the stages that have started on a cluster, the latest last."""
    meter: Meter = field(default_factory=Meter)
    stopped: asyncio.Event = field(default_factory=asyncio.Event)
    flight: "Flight | None" = None
    """Of a file's run: its place in the queue."""

    def __post_init__(self) -> None:
        for value in self.params.values() if self.record.request.private else ():
            for cell in value.values() if isinstance(value, dict) else [value]:
                self.keep_secret(str(cell or ""))

    @property
    def is_deployed(self) -> bool:
        """Whether it has once been up, also before a restart."""
        return DEPLOYED in self.stages and self.stages[DEPLOYED].status == "running"

    @property
    def is_busy(self) -> bool:
        """Whether it gets on without waiting for a turn, a retry or a person."""
        if self.is_deployed and not self.ending:
            return False
        if self.record.status != "waiting":
            return self.record.status != "queued"
        return any(other.record.parent == self.record.id and other.is_busy for other in self.engine.active.values())

    def stop(self, status: Status, why: str, *, at_once: bool = False) -> None:
        """End what runs. Handlers still get their turn, unless it is `at_once` or the second time."""
        self.skips_handlers = at_once or bool(self.ending) or not self.record.started_at
        self.ending = self.ending or (status, why)
        self.stopped.set()
        self.on_stop()

    def announce(self, event: str, text: str) -> None:
        for listener in self.engine.on_news:
            listener(self, event, self.mask(text))

    def set_status(self, status: Status, reason: str | None = None) -> None:
        if (self.record.status, self.record.reason) != (status, reason):
            self.record.status, self.record.reason = status, reason
            self.engine.store.runs.update_if_owned(self.record)
            self.engine.changed(self.record.id)

    def save(self, stage: StageRecord, status: Status, reason: str | None = None) -> None:
        stage.status, stage.reason = status, reason
        self.engine.store.runs.save_stage_if_owned(self.record, stage)
        self.engine.changed(self.record.id)

    def log(self, entry: Log) -> None:
        self.last_line += 1
        if self.plan.is_deployment:
            if self.last_line % (MAX_LOG_LINES // 100) == 0:
                self.engine.store.logs.delete_lines_before(self.record.id, self.last_line - MAX_LOG_LINES)
        elif self.last_line == MAX_LOG_LINES:
            entry = Log(f"The log has {MAX_LOG_LINES:,} lines. From here on, only errors are kept.", level="warning")
        elif self.last_line > MAX_LOG_LINES and entry.level != "error":
            return
        text = self.mask(entry.text)[:MAX_LINE_LENGTH]
        line = LogRecord(self.last_line, time.time(), entry.step, entry.level, text, entry.printed)
        self.engine.store.logs.add(self.record.id, line)
        self.engine.changed(self.record.id)

    def keep_secret(self, value: str) -> None:
        # Output arrives line by line, and tracebacks show text escaped.
        forms = {value, repr(value)[1:-1], *map(str.strip, value.splitlines())}
        self.masked |= {form for form in forms if len(form) >= _SHORTEST_MASKED}

    def mask(self, text: str) -> str:
        for secret in sorted(self.masked, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text

    def digest_of_secrets(self, stage: Stage) -> str:
        names = [
            each.text[2:-1].strip() for step in stage.steps for each in step.settings.bindings if each.kind == "secret"
        ]
        return self.engine.secrets.digest(list(map(self.look_up, names))) if names else ""

    def first_error(self) -> str | None:
        failed = [stage for stage in self.stages.values() if stage.status == "failed" and stage.outcome]
        first = min(failed, key=lambda stage: stage.finished_at or 0, default=None)
        return first.outcome.error if first and first.outcome else None

    def look_up_for(self, step: PlannedStep) -> LookUp:
        return lambda name: step.statics[name] if name in step.statics else self.look_up(name)

    def look_up(self, name: str) -> Any:
        root, key, *rest = name.split(".")
        if root == "params":
            return part_of(self._param(key), rest, name)
        if root == "steps":
            return self._step_attribute(key, rest[0])
        if root == "refs":
            return self.record.request.refs[name.removeprefix("refs.")]
        if root == "batch":
            return batch_attribute(self.record.request.batch, key)
        if root == "workflow":
            return self.plan.workflow if key == "name" else self.plan.version or 0
        if root == "run":
            return self._run_attribute(key)
        return self._secret(key) if root == "secrets" else self.engine.secrets.node_key(key)

    def _secret(self, name: str) -> str:
        if name not in self.record.request.lent_secrets:
            return self.engine.secrets.get(name)
        if (lent := self.engine.lent_secrets.get(self.record.request.lineage)) is None:
            raise StepError(f"The secret '{name}' came from a command's environment, and was lost in a restart.")
        return lent[name]

    def _param(self, name: str) -> Any:
        value = self.params.get(name)
        match self.plan.params[name].type if value is not None else None:
            case "number":
                return Decimal(str(value))
            case "date":
                return date.fromisoformat(str(value))
            case "file":
                return TrustedPath(value)
        return value

    def _step_attribute(self, step: str, attribute: str) -> Any:
        stage = self.stages[self.plan.steps[step]]
        report = stage.outcome.steps.get(step) if stage.outcome else None
        if report is None:
            return stage.status if attribute == "status" else None
        if attribute == "seconds":
            return round(report.seconds, 6)
        own = attribute in StepReport.__struct_fields__ and attribute not in report.attributes
        return getattr(report, attribute) if own else report.attributes.get(attribute)

    def _run_attribute(self, attribute: str) -> Any:
        run = self.record
        zone = UTC if run.request.timezone == "UTC" else ZoneInfo(run.request.timezone)
        scheduled = datetime.fromtimestamp(run.scheduled_at or run.created_at, zone)
        match attribute:
            case "scheduled_at":
                return scheduled.isoformat(timespec="seconds")
            case "created_at":
                return datetime.fromtimestamp(run.created_at, zone).isoformat(timespec="seconds")
            case "date":
                return scheduled.date()
            case "date_digits":
                return f"{scheduled:%Y%m%d}"
            case "time_digits":
                return f"{datetime.fromtimestamp(run.created_at, zone):%Y%m%d%H%M%S}"
            case "error":
                return self.first_error() or (self.ending[1] if self.ending else "")
            case "id" | "workflow" | "version" | "trigger" | "started_by":
                return getattr(run, attribute)
        raise StepError(f"A run has no attribute '{attribute}'.")
