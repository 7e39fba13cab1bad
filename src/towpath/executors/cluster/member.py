"""What a server knows of one worker."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from towpath.executors.cluster.messages import Pulse
from towpath.jobs import Event, Outcome, Placement, RunStage


@dataclass(eq=False)
class Task:
    number: int
    job: RunStage
    wish: Placement
    priority: int
    on_event: Callable[[Event], None]
    outcome: "asyncio.Future[Outcome | None]"
    """None sends it to the server's own processes."""
    member: "Member | None" = None
    waits_because: str = ""
    is_evicted: bool = False


@dataclass(eq=False)
class Member:
    """One session with a Dask worker. A worker that comes back is a new member."""

    session: str
    name: str
    address: str
    labels: list[str]
    slots: int
    pulse: Pulse | None = None
    problem: str = ""
    """Why it gets no work."""
    avoided_until: float = 0.0
    """After it has not reached the spool. It may be the only one, and being idle, it would get the stage again."""
    tasks: dict[int, Task] = field(default_factory=dict)
    ports: dict[str, str] = field(default_factory=dict)
    """By run, the workflow that it holds a listening socket for."""

    @property
    def load(self) -> float:
        """Stages for each core. The processor's use is a second old, so it counts for less than a stage."""
        assert self.pulse
        return (len(self.tasks) + 0.9 * self.pulse.cpu * max(self.pulse.cores - 1, 1)) / self.pulse.cores

    @property
    def runs(self) -> set[str]:
        return {task.job.run for task in self.tasks.values()}
