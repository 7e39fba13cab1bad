"""Storing drafts as new versions: all of them, or none."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Any

from towpath.definitions import yaml_edit
from towpath.definitions.document import Document
from towpath.definitions.sharing import SHARING_KINDS
from towpath.definitions.workflow import Workflow
from towpath.errors import Conflict, Forbidden, Invalid, Locked, Problem
from towpath.node.differences import difference, without_shared_steps
from towpath.node.drafts import Drafts, require_authorship
from towpath.node.operation import Call
from towpath.node.references import note_on_missing
from towpath.node.regeneration import refuse_if_generated
from towpath.planning.catalog import Key
from towpath.planning.generators import SOURCE_KINDS, GeneratedWorkflow
from towpath.planning.planner import Planner
from towpath.store.definitions import Content, Version
from towpath.triggers.schedule import cursor_keys
from towpath.views.definitions import Change


def save(call: Call, drafts: Drafts, message: str, *, dry_run: bool = False) -> list[Change]:
    """The changes to the drafts, in their order, and then those to generated workflows."""
    with call.node.store.atomic():
        changes = _Saving(call, drafts, message, dry_run).all()
    call.node.definitions_changed()
    return changes


def regenerate_without(call: Call, kind: str, name: str, *, force: bool) -> list[Change]:
    """For the transaction that has just deleted a definition."""
    if kind not in SOURCE_KINDS:
        return []
    drafts = Drafts(call)
    drafts.deleted.append((kind, name))
    try:
        return _Saving(call, drafts, f"Deleted the {kind} '{name}'", dry_run=False, force=force).all()
    except Invalid as error:
        raise Conflict(f"Without the {kind} '{name}', workflows cannot be generated:\n{error}") from None


@dataclass
class _Saving:
    call: Call
    drafts: Drafts
    message: str
    dry_run: bool
    force: bool = False

    def all(self) -> list[Change]:
        call, drafts = self.call, self.drafts
        self._keep_authors()
        planner, uses = drafts.check(saving=True)
        generated = drafts.generated
        for key in drafts.documents.keys() - generated.removed.keys():
            refuse_if_generated(call, *key)
        documents = drafts.documents | generated.changed
        _check_dependants(call, documents, generated.removed.keys(), planner)
        _check_hooks(call, documents, generated.removed.keys())
        shared = {key: document for key, document in documents.items() if key[0] in SHARING_KINDS}
        for key, document in shared.items():
            uses[key] = call.node.dataspace.check(document, generated.catalog)
        for document in documents.values():
            self._require_privileges(document, uses[document.kind, document.name], planner)
        self._refuse_removing_what_is_used(documents)
        removals = [self._remove(key, source) for key, source in generated.removed.items() if key not in documents]
        changes = [self._store(document, uses[key]) for key, document in documents.items()]
        if not self.dry_run:
            call.node.store.generated.update_uses(generated.uses)
        for change in changes:
            key = change.kind, change.name
            if key in shared and change.action != "none" and not self.dry_run:
                change.note = call.node.dataspace.stored(call.node.library.get(*key), call.actor.name)
            if change.action == "update" and key not in shared:
                change.note = _pin_note(call, change)
            if draft := drafts.documents.get(key):
                change.note = f"{change.note} {note_on_missing(call.node.engine.references, draft)}".strip()
        return self._explained([*changes, *removals])

    def _keep_authors(self) -> None:
        """A source that is applied unchanged gets no version, so it goes into workflows as its stored author's."""
        library = self.call.node.library
        library.refresh()
        for key, draft in self.drafts.documents.items():
            stored = library.find(*key) if key[0] in SOURCE_KINDS else None
            if stored and (stored.root or draft.root):
                current = self.call.node.store.definitions.current(*key)
                if current and current.content and _same(current.content, self._content(draft, current)):
                    draft.root, draft.author = stored.root, stored.author

    def _content(self, draft: Document, current: Version | None) -> Content:
        # What came as data is written into the stored text, which so keeps its comments.
        stored = current.content if current else None
        text = self.drafts.texts[draft.kind, draft.name] or (stored.text if stored else "")
        if draft in self.drafts.verbatim or (
            text and stored and text == stored.text and _same_data(stored, draft.data)
        ):
            return content_of(draft, text)
        # The document is the truth: wherever the text disagrees with it, the text changes.
        return content_of(draft, yaml_edit.rewrite(text, draft.data))

    def _require_privileges(self, document: Document, uses: set[Key], planner: Planner) -> None:
        library = self.call.node.library
        if document.kind in SOURCE_KINDS:
            library.require_allowed([name for kind, name in uses if kind == "resource"], [self.call.actor.unless_admin])
        if document.kind != "workflow":
            return
        plan = planner.plan(planner.catalog.find("workflow", document.name) or document)  # Perhaps its stand-in.
        resources = library.permitted_resources(plan, self.call.actor.unless_admin)
        if isinstance(document, GeneratedWorkflow) and document.designers:
            library.require_allowed(resources, [*document.designers])
            if any(document.python_references()):
                raise Forbidden(f"'{document.name}' would name a Python file, which only an admin's workflow may.")

    def _refuse_removing_what_is_used(self, documents: dict[Key, Document]) -> None:
        generated = self.drafts.generated
        for key in generated.removed.keys() - documents.keys():
            users = [
                each
                for each in self.call.node.store.definitions.dependants(*key)
                if not (each in documents or each in generated.removed or each in generated.uses)
            ]
            if users and not self.force:
                names = ", ".join(f"{kind} {name}" for kind, name in users[:50])
                raise Conflict(f"This would remove the workflow '{key[1]}', which is in use by: {names}.")

    def _store(self, document: Document, uses: set[Key]) -> Change:
        call, store, kind, name = self.call, self.call.node.store, document.kind, document.name
        current = store.definitions.current(kind, name)
        if isinstance(document, GeneratedWorkflow):
            source, content = (document.source.kind, document.source.name), content_of(document, "")
        else:
            source, content = None, self._content(document, current)
            if current and current.content and _same(current.content, content):
                return Change(kind=kind, name=name, action="none", version=current.version)
            if current:
                require_authorship(call, call.node.library.document(current))
        change = Change(kind=kind, name=name, action="update" if current else "create")
        if current and current.content:
            old, new = without_shared_steps(current.content, content) if source else (current.content, content)
            change.diff = difference(old, new, f"version {current.version}", "new")
        if not self.dry_run:
            if isinstance(document, GeneratedWorkflow):
                store.locks.derive(kind, name, ((part.kind, part.name) for part in document.parts))
            # The author of a confined version is the one whom its resources must allow.
            author = document.author if source and document.root else call.actor.name
            change.version = store.definitions.add_version(
                kind, name, content, author=author, message=self.message, uses=uses
            )
            if isinstance(document.model, Workflow):
                store.triggers.keep_cursors(name, cursor_keys(document.model))
                store.generated.set_source(name, source)
            if kind == "sign_on" and current and current.content:
                from towpath.node.sign_on import end_sessions

                end_sessions(call.node, name, current.content.document, content.document)
            call.audit(change.action, f"{kind}/{name}", f"version {change.version}")
        return change

    def _remove(self, key: Key, source: Key) -> Change:
        store, (kind, name) = self.call.node.store, key
        change = Change(kind=kind, name=name, action="delete", generated_from="/".join(source))
        if not self.dry_run:
            change.version = store.definitions.add_version(
                kind, name, None, author=self.call.actor.name, message=self.message
            )
            store.generated.set_source(name, None)
            store.triggers.keep_cursors(name, ())
            if not store.definitions.current(*source):  # Or a suspension would not outlast a spell without loads.
                store.triggers.resume(name)
            self.call.audit("delete", f"{kind}/{name}", f"version {change.version}")
        return change

    def _explained(self, changes: list[Change]) -> list[Change]:
        """With the generated workflows that stay as they are, and what the generators had to say."""
        generated, by_key = self.drafts.generated, {(each.kind, each.name): each for each in changes}

        def change_of(key: Key) -> Change:
            if key not in by_key:
                version = self.call.node.library.get(*key).version
                by_key[key] = Change(kind=key[0], name=key[1], action="none", version=version)
            return by_key[key]

        for key, workflow in generated.workflows.items():
            if key in by_key or any((part.kind, part.name) in self.drafts.documents for part in workflow.parts):
                change = change_of(key)
                change.generated_from, change.details = workflow.data["generated_from"], workflow.details
        for key, notes in generated.notes.items():
            change = change_of(key)
            change.note = " ".join(filter(None, [change.note, *notes]))
        return list(by_key.values())


def _pin_note(call: Call, change: Change) -> str:
    users = call.node.store.definitions.dependants(change.kind, change.name)
    offerings = [name for kind, name in users if kind == "offering"]
    return " ".join(
        f"The offering '{name}' keeps its pinned version until an admin moves the pin:"
        f" on its page, or with `towpath pin {name}`."
        for name in offerings
    )


def content_of(document: Document, text: str) -> Content:
    specs = {reference: spec.model_dump() for reference, spec in document.specs.items()}
    base = None if document.follows_data_root else document.base
    return Content(document.data, base, document.root is not None, document.code, specs, text, document.tables)


def _same(stored: Content, new: Content) -> bool:
    parts = ("text", "code", "specs", "base")
    return _same_data(stored, new.document) and all(getattr(stored, part) == getattr(new, part) for part in parts)


def _same_data(stored: Content, data: dict[str, Any]) -> bool:
    # Compared as text: the order of keys can matter, as among routes, and 1 is not true.
    return repr(sorted(stored.document.items())) == repr(sorted(data.items()))


def _check_dependants(call: Call, documents: dict[Key, Document], removed: Set[Key], planner: Planner) -> None:
    """A change must not break a stored workflow that works now."""
    library, definitions = call.node.library, call.node.store.definitions
    affected = {each for key in documents for each in definitions.dependants(*key)} - documents.keys() - removed
    before, problems = Planner(library), []
    for kind, name in sorted(affected):
        with call.node.store.locks.blindly() as locked:
            broken = _problems(planner, document := library.get(kind, name))
            if not broken or _problems(before, document):
                continue
        if locked:
            raise Locked(locked, f"This change would break the {kind} '{name}'. {Locked(locked)}")
        problems += [Problem(f"This change would break it. {p.message}", p.field, p.file) for p in broken]
    if problems:
        raise Invalid(*problems)


def _check_hooks(call: Call, documents: dict[Key, Document], removed: Set[Key]) -> None:
    taken: dict[str, str] = {}
    replaced = documents.keys() | removed
    for document in documents.values():
        triggers = document.model.triggers if isinstance(document.model, Workflow) else []
        for index, hook in ((n, each.webhook) for n, each in enumerate(triggers) if each.webhook):
            call.node.registry.refresh()
            stored = (armed.name for armed, _ in call.node.registry.listeners("webhook", hook))
            if owner := taken.get(hook) or next((n for n in stored if ("workflow", n) not in replaced), None):
                message = f"'{owner}' has this webhook already. To start several workflows, use an `event`."
                raise Invalid(document.problem(("triggers", index, "webhook"), message))
            taken[hook] = document.name


def _problems(planner: Planner, document: Document) -> list[Problem]:
    try:
        planner.check(document)
    except Invalid as error:
        return error.problems
    return []
