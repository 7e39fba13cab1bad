"""Planning `decode` and `encode`: their formats and ports, and where bytes flow in place of rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from towpath.definitions.document import Document
from towpath.definitions.format import Format
from towpath.errors import Invalid, suggest
from towpath.planning.catalog import builtin_services
from towpath.planning.files import FILE_INTERFACES, remote_resource
from towpath.planning.formats import checked_format
from towpath.planning.plan import step_of
from towpath.planning.wiring import Complain, Vertex

_SETTINGS_FOR_BYTES = {"path", "resource", "compression"}
_SOURCES, _SINKS = ("read", "input", "collect"), ("write", "output")


class RecordSteps:
    def __init__(self, vertices: Mapping[str, Vertex], complain: Complain) -> None:
        self._vertices, self._complain = vertices, complain
        self._formats: dict[Vertex, Format] = {}

    def find_format(self, vertex: Vertex, workflow: Document, use: Callable[[str, str], Document]) -> None:
        """Before any settings are checked, since other steps may look up the attributes that the format gives."""
        assert vertex.spec
        given = vertex.written.settings.get("format")
        if isinstance(given, dict):
            format = _written_in_place(given, workflow, vertex)
        elif not isinstance(given, str):
            return
        elif "${" in given:
            raise Invalid("This cannot be looked up, because it is checked before the run. Write it out.")
        else:
            format = checked_format(use("format", given))
        self._formats[vertex] = format
        vertex.spec = vertex.spec.model_copy(update={"reports": format.attributes})

    def configure(self) -> None:
        for vertex in self._vertices.values():
            if vertex.builtin == "decode" and vertex not in self._formats and "format" in vertex.written.settings:
                vertex.spec = None  # Its ports are unknown, so nothing more can be said about its wiring.
        for vertex, format in self._formats.items():
            assert vertex.planned
            settings, at = vertex.planned.settings, (*vertex.at, "with")
            for binding in settings.bindings:
                if binding.location[0] not in ("header", "trailer"):
                    self._complain((*at, *binding.location), "This cannot be looked up. Write it out.")
            settings.values["format"] = format.model_dump(exclude_defaults=True)
            if vertex.builtin == "encode":
                self._check_ends(vertex, format)
                continue
            vertex.ports = list(format.ports.values())
            for index, name in enumerate(_listed(settings.values.get("discard"))):
                if name not in vertex.ports:
                    hint = suggest(str(name), filter(None, vertex.ports), noun="ports")
                    self._complain((*at, "discard", index), f"There is no port '{name}'.{hint}")

    def _check_ends(self, vertex: Vertex, format: Format) -> None:
        for end in ("header", "trailer"):
            wanted = format.ends[end].columns if end in format.ends else {}
            given, at = _values(vertex).get(end, {}), (*vertex.at, "with", end)
            if not isinstance(given, dict):
                continue
            for name in given.keys() - wanted.keys():
                hint = suggest(name, wanted, noun="fields that take a value")
                self._complain((*at, name), f"The format's {end} takes no '{name}'.{hint}")
            if lacking := [name for name in wanted if name not in given]:
                self._complain(at, f"The format's {end} needs a value for: {', '.join(lacking)}. Give them in `{end}`.")

    def connect(self, ordered: list[Vertex]) -> None:
        """Once the steps are wired."""
        giving: set[Vertex] = set()
        sources: dict[str, set[str]] = {}
        for vertex in ordered:
            givers = self._givers(vertex)
            sources[vertex.id] = set[str]().union(*(sources[each.id] for each in givers)) or {vertex.id}
            if vertex.builtin == "decode":
                giving.update(each for each in givers if each.builtin in _SOURCES)
            elif vertex.builtin == "encode":
                giving.add(vertex)
                if format := self._formats.get(vertex):
                    self._assign_inputs(vertex, format, len(sources[vertex.id]))
        for vertex in ordered:
            self._check_inputs(vertex, giving)
            if vertex in giving and vertex.builtin != "encode":
                self._deal_in_bytes(vertex)

    def _givers(self, vertex: Vertex) -> list[Vertex]:
        return [self._vertices[step_of(port)] for port in vertex.inputs]

    def _check_inputs(self, vertex: Vertex, giving: set[Vertex]) -> None:
        for giver in (each for each in self._givers(vertex) if each.spec and vertex.spec):
            if vertex.builtin == "decode":
                if giver.builtin not in _SOURCES:
                    what = f"`decode` takes the bytes of `read`, `input` or `collect`, not of '{giver.id}'."
                    self._complain(vertex.at, f"{what} Put it right below one, or name one in `from`.")
            elif giver in giving and giver.builtin in _SOURCES:
                what = f"'{giver.id}' gives bytes, since `decode` follows it, and `{vertex.written.uses}` takes rows."
                self._complain(vertex.at, f"{what} Take the rows of `decode`, or read the file in a second step.")
            elif giver in giving and vertex.builtin in _SINKS:
                giving.add(vertex)
            elif giver in giving:
                what = f"'{giver.id}' gives bytes, and `{vertex.written.uses}` takes rows."
                self._complain(
                    vertex.at, f"{what} Only `write` and `output` follow `encode`; `from` names an earlier step."
                )

    def _deal_in_bytes(self, vertex: Vertex) -> None:
        at = (*vertex.at, "with")
        if (interface := remote_resource(vertex.planned).get("interface", "file")) not in FILE_INTERFACES:
            what = f"`decode` and `encode` work on files ({', '.join(FILE_INTERFACES)}), not on `{interface}`."
            self._complain((*at, "resource"), what)
        of_rows = builtin_services()["write" if vertex.builtin in _SINKS else "read"].settings["properties"].keys()
        for key in sorted(vertex.written.settings.keys() & of_rows - _SETTINGS_FOR_BYTES):
            self._complain((*at, key), f"This step deals in bytes, which the format describes. Leave out `{key}`.")
        _values(vertex)["as_bytes"] = True

    def _assign_inputs(self, vertex: Vertex, format: Format, sources: int) -> None:
        values, at = _values(vertex), (*vertex.at, "with")
        if values.setdefault("order", None) is None:
            values["order"] = "source" if sources == 1 else "inputs"
        elif values["order"] == "source" and sources > 1:
            self._complain((*at, "order"), "The rows come from several sources, and so have no common order.")
        if named := _listed(values.get("records")):
            if len(named) != len(vertex.inputs):
                self._complain((*at, "records"), f"Name one record type for each input: {len(vertex.inputs)} in all.")
            for index, name in enumerate(named):
                if name not in format.records:
                    hint = suggest(str(name), format.records, noun="record types")
                    self._complain((*at, "records", index), f"The format has no record type '{name}'.{hint}")
        elif len(format.records) == 1:
            values["records"] = list(format.records) * len(vertex.inputs)
        else:
            values["records"] = [port.rpartition(".")[2] for port in vertex.inputs]
            if not format.records.keys() >= set(values["records"]):
                types = ", ".join(format.records)
                self._complain(at, f"Say in `records` which record type each input is. The format has: {types}.")


def _written_in_place(keys: dict[str, Any], workflow: Document, vertex: Vertex) -> Format:
    at = (*vertex.at, "with", "format")
    lines = {place[len(at) :]: line for place, line in workflow.lines.items() if place[: len(at)] == at}
    try:
        return checked_format(Document(keys | {"kind": "format", "name": "_"}, workflow.base, workflow.file, lines))
    except Invalid as error:
        here = workflow.problem(at, "")
        moved = (replace(each, field=f"{here.field}.{each.field}", file=here.file) for each in error.problems)
        raise Invalid(*moved) from None


def _values(vertex: Vertex) -> dict[str, Any]:
    assert vertex.planned
    return vertex.planned.settings.values


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
