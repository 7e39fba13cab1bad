"""The protection that a step is asked for."""

from dataclasses import dataclass

ROUNDING = 1e-9
"""Distances are sums of floats. Two that are closer than this are the same."""


@dataclass(frozen=True)
class Demand:
    quasi_identifiers: list[str]
    sensitive: list[str]
    as_text: list[str]
    k: int | None = None
    l: int | None = None  # noqa: E741
    t: float | None = None

    def __str__(self) -> str:
        asked = {"k": self.k, "l": self.l, "t": self.t}
        return ", ".join(f"{name} = {value}" for name, value in asked.items() if value is not None)
