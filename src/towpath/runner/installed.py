"""What is installed where a worker runs: the services of packages, and what a function requires."""

from functools import cache
from importlib import invalidate_caches
from importlib.metadata import PackageNotFoundError, version

from towpath.definitions.packages import entry_points
from towpath.errors import StepError
from towpath.sdk.signature import Signature

_imported: dict[str, str] = {}
"""By package, its `NAME==VERSION` when this worker imported it. An upgrade changes no module that is loaded."""


@cache
def packaged(service: str, package: str) -> tuple[Signature, str]:
    """The function, and the `NAME==VERSION` that it really comes from. `package` may name another version."""
    wanted = package.partition("==")[0]
    invalidate_caches()
    for release, entry in entry_points().get(service, {}).items():
        if release.partition("==")[0] == wanted:
            if not callable(function := entry.load()):
                raise StepError(f"The entry point {entry.value} of {release} is no function.")
            return Signature(function), _imported.setdefault(wanted, release)
    raise StepError(f"No installed {wanted} has the service '{service}'. Where Towpath runs: pip install '{package}'")


def check_requirements(requirements: list[str]) -> None:
    from packaging.requirements import InvalidRequirement, Requirement

    invalidate_caches()
    unmet: dict[str, str] = {}
    for text in requirements:
        try:
            wanted = Requirement(text)
        except InvalidRequirement:
            wanted = None
        if wanted is None or wanted.url:
            raise StepError(f"'{text}' in `requirements` is not a package's name and versions, such as numpy>=2.")
        if wanted.marker is None or wanted.marker.evaluate():
            wanted.marker = None
            try:
                if not wanted.specifier.contains(found := version(wanted.name), prereleases=True):
                    unmet[str(wanted)] = f"{found} is installed"
            except PackageNotFoundError:
                unmet[str(wanted)] = "not installed"
    if unmet:
        needs = ", ".join(f"{name} ({state})" for name, state in unmet.items())
        raise StepError(f"It needs {needs}. Where Towpath runs: pip install {' '.join(map(repr, unmet))}")
