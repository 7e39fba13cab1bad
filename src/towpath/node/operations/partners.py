"""This node's identity, its partners' catalogues, and the pins of its own offerings."""

import asyncio
from typing import Any

from towpath.dataspace.pinned_references import KIND
from towpath.dataspace.terms import catalogue_of
from towpath.errors import Invalid, Locked, Stale, TowpathError
from towpath.node.differences import difference
from towpath.node.operation import Call, moment, operation
from towpath.store import StoreError
from towpath.store.definitions import Content
from towpath.views.access import Role
from towpath.views.sharing import Catalogue, NewIdentity, Pin, PinMove


@operation("GET /identity", Role.VIEWER)
async def get_identity(call: Call) -> dict[str, Any] | None:
    """This node's participant document, for its partners to apply. Null until it has one."""
    return call.node.store.sharing.identity()


@operation("PUT /identity", Role.ADMIN)
async def set_identity(call: Call, body: NewIdentity) -> dict[str, Any]:
    """Name this node and say where partners reach it. Its key is made once and then kept."""
    call.node.library.refresh()
    own = call.node.dataspace.directory.set_identity(body)
    call.audit("identity", f"participant/{own.name}", own.url)
    return own.model_dump(exclude_defaults=True)


@operation("GET /catalogues", Role.VIEWER)
async def list_catalogues(call: Call, participant: str | None = None) -> list[Catalogue]:
    """What this node and each partner offer, fetched now. One that cannot be reached has an `error`."""
    space = call.node.dataspace
    call.node.library.refresh()
    own = space.directory.own.name

    async def fetch(name: str) -> Catalogue:
        try:
            return Catalogue(participant=name, own=name == own, offerings=await catalogue_of(name, space.wire))
        except StoreError:
            raise
        except TowpathError as error:
            return Catalogue(participant=name, own=name == own, error=str(error))

    readable = (name for name in space.directory.names() if not call.node.store.locks.withheld("participant", name))
    names = [space.directory.get(participant).name] if participant else list(readable)
    catalogues = await asyncio.gather(*map(fetch, names))
    for catalogue in (each for each in catalogues if each.own):  # It was fetched as partners see it.
        catalogue.offerings = [each for each in catalogue.offerings if _is_readable(call, each.name)]
    return list(catalogues)


def _is_readable(call: Call, offering: str) -> bool:
    pin = call.node.store.sharing.pin(offering)
    locks = call.node.store.locks
    return not locks.still_locked(locks.guards(f"offering/{offering}", *(pin.versions if pin else ())))


@operation("GET /offerings/{name}/pin", Role.VIEWER)
async def get_pin(call: Call, name: str) -> Pin:
    """The versions that an offering releases with, and how the current ones differ."""
    node, document = call.node, call.node.library.get("offering", name)
    pin, problem = node.store.sharing.pin(name), None
    assert pin
    references = node.dataspace.offerings.references
    try:
        release = node.dataspace.offerings.plan(document, node.library, pinned=False)
        node.engine.references.values(release.refs)
        current = {key: version for key, version in release.uses.items() if version} | references.current(release.refs)
    except (StoreError, Locked):
        raise
    except TowpathError as error:
        current, problem = {}, str(error)

    def content(key: str, versions: dict[str, int]) -> Content | None:
        kind, _, its_name = key.partition("/")
        found = node.store.definitions.version(kind, its_name, versions[key]) if key in versions else None
        return found.content if found else None

    changed = [key for key in pin.versions | current if not problem and pin.versions.get(key) != current.get(key)]
    diff = "".join(
        references.difference(key, pin.versions)
        if key.startswith(KIND)
        else difference(content(key, pin.versions), content(key, current), f"{key}, pinned", f"{key}, current")
        for key in changed
    )
    about = {"offering": name, "number": pin.number, "pinned_by": pin.pinned_by, "pinned_at": moment(pin.pinned_at)}
    return Pin(**about, pinned=pin.versions, current=current, diff=diff, problem=problem)


@operation("POST /offerings/{name}/pin", Role.ADMIN)
async def move_pin(call: Call, name: str, body: PinMove) -> Pin:
    """Release with the current versions from now on. They must be the ones whose diff was shown."""
    node = call.node
    with node.store.atomic():
        shown = await get_pin(call, name)
        if shown.problem:
            raise Invalid(shown.problem)
        if shown.current != body.versions:
            raise Stale("A definition has changed since its diff was shown. Look at it again.")
        if shown.current != shown.pinned:
            node.dataspace.offerings.pin(node.library.get("offering", name), call.actor.name, move=True)
            call.audit("pin", f"offering/{name}", ", ".join(f"{key} {number}" for key, number in body.versions.items()))
    return await get_pin(call, name)
