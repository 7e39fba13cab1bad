"""Checking where `read`, `write`, `input` and `output` get and leave their rows."""

from typing import TYPE_CHECKING

from towpath.planning.catalog import builtin_services, interface_schemas
from towpath.planning.files import remote_resource
from towpath.planning.wiring import Vertex

if TYPE_CHECKING:
    from towpath.planning.compilation import Compilation


def configure_place(compilation: "Compilation", vertex: Vertex, service: str, given: dict[str, object]) -> None:
    places = [key for key in ("path", "resource") if given.get(key) is not None]
    at = (*vertex.at, "with")
    _check_overrides(compilation, vertex, service, given)
    if len(places) > 1:
        compilation.complain(at, "Give `path` or `resource`, not both.")
    elif service in ("read", "write") and not places:
        if all(key in builtin_services()[service].settings["properties"] for key in given):
            compilation.complain(at, f"`{service}` needs a `path` or a `resource`.")
    elif service in ("input", "output"):
        (compilation.plan.inputs if service == "input" else compilation.plan.outputs)[vertex.id] = bool(places)
        if compilation.workflow.mode == "task":
            compilation.complain((*vertex.at, "uses"), f"A task has no `{service}`. Leave out `mode: task`.")


def _check_overrides(compilation: "Compilation", vertex: Vertex, service: str, given: dict[str, object]) -> None:
    name = remote_resource(vertex.planned).get("interface", "file")
    allowed = {"path", "resource", *interface_schemas()[name]["x-step-settings"]}
    if service in ("input", "output"):  # A caller may give a file instead.
        allowed.update(interface_schemas()["file"]["x-step-settings"])
    for key in given.keys() & builtin_services()[service].settings["properties"].keys() - allowed:
        compilation.complain((*vertex.at, "with", key), f"The interface `{name}` has no use for `{key}`. Leave it out.")
