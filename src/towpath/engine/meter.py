"""What a real-time deployment has done since this server took it up."""

from __future__ import annotations

from collections import Counter, deque
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from towpath.jobs import StepTraffic, Traffic

_KEPT_REPORTS = 120


class Meter:
    def __init__(self) -> None:
        self.recent: deque[Traffic] = deque(maxlen=_KEPT_REPORTS)
        self.statuses: Counter[int] = Counter()
        self.steps: dict[str, StepTraffic] = {}

    def add(self, traffic: Traffic) -> None:
        self.recent.append(traffic)
        self.statuses.update(traffic.statuses)
        for name, step in traffic.steps.items():
            self.steps[name] = total([self.steps.get(name, type(step)()), step])


def total(parts: list[StepTraffic]) -> StepTraffic:
    return type(parts[0])(*(sum(getattr(part, name) for part in parts) for name in parts[0].__struct_fields__))
