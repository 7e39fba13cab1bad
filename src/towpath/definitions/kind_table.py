"""Kinds by name. A kind's module is imported when a definition first needs it, so a run pays only for its own."""

from collections.abc import Iterator, Mapping
from importlib import import_module

from towpath.definitions.fields import Definition


class KindTable(Mapping[str, type[Definition]]):
    def __init__(self, **places: str) -> None:
        """Each place is a module of this package and a class in it, such as `workflow.Workflow`."""
        self._places = places

    def __getitem__(self, kind: str) -> type[Definition]:
        module, _, name = self._places[kind].rpartition(".")
        model: type[Definition] = getattr(import_module(f"{__package__}.{module}"), name)
        return model

    def __contains__(self, kind: object) -> bool:
        return kind in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
