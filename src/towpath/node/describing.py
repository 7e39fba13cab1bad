"""Having workers describe code that the node itself never imports: users' functions, and installed packages."""

import asyncio
import re
from collections.abc import Collection

from towpath.definitions.spec import ServiceSpec
from towpath.jobs import Code, Describe, Outcome
from towpath.node.node import Node
from towpath.planning.catalog import builtin_services
from towpath.planning.services import package_code

DESCRIBE_SECONDS = 120


async def describe(node: Node, code: Code, function: str, label: str) -> Outcome:
    try:
        async with asyncio.timeout(DESCRIBE_SECONDS):
            return await node.executor.run(Describe(code, function))
    except TimeoutError:
        return Outcome(f"Importing {label} took over {DESCRIBE_SECONDS} s. Move its work into a function.")


async def describe_packages(node: Node, only: Collection[str] | None = None) -> None:
    """Bring the library up to date with what is installed. A broken service is tried again if it is in `only`."""
    from towpath.definitions.packages import entry_points  # Reading metadata would slow every plain run.

    library, installed = node.library, await asyncio.to_thread(entry_points)
    for known in (library.package_specs, library.broken_packages):
        for name in known.keys() - installed.keys():
            del known[name]
    wanted = (name for name in installed if only is None or name in only)
    await asyncio.gather(*(_describe_one(node, name, sorted(installed[name]), only is not None) for name in wanted))


async def _describe_one(node: Node, name: str, packages: list[str], again: bool) -> None:
    specs, broken, package = node.library.package_specs, node.library.broken_packages, " and ".join(packages)
    if (name in specs and specs[name].package == package) or (not again and broken.get(name, ("",))[0] == package):
        return
    if len(packages) > 1:
        outcome = Outcome("Several packages claim this name. Uninstall all but one.")
    elif name in builtin_services():
        outcome = Outcome("A built-in service has this name. The package needs another.")
    elif not re.fullmatch(r"\w[\w-]*", name):
        outcome = Outcome("A service's name has letters, digits, '_' and '-'. The package needs another.")
    else:
        outcome = await describe(node, package_code(name, package), name, package)
    specs.pop(name, None)
    broken.pop(name, None)
    if outcome.error:
        broken[name] = package, outcome.error
    else:
        specs[name] = ServiceSpec(**outcome.value)
