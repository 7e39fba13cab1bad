"""External references in a pin. Each value has a number, so that a pin holds it as it holds a definition's version."""

from collections.abc import Collection, Mapping

from towpath.engine.engine import Engine
from towpath.errors import Conflict

KIND = "reference/"


class PinnedReferences:
    def __init__(self, engine: Engine) -> None:
        self._references, self._sharing = engine.references, engine.store.sharing

    def current(self, names: Collection[str], *, keep: bool = False) -> dict[str, int]:
        """The numbers of those that have a value now. A pin may hold them only if they are kept."""
        numbers = {}
        for name, (value, _) in self._references.find(names).items():
            known = self._sharing.reference_values(name)
            numbers[KIND + name] = [*known, value].index(value) + 1
            if keep and value not in known:
                self._sharing.add_reference_value(name, len(known) + 1, value)
        return numbers

    def held(self, versions: Mapping[str, int]) -> dict[str, str]:
        numbers = {key.removeprefix(KIND): number for key, number in versions.items() if key.startswith(KIND)}
        return {name: self._sharing.reference_values(name)[number - 1] for name, number in numbers.items()}

    def for_release(self, offering: str, versions: Mapping[str, int], names: Collection[str]) -> dict[str, str]:
        held = self.held(versions)
        for name in (name for name in names if name not in held):
            raise Conflict(f"Its pin has no value for the reference '{name}'. Set that, then: towpath pin {offering}")
        return {name: held[name] for name in names}

    def difference(self, key: str, versions: Mapping[str, int]) -> str:
        name = key.removeprefix(KIND)
        old, new = self.held(versions).get(name), self._references.find([name]).get(name)
        lines = [f"--- {key}, pinned", f"+++ {key}, current"]
        lines += [f"-{old}"] * (old is not None) + ([f"+{new.value}"] if new else [])
        return "".join(line + "\n" for line in lines)
