"""Storing drafts as new versions: all of them, or none."""

import difflib

from towpath.definitions import yaml_edit, yaml_text
from towpath.definitions.document import Document
from towpath.definitions.sharing import SHARING_KINDS
from towpath.definitions.workflow import Workflow
from towpath.errors import Invalid, Problem
from towpath.node.drafts import Drafts, require_authorship
from towpath.node.operation import Call
from towpath.planning.planner import Planner
from towpath.store.definitions import Content
from towpath.triggers.schedule import cursor_keys
from towpath.views.definitions import Change


def save(call: Call, drafts: Drafts, message: str, *, dry_run: bool = False) -> list[Change]:
    store, changes = call.node.store, []
    with store.atomic():
        planner, uses = drafts.check()
        _check_dependants(call, drafts, planner)
        _check_hooks(call, drafts)
        shared = {key: document for key, document in drafts.documents.items() if key[0] in SHARING_KINDS}
        for key, document in shared.items():
            uses[key] = call.node.dataspace.check(document, planner.catalog)
        for (kind, name), document in drafts.documents.items():
            if kind == "workflow":
                call.node.library.permitted_resources(planner.plan(document), call.actor.unless_admin)
            current = store.definitions.current(kind, name)
            # What came as data is written into the stored text, which so keeps its comments.
            text = drafts.texts[kind, name] or (current.content.text if current and current.content else "")
            content = content_of(document, text)
            if current and current.content and _same(current.content, content):
                changes.append(Change(kind=kind, name=name, action="none", version=current.version))
                continue
            if current:
                require_authorship(call, call.node.library.document(current))
            change = Change(kind=kind, name=name, action="update" if current else "create")
            change.diff = difference(current.content, content, f"version {current.version}", "new") if current else ""
            if not dry_run:
                change.version = store.definitions.add_version(
                    kind, name, content, author=call.actor.name, message=message, uses=uses[kind, name]
                )
                if isinstance(document.model, Workflow):
                    store.triggers.keep_cursors(name, cursor_keys(document.model))
                call.audit(change.action, f"{kind}/{name}", f"version {change.version}")
            changes.append(change)
        for change in (each for each in changes if (each.kind, each.name) in shared and each.action != "none"):
            if not dry_run:
                change.note = call.node.dataspace.stored(
                    call.node.library.get(change.kind, change.name), call.actor.name
                )
        for change in (each for each in changes if each.action == "update" and each.kind not in SHARING_KINDS):
            change.note = _pin_note(call, change)
    call.node.definitions_changed()
    return changes


def _pin_note(call: Call, change: Change) -> str:
    users = call.node.store.definitions.dependants(change.kind, change.name)
    offerings = [name for kind, name in users if kind == "offering"]
    return " ".join(
        f"The offering '{name}' keeps its pinned version until an admin runs `towpath pin {name}`."
        for name in offerings
    )


def content_of(document: Document, text: str) -> Content:
    """The document is the truth: wherever `text` disagrees with it, the text changes."""
    specs = {reference: spec.model_dump() for reference, spec in document.specs.items()}
    base = None if document.follows_data_root else document.base
    text = yaml_edit.rewrite(text, document.data)
    return Content(document.data, base, document.root is not None, document.code, specs, text)


def text_of(content: Content) -> str:
    return content.text or yaml_text.dump([content.document])


def _same(stored: Content, new: Content) -> bool:
    # Compared as text: the order of keys can matter, as among routes, and 1 is not true.
    same_data = repr(sorted(stored.document.items())) == repr(sorted(new.document.items()))
    return same_data and all(getattr(stored, part) == getattr(new, part) for part in ("text", "code", "specs", "base"))


def _check_dependants(call: Call, drafts: Drafts, planner: Planner) -> None:
    """A change must not break a stored workflow that works now."""
    library, definitions = call.node.library, call.node.store.definitions
    affected = {each for key in drafts.documents for each in definitions.dependants(*key)} - drafts.documents.keys()
    before, problems = Planner(library), []
    for kind, name in sorted(affected):
        broken = _problems(planner, document := library.get(kind, name))
        if broken and not _problems(before, document):
            problems += [Problem(f"This change would break it. {p.message}", p.field, p.file) for p in broken]
    if problems:
        raise Invalid(*problems)


def _check_hooks(call: Call, drafts: Drafts) -> None:
    taken: dict[str, str] = {}
    for document in drafts.documents.values():
        triggers = document.model.triggers if isinstance(document.model, Workflow) else []
        for index, hook in ((n, each.webhook) for n, each in enumerate(triggers) if each.webhook):
            call.node.registry.refresh()
            stored = (armed.name for armed, _ in call.node.registry.listeners("webhook", hook))
            if owner := taken.get(hook) or next((n for n in stored if ("workflow", n) not in drafts.documents), None):
                message = f"'{owner}' has this webhook already. To start several workflows, use an `event`."
                raise Invalid(document.problem(("triggers", index, "webhook"), message))
            taken[hook] = document.name


def _problems(planner: Planner, document: Document) -> list[Problem]:
    try:
        planner.check(document)
    except Invalid as error:
        return error.problems
    return []


def difference(old: Content | None, new: Content | None, old_label: str, new_label: str) -> str:
    before, after = _texts(old), _texts(new)
    return "".join(
        line
        for part in dict.fromkeys([*before, *after])
        for line in difflib.unified_diff(
            before.get(part, []), after.get(part, []), f"{old_label}{part}", f"{new_label}{part}"
        )
    )


def _texts(content: Content | None) -> dict[str, list[str]]:
    if content is None:
        return {}
    texts = {"": text_of(content), ": folder": content.base or "the data root"}
    texts |= {f": {file}": text for file, text in content.code.items()}
    return {part: [line + "\n" for line in text.splitlines()] for part, text in texts.items()}
