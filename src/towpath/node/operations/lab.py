"""What an editor asks about a draft. Only saving stores anything, or runs any code."""

import time
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import ValidationError

from towpath.definitions import yaml_edit, yaml_text
from towpath.definitions.attributes import Attribute
from towpath.definitions.command import DIRECTIONS
from towpath.definitions.document import Document
from towpath.definitions.portable import exact, fingerprint, portable, texts_in
from towpath.definitions.triggers import Trigger
from towpath.errors import Invalid, Problem
from towpath.node.differences import text_of
from towpath.node.drafts import owner_of
from towpath.node.library import known_kind
from towpath.node.operation import Call, moment, operation
from towpath.node.operations.definitions import replace, stored_content
from towpath.planning.attributes import attributes_of
from towpath.planning.commands import preview_variables
from towpath.planning.deployments import is_deployed
from towpath.planning.outline import survey, tidy
from towpath.planning.planner import Planner
from towpath.planning.wiring import Vertex
from towpath.triggers import schedule
from towpath.views.access import Role
from towpath.views.definitions import Change, Source
from towpath.views.lab import (
    Draft,
    DraftMistake,
    DraftText,
    Edit,
    Editable,
    EditToSave,
    Outline,
    OutlinedStep,
    Rewiring,
)


@operation("GET /drafts/{kind}/{name}", Role.VIEWER)
async def open_draft(call: Call, kind: str, name: str) -> Editable:
    """A stored definition, in a form that JavaScript does not alter."""
    version, content = stored_content(call, kind, name)
    owner = owner_of(call, kind, name)
    return Editable(document=portable(content.document), text=text_of(content), version=version, owner=owner)


@operation("PUT /drafts/{kind}/{name}", Role.DESIGNER)
async def save_draft(call: Call, kind: str, name: str, body: EditToSave) -> Change:
    """Store an edited definition with its text."""
    text, data = _written(body.text, {"kind": known_kind(kind), "name": name} | body.document)
    return await replace(call, kind, name, data, str(body.version), text=text)


@operation("POST /drafts/outline", Role.VIEWER)
async def outline_draft(call: Call, body: Draft) -> Outline:
    """Each step's id, ports, inputs and waits, and the mistakes by field, even if the draft is invalid."""
    document = _document(call, body)
    vertices, problems = survey(Planner(call.node.library), document)
    for location, reference in document.python_references():
        if reference.rpartition(":")[0] not in document.code:
            problems.append(document.problem(location, "Python files come with `towpath apply`. This one has not."))
    triggers = body.document.get("triggers")
    return Outline(
        steps=[_outlined(vertex) for vertex in vertices],
        # A mistake that names a file is in another definition, so its field is none of this one's.
        mistakes=[
            DraftMistake(message=str(p) if p.file else p.message, field="" if p.file else p.field) for p in problems
        ],
        fire_times=[_fire_times(each) for each in triggers[:100]] if isinstance(triggers, list) else [],
        services={reference: spec.settings for reference, spec in document.specs.items()},
        is_deployment=any(map(is_deployed, vertices)),
    )


@operation("POST /drafts/attributes", Role.VIEWER)
async def list_draft_attributes(call: Call, body: Draft) -> list[Attribute]:
    """What a draft's steps can look up, even if it is invalid."""
    vertices, _ = survey(Planner(call.node.library), _document(call, body))
    return list(attributes_of([vertex.planned for vertex in vertices if vertex.planned]))


@operation("POST /drafts/tidy", Role.DESIGNER)
async def tidy_draft(call: Call, body: Rewiring) -> Draft:
    """Put the steps in order, and leave out each `id`, `from` and `after` that goes without saying."""
    tidied = tidy(Planner(call.node.library), _document(call, body), set(body.keep_ids), body.keep_links)
    return Draft(document=portable(tidied))


@operation("POST /drafts/source", Role.VIEWER)
async def write_draft(call: Call, body: Edit) -> Source:
    """The draft as YAML, with the Python files, and for an admin the folder, of the stored workflow of its name."""
    document = _document(call, body)
    base = document.base if call.actor.has(Role.ADMIN) and not document.follows_data_root else None
    return Source(text=_written(body.text, body.document)[0], base=base, code=document.code)


@operation("POST /drafts/parse", Role.VIEWER)
async def parse_draft(call: Call, body: DraftText) -> Editable:
    """YAML as a document. It is refused only if it is not one mapping."""
    loaded = yaml_text.load(body.text, "")
    if len(loaded) != 1 or not isinstance(loaded[0][0], dict):
        raise Invalid(Problem("Write one workflow here: a mapping with `kind`, `name` and `steps`."))
    return Editable(document=portable(loaded[0][0]), text=body.text)


def _written(text: str, document: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The edited text, and the exact document, of which only the text knows whether `1.0` was in quotes."""
    before = [data for data, _ in yaml_text.load(text, "")]
    data = exact(document, frozenset(texts_in(before)))
    if edited := yaml_edit.rewrite("".join(yaml_edit.split(text)), data, fingerprint):
        return edited, yaml_text.load(edited, "")[0][0]
    return yaml_text.dump([data]), data


def _document(call: Call, draft: Draft) -> Document:
    """As saving would see it: with the folder and the code that the stored workflow has."""
    library, name = call.node.library, draft.document.get("name")
    library.refresh()
    document = Document(exact(draft.document) | {"kind": "workflow"}, library.data_root, follows_data_root=True)
    if stored := library.find("workflow", str(name)):
        document.base, document.follows_data_root = stored.base, stored.follows_data_root
        document.code, document.specs = stored.code, stored.specs
    if not call.actor.has(Role.ADMIN):
        document.root = stored.root if stored and not call.actor.has(Role.DESIGNER) else library.data_root
    return document


def _outlined(vertex: Vertex) -> OutlinedStep:
    spec = vertex.spec
    has_place = bool(spec and spec.function and "resource" in spec.settings.get("properties", ()))
    resource = vertex.written.settings.get("resource") if has_place else None
    return OutlinedStep(
        id=vertex.id,
        ports=vertex.ports,
        inputs=vertex.inputs,
        most_inputs=vertex.most_inputs,
        waits=sorted(vertex.waits),
        looks_up=sorted(vertex.looks_up),
        known=spec is not None,
        resource=None if resource is None else str(resource),
        reads=has_place and vertex.most_inputs == 0,
        writes=has_place and vertex.most_inputs != 0,
        bound=_bound(vertex),
        variables=preview_variables(vertex.planned) if spec and spec.binds and vertex.planned else {},
    )


def _bound(vertex: Vertex) -> dict[str, list[str]]:
    """As they are written, so that they are drawn even while the step has mistakes."""
    offered = vertex.spec.settings["properties"] if vertex.spec and vertex.spec.binds else {}
    bound = {}
    for key in (key for key in DIRECTIONS if key in offered):
        written = getattr(vertex.written, key) or vertex.written.settings.get(key)
        entries = written if isinstance(written, list) else [written]
        names = (entry.get("resource") if isinstance(entry, dict) else entry for entry in entries)
        bound[key] = [name for name in names if name and isinstance(name, str)]
    return bound


def _fire_times(written: Any) -> list[datetime]:
    try:
        return [moment(tick) for tick in islice(schedule.ticks(Trigger.model_validate(written), time.time()), 3)]
    except (Invalid, ValidationError):
        return []  # The mistake is among the others.
