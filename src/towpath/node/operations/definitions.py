"""The definition store, for every kind."""

from contextlib import nullcontext
from typing import Annotated, Any

from pydantic import Field

from towpath.definitions.document import Document
from towpath.definitions.kinds import KINDS
from towpath.definitions.sharing import SHARING_KINDS
from towpath.definitions.spec import ServiceSpec
from towpath.errors import Conflict, Invalid, Locked, NotFound, Stale
from towpath.node.changes import regenerate_without, save
from towpath.node.describing import describe_packages
from towpath.node.differences import difference, text_of
from towpath.node.drafts import Drafts, owner_of, require_authorship
from towpath.node.library import known_kind
from towpath.node.operation import Call, moment, operation
from towpath.node.regeneration import refuse_if_generated
from towpath.node.upkeep import is_as_shipped
from towpath.planning.catalog import builtin_services
from towpath.planning.schema import definitions_schema
from towpath.planning.services import service_spec
from towpath.store.definitions import Content, Version
from towpath.views.access import Role
from towpath.views.definitions import Application, Change, Dependant, Listed, Rollback, Source, VersionInfo, Written

VersionNumber = Annotated[int, Field(ge=1, le=2**31)]


@operation("POST /apply", Role.DESIGNER)
async def apply(call: Call, body: Application) -> list[Change]:
    """Store definitions, all or none. An unchanged one makes no version."""
    drafts = Drafts(call)
    await drafts.add_sources(body.sources)
    return save(call, drafts, body.message, dry_run=body.dry_run)


@operation("GET /kinds", Role.VIEWER)
async def list_kinds(call: Call) -> list[str]:
    """The kinds of definition."""
    return list(KINDS)


@operation("GET /definitions/{kind}", Role.VIEWER)
async def list_definitions(call: Call, kind: str) -> list[Listed]:
    """The current definitions of a kind. Services include the built-in ones."""
    locks = call.node.store.locks
    specs = {spec.name: spec for spec in await list_services(call)} if kind == "service" else {}
    listed = [
        Listed(kind=kind, name=spec.name, description=spec.summary, version=None, limitations=spec.limitations)
        for spec in specs.values()
        if spec.function or spec.package
    ]
    sources = call.node.store.generated.sources() if kind == "workflow" else {}
    for each in call.node.store.definitions.all_current(known_kind(kind)):
        spec, locked = specs.get(each.name), locks.withheld(kind, each.name)
        written = each.content.document.get("description", "") if not locked and each.content else ""
        listed.append(
            Listed(
                kind=kind,
                name=each.name,
                description=spec.summary if spec else str(written),
                version=each.version,
                author=each.author,
                owner=None if locked else owner_of(call, kind, each.name),
                encrypted=bool(locks.guards(f"{kind}/{each.name}")),
                locked=locked,
                updated_at=moment(each.created_at),
                generated_from="/".join(sources.get(each.name, ())) or None,
                limitations=spec.limitations if spec else [],
            )
        )
    return listed


@operation("GET /services", Role.VIEWER)
async def list_services(call: Call) -> list[ServiceSpec]:
    """Every service's settings, ports and limitations."""
    await describe_packages(call.node)
    return call.node.library.services()


@operation("GET /services/{name}", Role.VIEWER)
async def get_service(call: Call, name: str) -> ServiceSpec:
    """One service's settings, ports and limitations."""
    found = builtin_services().get(name) or next(
        (each for each in await list_services(call) if each.name == name), None
    )
    return found or service_spec(call.node.library.get("service", name))


@operation("GET /schema", Role.VIEWER)
async def get_schema(call: Call) -> dict[str, Any]:
    """A JSON Schema of all definitions, with the settings of this node's services."""
    return definitions_schema(await list_services(call))


@operation("GET /definitions/{kind}/{name}", Role.VIEWER)
async def get_definition(call: Call, kind: str, name: str, version: VersionNumber | None = None) -> dict[str, Any]:
    """The document, plus its `version`, which is also the ETag."""
    number, content = stored_content(call, kind, name, version)
    return content.document | {"version": number}


@operation("GET /definitions/{kind}/{name}/text", Role.VIEWER)
async def get_definition_text(call: Call, kind: str, name: str, version: VersionNumber | None = None) -> Written:
    """The YAML as it was written, comments and all."""
    number, content = stored_content(call, kind, name, version)
    return Written(text=text_of(content), version=number)


def stored_content(call: Call, kind: str, name: str, version: int | None = None) -> tuple[int, Content]:
    found = _version(call, kind, name, version)
    if not found.content:
        raise NotFound(f"Version {version} of '{name}' is its deletion.")
    return found.version, found.content


@operation("PUT /definitions/{kind}/{name}", Role.DESIGNER)
async def put_definition(
    call: Call, kind: str, name: str, body: dict[str, Any], message: str = "", if_match: str | None = None
) -> dict[str, Any]:
    """Create or replace one definition. Replacing names the version that it is based on, in If-Match or `version`."""
    data = {"kind": known_kind(kind), "name": name} | body
    based_on = data.pop("version", None)
    based_on = if_match or (None if based_on is None else str(based_on))
    return data | {"version": (await replace(call, kind, name, data, based_on, message=message)).version}


async def replace(
    call: Call, kind: str, name: str, data: dict[str, Any], based_on: str | None, *, text: str = "", message: str = ""
) -> Change:
    library = call.node.library
    if (data["kind"], data["name"]) != (kind, name):
        raise Invalid(f"The document's kind and name must be those in the address: {kind} and {name}.")
    current = call.node.store.definitions.current(kind, name)
    document, content = Document(data, library.data_root, follows_data_root=True), current and current.content
    if content and content.base:  # An edit leaves its relative paths and its code as they were.
        document.base, document.follows_data_root = content.base, False
    drafts = Drafts(call)
    await drafts.add(document, content.code if content else {}, text)
    _refuse_if_stale(call, kind, name, based_on)
    return save(call, drafts, message[:2000])[0]


def _refuse_if_stale(call: Call, kind: str, name: str, based_on: str | None) -> None:
    definitions = call.node.store.definitions
    current = definitions.current(kind, name)
    if based_on is None or (based_on == "*" and current):
        return
    expected = based_on.removeprefix("W/").strip('"')
    if expected == (str(current.version) if current else "0"):
        return
    if not current:
        raise Stale(f"The {kind} '{name}' does not exist any more. Save it without a version to create it.")
    base = definitions.version(kind, name, int(expected)) if expected.isdecimal() and len(expected) < 10 else None
    diff = difference(
        base.content if base else None, current.content, f"version {expected}", f"version {current.version}"
    )
    raise Stale(f"{current.author} has saved version {current.version} of '{name}' in the meantime:\n{diff}")


@operation("DELETE /definitions/{kind}/{name}", Role.DESIGNER, status=204)
async def delete_definition(call: Call, kind: str, name: str, force: bool = False, if_match: str | None = None) -> None:
    """Refused while anything uses it, unless an admin forces it. Its history, runs and logs remain.

    Forcing takes no password: an encrypted history stays encrypted, and whoever has the password can roll back.
    """
    store = call.node.store
    if force:
        call.actor.require(Role.ADMIN, "Forcing a delete")
    with store.atomic(), store.locks.blindly() if force else nullcontext():
        require_authorship(call, document := call.node.library.get(kind, name))
        refuse_if_generated(call, kind, name)
        _refuse_if_stale(call, kind, name, if_match)
        if not force and (users := await list_dependants(call, kind, name)):
            names = ", ".join(f"{each.kind} {each.name}" for each in users[:50])
            raise Conflict(f"The {kind} '{name}' is in use by: {names}. Remove those first, or have an admin force it.")
        version = store.definitions.add_version(kind, name, None, author=call.actor.name, message="Deleted")
        call.audit("force-delete" if force else "delete", f"{kind}/{name}", f"version {version}")
        if kind == "workflow":
            store.triggers.keep_cursors(name, ())
        if kind in ("workflow", "instances") and not store.definitions.current("workflow", name):
            store.triggers.resume(name)
        if kind == "sign_on":
            from towpath.node.sign_on import end_sessions

            end_sessions(call.node, name)
        if kind in SHARING_KINDS:
            call.node.dataspace.deleted(document, call.actor.name)
        regenerate_without(call, kind, name, force=force)
    call.node.definitions_changed()


@operation("GET /definitions/{kind}/{name}/dependants", Role.VIEWER)
async def list_dependants(call: Call, kind: str, name: str) -> list[Dependant]:
    """The definitions that refer to it, and the active runs that use it."""
    store = call.node.store
    found = store.definitions.dependants(known_kind(kind), name)
    for run in store.runs.active():
        with store.locks.as_node():  # What refers to what is not encrypted.
            pinned = [("workflow", run.workflow, run.version), *store.runs.plan(run.plan_id).uses]
        if any(each[:2] == (kind, name) and each[2] for each in pinned):
            found.append(("run", run.id))
    return [Dependant(kind=each, name=its_name) for each, its_name in found]


@operation("GET /definitions/{kind}/{name}/versions", Role.VIEWER)
async def get_history(call: Call, kind: str, name: str) -> list[VersionInfo]:
    """Every version, newest first."""
    history = call.node.store.definitions.history(known_kind(kind), name) or [_version(call, kind, name, None)]
    return [
        VersionInfo(
            version=v.version,
            author=v.author,
            message=v.message,
            created_at=moment(v.created_at),
            deleted=v.deleted,
        )
        for v in history
    ]


@operation("GET /definitions/{kind}/{name}/diff", Role.VIEWER)
async def get_diff(call: Call, kind: str, name: str, old: VersionNumber, new: VersionNumber) -> str:
    """A unified diff of two versions, with their Python files."""
    contents = (_version(call, kind, name, number).content for number in (old, new))
    return difference(next(contents), next(contents), f"version {old}", f"version {new}")


@operation("POST /definitions/{kind}/{name}/rollback", Role.DESIGNER)
async def roll_back(call: Call, kind: str, name: str, body: Rollback) -> Change:
    """Make a new version with the content of an old one."""
    old = _version(call, kind, name, body.version)
    if not old.content:
        raise Invalid(f"Version {old.version} of '{name}' is its deletion. Choose an earlier one.")
    drafts = Drafts(call)
    await drafts.add(call.node.library.document(old), old.content.code, old.content.text)
    return save(call, drafts, body.message or f"Rolled back to version {old.version}")[0]


@operation("GET /export", Role.VIEWER)
async def export(
    call: Call, kind: str | None = None, name: str | None = None, skip_locked: bool = False
) -> list[Source]:
    """Current definitions as files that `apply` takes. Secrets are never in them; encrypted ones come decrypted."""
    definitions = call.node.store.definitions
    if kind and name:
        versions = [_version(call, kind, name, None)]
    else:
        versions = [v for each in ([known_kind(kind)] if kind else KINDS) for v in definitions.all_current(each)]
        generated = call.node.store.generated.sources()  # Applying their sources makes them again.
        versions = [v for v in versions if not (v.kind == "workflow" and v.name in generated)]
        with call.node.store.locks.as_node():
            versions = [v for v in versions if not is_as_shipped(v)]  # Every node has its own.
    locked = {v: call.node.store.locks.withheld(v.kind, v.name) for v in versions}
    if not skip_locked and (missing := set[str]().union(*locked.values())):
        raise Locked(missing)
    return [
        Source(text=text_of(v.content), file=f"{v.name}.{v.kind}.yaml", code=v.content.code)
        for v in versions
        if not locked[v] and v.content
    ]


def _version(call: Call, kind: str, name: str, number: int | None) -> Version:
    number = number or call.node.library.get(kind, name).version or 0
    if not (found := call.node.store.definitions.version(known_kind(kind), name, number)):
        raise NotFound(f"The {kind} '{name}' has no version {number}. `towpath history` lists them.")
    return found
