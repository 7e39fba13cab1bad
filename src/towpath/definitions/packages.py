"""The services that installed packages declare. Only their metadata is read here."""

from contextlib import suppress
from importlib.metadata import EntryPoint, distributions

GROUP = "towpath.services"


def entry_points() -> dict[str, dict[str, EntryPoint]]:
    """By a service's name, and then by the `NAME==VERSION` of each package that claims it."""
    found: dict[str, dict[str, EntryPoint]] = {}
    seen: set[str] = set()
    for distribution in distributions():
        with suppress(ValueError, TypeError, KeyError, OSError):  # One package's broken metadata hides no other's.
            entries = distribution.entry_points.select(group=GROUP)
            # Of two installed copies, Python imports the first.
            if entries and distribution.name not in seen:
                seen.add(distribution.name)
                for entry in entries:
                    found.setdefault(entry.name, {})[f"{distribution.name}=={distribution.version}"] = entry
    return found
