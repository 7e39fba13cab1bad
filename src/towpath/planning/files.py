"""What can be told before a run about steps that share a file."""

import os
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from towpath.definitions.yaml_text import Location
from towpath.expressions.globs import glob_takes_in
from towpath.planning.catalog import interface_schemas
from towpath.planning.plan import PlannedStep, Stage
from towpath.planning.wiring import Vertex

FILE_INTERFACES = tuple(
    name
    for name, schema in interface_schemas().items()
    if name == "file" or schema["properties"].get("path", {}).get("format") == "remote-path"
)


def remote_resource(step: PlannedStep | None) -> dict[str, Any]:
    """The settings of a built-in's `resource` if that is on another system; else none."""
    resource = step.settings.values.get("resource") if step and not step.code else None
    return resource if isinstance(resource, dict) and resource.get("interface", "file") != "file" else {}


def own_path(vertex: Vertex) -> str | None:
    """The path in a built-in's settings or its resource's, which may still hold look-ups."""
    if remote_resource(vertex.planned):
        return None
    bindings = vertex.planned.settings.bindings if vertex.planned and not vertex.planned.code else ()
    paths = (each for each in bindings if each.kind == "path" and each.location[-1] == "path")
    return next((os.path.normpath(os.path.join(each.base, each.text)) for each in paths), None)


def may_read_from(source: Vertex, writer: Vertex) -> bool:
    """Folders are not compared, since a link can give one several names."""
    if any(each.planned and each.planned.code for each in (source, writer)):
        return True
    remotes = [remote_resource(each.planned) for each in (source, writer)]
    if any(remotes) and not all(remotes):
        return False
    # A query may read any table.
    names = [str(each.get("path") or each.get("table") or "${any}") for each in remotes if each]
    names = names or [own_path(each) or "" for each in (source, writer)]
    read, written = (os.path.basename(each).lower() for each in names)
    return bool(read and written) and ("${" in read + written or read == written or fnmatchcase(written, read))


def check_files(ordered: list[Vertex], stages: list[Stage], complain: Callable[[Location, str], None]) -> None:
    publisher = {writer: stage.id for stage in stages for writer in stage.publishes}
    stage_of = {step.id: stage.id for stage in stages for step in stage.steps}
    placed = [(vertex, path) for vertex in ordered if (path := own_path(vertex)) and "${" not in path]
    globs = [
        (vertex, path) for vertex, path in placed if "*" in path and vertex.planned and not vertex.planned.publishes
    ]
    written: dict[tuple[str, str], Vertex] = {}
    for writer, path in ((vertex, path) for vertex, path in placed if vertex.planned and vertex.planned.publishes):
        first = written.setdefault((publisher[stage_of[writer.id]], path), writer)
        # With `when`, only one of them may come to write.
        if first is not writer and not any(vertex.written.when for vertex in ordered):
            complain(writer.at, f"'{first.id}' writes the same file. Give each its own, or `union` their rows.")
        for reader, pattern in globs:
            if glob_takes_in(pattern, path) and writer.id not in reader.reads_from:
                complain(writer.at, f"The next run of '{reader.id}' would read this file too. Write it elsewhere.")
