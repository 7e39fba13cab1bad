"""What a real-time deployment has done since this server took it up."""

from collections import Counter, deque

from msgspec.structs import astuple

from towpath.jobs import StepTraffic, Traffic

_KEPT_REPORTS = 120


class Meter:
    def __init__(self) -> None:
        self.address = ""
        self.secrets = ""
        """A digest of those that its worker has."""
        self.recent: deque[Traffic] = deque(maxlen=_KEPT_REPORTS)
        self.statuses: Counter[int] = Counter()
        self.steps: dict[str, StepTraffic] = {}

    def add(self, traffic: Traffic) -> None:
        self.recent.append(traffic)
        self.statuses.update(traffic.statuses)
        for name, step in traffic.steps.items():
            self.steps[name] = total([self.steps.get(name, StepTraffic()), step])


def total(parts: list[StepTraffic]) -> StepTraffic:
    return StepTraffic(*map(sum, zip(*map(astuple, parts), strict=True)))
