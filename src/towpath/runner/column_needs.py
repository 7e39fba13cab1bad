"""Which columns of a source are of no use to the rest of its stage. In doubt, a column is needed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from towpath.data.columns import fold
from towpath.jobs import StepJob
from towpath.sdk import Expression
from towpath.sdk.declaration import ColumnUse, Declaration


@dataclass
class ColumnNeeds:
    leaving: Collection[str]
    """The ports whose rows leave the stage."""
    _steps: list[tuple[StepJob, ColumnUse]] = field(default_factory=list)

    def add(self, step: StepJob, declared: Declaration) -> None:
        """After the steps that give it rows, and once its SQL is in its settings."""
        use = declared.column_use(step.settings) if callable(declared.column_use) else declared.column_use
        self._steps.append((step, "all" if step.reject else use))  # The error store keeps whole rows.

    def unused(self, source: StepJob, names: Sequence[str]) -> set[str]:
        # Others, such as `load` or a program, read for themselves.
        if source.inputs or not any(step is source and use == "named" for step, use in self._steps):
            return set()
        unused = set(names) - _named(source, names)
        reaching = {port: set(unused) for port in _ports(source)}
        for step, use in self._steps:
            if not (arriving := unused & set().union(*(reaching.get(port, ()) for port in step.inputs))):
                continue
            if use == "all":
                unused -= arriving
            elif use == "drops_named":
                # Not `_named`: of two columns that differ only in case, one would stay.
                listed = step.settings.get("columns")
                reaching |= dict.fromkeys(_ports(step), arriving.difference(listed if isinstance(listed, list) else ()))
            else:
                unused -= _named(step, arriving)
                reaching |= dict.fromkeys(_ports(step) if use == "named" else (), arriving)
        return unused.difference(*(reaching.get(port, ()) for port in self.leaving))


def _ports(step: StepJob) -> list[str]:
    return [f"{step.id}.{name}" if name else step.id for name in step.outputs]


def _named(step: StepJob, names: Collection[str]) -> set[str]:
    texts = set(map(fold, _texts(step.settings)))
    return {name for name in names if fold(name) in texts}


def _texts(value: Any) -> Iterator[str]:
    """Every text in the settings might be a column's name."""
    match value:
        case str():
            yield value
        case Expression():
            yield from _texts(value.tree)
        case ["column", *path] if all(isinstance(part, str) for part in path):
            yield from ("column", *path, *accumulate(path, "{}.{}".format))
        case dict():
            yield from _texts([*value, *value.values()])
        case list() | tuple():
            for each in value:
                yield from _texts(each)
