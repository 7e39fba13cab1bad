"""What a restore holds back until an admin has said that it still stands."""

import msgspec

from towpath.dataspace.statements import Stance, read
from towpath.errors import Invalid
from towpath.node.library import Library
from towpath.store import Store, restoring
from towpath.store.restoring import Hold
from towpath.store.sharing import Signed
from towpath.triggers.registry import Registry
from towpath.views.maintenance import HeldBack

_PAUSER = "the restore"
_REASONS = {
    "user": "Their password does not work: they may have left, or changed it, since the backup.",
    "token": "It does not work: it may have been revoked since the backup.",
    "contract": "This node's signature does not count: it may have been revoked, or used up, since the backup.",
    "offering": "Prometheus-X connectors are refused: its key or contracts may have been withdrawn since the backup.",
    "rejects": "They cannot be replayed: that may have been done since the backup. Discard those first.",
    "workflow": "It collects nothing: it may have used further sequence numbers since the backup.",
}


def hold_back(store: Store) -> None:
    restoring.hold_access(store.database)
    (registry := Registry(store, library := Library(store, ""))).refresh()
    for armed in (armed for armed in registry.workflows.values() if armed.collects):
        restoring.hold(store.database, "workflow", armed.name)
        store.triggers.pause(armed.name, _PAUSER)
    for workflow, *_ in store.rejects.open_counts():
        restoring.hold(store.database, "rejects", workflow)
    for name in library.names("offering"):
        if getattr(library.get("offering", name).model, "prometheus_x", None):
            restoring.hold(store.database, "offering", name)
    own = (store.sharing.identity() or {}).get("name")
    for contract in store.sharing.contracts_with_stances():
        # Partners' signatures are forgotten, so that they are asked again, and can answer with a revocation.
        for signed, _ in store.sharing.stances(contract):
            if read(signed, Stance).verdict == "signed":
                restoring.forget_stance(store.database, contract, signed.by)
                if signed.by == own:
                    restoring.hold(store.database, "contract", contract, msgspec.to_builtins(signed))


def listed(store: Store) -> list[HeldBack]:
    return [
        HeldBack(
            kind=kind,
            name=name,
            reason=_REASONS[kind],
            last_sequence=last if kind == "workflow" and (last := store.batches.queue(name).sequence) >= 0 else None,
        )
        for kind, name, _ in restoring.holds(store.database)
    ]


def release(store: Store, held: Hold, last_sequence: int | None = None) -> None:
    match held.kind:
        case "user":
            restoring.release_user(store.database, held)
        case "token":
            restoring.release_token(store.database, held)
        case "contract":
            signed = msgspec.convert(held.detail, Signed)
            store.sharing.set_stance_if_newer(held.name, signed, read(signed, Stance).at)
        case "workflow":
            if last_sequence is not None:
                if last_sequence < (known := store.batches.queue(held.name).sequence):
                    raise Invalid(f"'{held.name}' had reached sequence number {known} before the backup.")
                restoring.set_last_sequence(store.database, held.name, last_sequence)
            if store.triggers.paused().get(held.name) == _PAUSER:
                store.triggers.resume(held.name)
    restoring.forget(store.database, held)
