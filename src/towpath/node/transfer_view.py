"""A transfer as users see it, from this node's legs of it."""

from collections.abc import Container
from typing import Any

from towpath.dataspace.receiver import current_hop, delivered_key, delivered_name
from towpath.dataspace.statements import Receipt, read
from towpath.definitions.sharing import Contract
from towpath.errors import NotFound
from towpath.node.node import Node
from towpath.node.operation import moment
from towpath.store.legs import Leg
from towpath.store.run_locks import HIDDEN
from towpath.views.transfers import HopView, Note, Release, Transfer

_SHOWN_AS = {"ordering": "pending", "awaiting": "pending", "storing": "running", "sent": "completed"}


def legs_of(node: Node, transfer: str) -> list[Leg]:
    if not (legs := node.store.legs.of_transfer(transfer)):
        raise NotFound(f"There is no transfer '{transfer}'. `towpath transfers` lists them.")
    return legs


async def transfer_views(node: Node, transfers: list[str]) -> list[Transfer]:
    all_legs = [legs_of(node, each) for each in transfers]
    delivered = (legs[-1] for legs in all_legs if legs[-1].is_receiver and legs[-1].state == "completed")
    gone = await node.spool.known_missing(delivered_key(leg.lineage) for leg in delivered)
    return [transfer_view(node, legs, gone) for legs in all_legs]


def transfer_view(node: Node, legs: list[Leg], gone: Container[str] = ()) -> Transfer:
    """`gone` has the keys of results that the spool no longer holds."""
    last = legs[-1]
    receiver = last if last.is_receiver else None
    receipts = [read(each, Receipt) for each in max((leg.receipts for leg in legs), key=len)]
    # A hop of this node knows more of its own failure than the receiver was told.
    failed = next((leg for leg in legs if leg.state == "failed"), None) if last.state != "completed" else None
    ended = last if last.ended_at or not failed else failed
    kept = receiver and receiver.state == "completed" and delivered_key(receiver.lineage) not in gone
    roles = ("consumer" if leg.is_receiver else "hop" if leg.position else "provider" for leg in legs)
    # An error from before the encryption may quote the run.
    veiled = any(leg.run and node.store.run_locks.withheld(leg.run) for leg in legs)
    return Transfer.model_validate(
        {
            "id": last.transfer,
            "contract": last.contract,
            "roles": list(dict.fromkeys(roles)),
            "status": ended.state if ended.ended_at else "running",
            "reason": None
            if ended.ended_at
            else last.reason or ("It has been passed on." if last.state == "sent" else None),
            "error": failed and (HIDDEN if veiled else failed.error),
            "acknowledged": last.state != "ordering" and bool(not receiver or last.heard or receipts),
            "as_of": moment(receipts[0].as_of) if receipts else None,
            "hops": [_hop(position, legs, receipts, failed) for position in range(len(last.route) + 1)],
            "notes": [
                Note(at=moment(at), level=level, text=HIDDEN if veiled and level == "error" else text)
                for at, level, text in sorted(n for leg in legs for n in leg.notes)
            ],
            "file": delivered_name(last) if kept and not last.saved_to else None,
            "saved_to": last.saved_to,
            "run": receiver and receiver.run,
            "started_by": last.wish.started_by or last.order.by,
            "created_at": moment(min(leg.created_at for leg in legs)),
            "finished_at": moment(ended.ended_at),
            "revision": sum(leg.revision for leg in legs),
        }
    )


def _hop(position: int, legs: list[Leg], receipts: list[Receipt], failed: Leg | None) -> HopView:
    last, own = legs[-1], next((leg for leg in legs if leg.position == position), None)
    view: dict[str, Any] = {"name": [*last.route, last.order.by][position], "late": last.late == position}
    if position < len(receipts):
        receipt = receipts[position]
        view |= {
            "since": moment(receipt.at),
            "rows": receipt.rows,
            "rejected": receipt.rejected,
            "bytes": receipt.bytes,
        }
    state: str
    if own and own.is_active:
        state, view["since"] = own.state, None if own.is_receiver else moment(own.created_at)
    elif position < len(receipts):
        state = "completed"
    elif last.is_receiver and position <= (current := current_hop(last))[0] and last.heard:
        state = "completed" if position < current[0] else last.heard.get(position, ("running",))[0]
        view["since"] = moment(current[1]) if position == current[0] else None
    else:
        state = "pending" if last.is_receiver or last.is_active else "unknown"
    if failed and (failed.culprit == position or state not in ("completed", "sent")):
        state = "failed" if failed.culprit == position else "pending"
    return HopView(**view, status=_SHOWN_AS.get(state, state), run=own and own.run)


def release_view(node: Node, leg: Leg) -> Release:
    terms = node.dataspace.ledger.terms(leg)
    receipts = [read(each, Receipt) for each in leg.receipts]
    lineages = [leg.lineage, *([node.store.runs.get(leg.source_run).request.lineage] if leg.source_run else [])]
    with node.store.locks.as_node():  # The account of what has left must be whole. It shows only who decided, and when.
        approvals = [
            each for name in lineages for each in node.store.approvals.of_lineage(name) if each.status == "approved"
        ]
    here = node.store.legs.get(leg.transfer, len(leg.route))
    return Release.model_validate(
        {
            "transfer": leg.transfer,
            "contract": leg.contract,
            "purpose": Contract.model_validate(terms.document).purpose,
            "consumer": leg.consumer,
            "via": leg.route[1:],
            "pulled_by": here.wish.started_by if here and here.wish.pulled else None,
            "offering": leg.route[0].partition("/")[2],
            "pin": leg.pin,
            "versions": leg.versions,
            "run": leg.run,
            "approvals": [
                f"{a.decided_by} at {moment(a.decided_at or 0).isoformat(timespec='seconds')}" for a in approvals
            ],
            "columns": terms.offerings[leg.route[0]].get("columns"),
            "rows": receipts[0].rows,
            "sha256": receipts[0].sent,
            "released_at": moment(receipts[0].at),
            "delivered_at": moment(receipts[-1].at) if leg.state == "completed" else None,
            "status": leg.state if leg.ended_at else "running",
        }
    )
