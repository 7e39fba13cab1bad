"""Consuming under a contract, following transfers, and accounting for what has left."""

import asyncio
import csv
import io
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
from pydantic import Field

from towpath.dataspace.receiver import delivered_key, delivered_name
from towpath.definitions.fields import seconds
from towpath.definitions.sharing import Contract, owner_of
from towpath.errors import Conflict, Forbidden, Invalid, NotFound, TowpathError, Unavailable
from towpath.home import SERVER
from towpath.node.node import Node
from towpath.node.operation import PULL_SCOPE, Call, Download, operation
from towpath.node.operations.contracts import standing_of
from towpath.node.operations.rows import spooled_download
from towpath.node.transfer_view import legs_of, release_view, transfer_view, transfer_views
from towpath.planning.catalog import format_of
from towpath.store.legs import Leg, Wish
from towpath.views.access import Role
from towpath.views.protocol import PREFIX
from towpath.views.sharing import NewPullAddress, PullAddress
from towpath.views.transfers import Release, Transfer, TransferRequest

_LONG_POLL_SECONDS = 25
_OTHER_PROCESS_SECONDS = 0.5
_RELEASES_PAGE = 1000


@operation("POST /contracts/{name}/transfers", Role.OPERATOR, status=201)
async def consume(call: Call, name: str, body: TransferRequest | None = None, wait: bool = False) -> Transfer:
    """Order the data. It answers once the provider has its snapshot or is found away; with `wait`, at the end."""
    body = body or TransferRequest()
    wish = Wish(call.actor.name, call.actor.has(Role.ADMIN), body.save_to, body.workflow, body.params)
    if body.save_to:
        call.actor.require(Role.ADMIN, "Naming a file on the node's machine")
        wish.save_to = _writable(call.node, body.save_to)
    leg = await _order(call, name, wish, body.format)
    await _until(
        call.node,
        leg.transfer,
        lambda: not leg.is_active if wait else leg.state != "ordering" or (bool(leg.reason) and leg.late is None),
    )
    return (await transfer_views(call.node, [leg.transfer]))[0]


def _writable(node: Node, path: str) -> str:
    real = Path(os.path.realpath(path))
    folder = next(parent for parent in real.parents if parent.exists())
    if real.is_relative_to(node.home.path):
        raise Invalid(f"{path} is inside Towpath's home. Save it elsewhere.")
    if (real.exists() and not real.is_file()) or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise Invalid(f"{path} cannot be written. Name a file in a folder that the server may write to.")
    return str(real)


def _require_receiver(call: Call, contract: Contract, *, pulled: bool) -> None:
    own = call.node.dataspace.directory.own.name
    if own != contract.consumer and not (pulled and own == owner_of(contract.provider) and not contract.chain):
        raise Conflict(f"The result of '{contract.name}' goes to {contract.consumer}. Ask on that node.")


async def _order(call: Call, name: str, wish: Wish, extension: str | None) -> Leg:
    node = call.node
    _require_receiver(call, standing_of(call, name).contract, pulled=wish.pulled)
    if extension and not format_of(f".{extension}"):
        raise Invalid(f"There is no format '{extension}'. Some are csv, json, jsonl, parquet and xlsx.")
    agreement = await node.dataspace.contracts.agreement_after_asking(name)
    if node.owner != SERVER:
        raise Unavailable("The result is delivered to this node's server. Start it with `towpath serve`.")
    node.require_open()
    leg = node.dataspace.receiver.order(agreement, wish, extension)
    call.audit("consume", f"contract/{name}", leg.transfer)
    return leg


async def _until(node: Node, transfer: str, condition: Callable[[], bool]) -> None:
    with node.dataspace.ledger.watching(transfer) as changed:
        while not (condition() or node.closing):
            changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_LONG_POLL_SECONDS if node.owner == SERVER else _OTHER_PROCESS_SECONDS):
                    await changed.wait()
            if node.owner != SERVER:
                return  # A server may have started meanwhile, and the caller should ask that.
            node.require_answering()


@operation("GET /transfers", Role.VIEWER)
async def list_transfers(
    call: Call,
    contract: str | None = None,
    before: str | None = None,
    limit: Annotated[int, Field(ge=1, le=1000)] = 50,
) -> list[Transfer]:
    """Those that this node has a part in, newest first. For the next page, pass the last one's id as `before`."""
    ids = call.node.store.legs.newest_transfers(limit, contract=contract, before=before)
    return await transfer_views(call.node, ids)


@operation("GET /transfers/{id}", Role.VIEWER)
async def get_transfer(call: Call, id: str, wait: bool = False, after: int | None = None) -> Transfer:
    """One transfer. With `wait`, when it has ended; with `after`, when its `revision` is greater, or in 25 s."""
    node = call.node

    def view() -> Transfer:
        return transfer_view(node, legs_of(node, id))

    with suppress(TimeoutError):
        async with asyncio.timeout(None if wait else _LONG_POLL_SECONDS):
            if wait or after is not None:
                await _until(
                    node, id, lambda: (now := view()).status != "running" or (not wait and now.revision > (after or 0))
                )
    return (await transfer_views(node, [id]))[0]


@operation("POST /transfers/{id}/cancel", Role.OPERATOR)
async def cancel_transfer(call: Call, id: str) -> Transfer:
    """End a transfer on all its nodes, if this node's part in it is not over yet."""
    node, space = call.node, call.node.dataspace
    legs = (space.ledger.get(id, each.position) for each in legs_of(node, id))
    if not (active := [leg for leg in legs if leg and leg.is_active and leg.state != "storing"]):
        raise Conflict(f"This node's part in transfer {id} is over.")
    error = f"{space.directory.own.name} has cancelled it."
    if active[-1].is_receiver:
        space.receiver.fail(active[-1], error, None)
    else:
        space.hops.fail(active[-1], error)
    call.audit("cancel", f"contract/{active[-1].contract}", id)
    return (await transfer_views(node, [id]))[0]


def _delivered(call: Call, transfer: str) -> Leg:
    leg = legs_of(call.node, transfer)[-1]
    if not (leg.is_receiver and leg.state == "completed"):
        raise NotFound(f"Transfer {transfer} has delivered nothing to this node.")
    return leg


async def _download(call: Call, leg: Leg) -> Download:
    if leg.saved_to:
        raise NotFound(f"The result was saved to {leg.saved_to}.")
    key = delivered_key(leg.lineage)
    download = await spooled_download(call.node, [key], delivered_name(leg), "The result has expired.")
    if not call.actor.hook:
        if leg.order.by != leg.consumer:
            call.actor.require(Role.ADMIN, "Reading what was released to another")
        call.node.library.require_allowed(call.node.dataspace.receiver.own_resources(leg), [call.actor.unless_admin])
    call.audit("download", f"contract/{leg.contract}", leg.transfer)
    return download


@operation("GET /transfers/{id}/file", Role.DESIGNER)
async def download_transfer(call: Call, id: str) -> Download:
    """The delivered result."""
    return await _download(call, _delivered(call, id))


@operation("GET /transfers/{id}/receipt", Role.VIEWER)
async def get_receipt(call: Call, id: str) -> dict[str, Any]:
    """The signed contract, order and receipts, which `towpath verify` checks a file against."""
    leg = max(legs_of(call.node, id), key=lambda each: len(each.receipts))
    return dict(msgspec.to_builtins(call.node.dataspace.receiver.evidence(leg)))


def _scope(contract: str, digest: str) -> str:
    return f"{PULL_SCOPE}{contract}/{digest[:32]}"


@operation("POST /contracts/{name}/pull-addresses", Role.ADMIN, status=201)
async def create_pull_address(call: Call, name: str, body: NewPullAddress | None = None) -> PullAddress:
    """An address at which a plain GET consumes the contract. Its token is shown only now, and ends with these terms."""
    node, body = call.node, body or NewPullAddress()
    _require_receiver(call, (standing := standing_of(call, name)).contract, pulled=True)
    if not standing.terms or standing.state not in ("in_force", "not_yet_valid"):
        raise Conflict(f"The contract '{name}' is not in force. {standing.reason}")
    token_name, lifetime = body.name or f"{name}-pull", seconds(body.expires) if body.expires else None
    token, _ = node.accounts.issue(
        "api", token_name, call.actor.name, lifetime, Role.OPERATOR, _scope(name, standing.terms.digest)
    )
    call.audit("create", f"token/{token_name}", f"pulls contract/{name}")
    url = f"{node.dataspace.directory.own.url}{PREFIX}/pull/{name}.csv?token={token}"
    return PullAddress(url=url, token=token, token_name=token_name)


@operation("GET /pull/{file}", Role.OPERATOR)
async def pull(call: Call, file: str) -> Download:
    """Consume a contract and answer with the result. `file` is its name, and perhaps a format's extension."""
    name, _, extension = file.partition(".")
    if call.actor.hook and not call.actor.hook.startswith(_scope(name, "")):
        raise Forbidden("This token is for another address.")
    terms = standing_of(call, name).terms
    if not call.actor.hook:  # A browser sends its cookie with any link, and a GET must not spend a use unasked.
        raise Forbidden("This address takes only its own token. `towpath pull-address CONTRACT` makes one.")
    if not terms or call.actor.hook != _scope(name, terms.digest):
        raise Forbidden("The contract that this address was made for has changed or ended. Ask for a new one.")
    if extension and not (
        extension.isascii() and extension.islower() and extension.count(".") < 2 and len(extension) < 12
    ):
        raise Invalid("The address ends in the contract's name and a format, as in study.csv.")
    leg = await _order(call, name, Wish(call.actor.name, pulled=True), extension or None)
    await _until(call.node, leg.transfer, lambda: not leg.is_active)
    if leg.state != "completed":
        raise (
            TowpathError(f"Transfer {leg.transfer} has failed. {leg.error}") if leg.error else Unavailable("Ask again.")
        )
    return await _download(call, leg)


@operation("GET /releases", Role.ADMIN)
async def list_releases(call: Call, contract: str | None = None) -> list[Release]:
    """Each time that rows have left this provider, oldest first: to whom, under which versions and approvals."""
    releases, after = [], ""
    while legs := call.node.store.legs.uses(_RELEASES_PAGE, contract=contract, after=after):
        releases += [release_view(call.node, leg) for leg in legs if leg.receipts]
        after = legs[-1].transfer
        await asyncio.sleep(0)
    return releases


@operation("GET /releases/csv", Role.ADMIN)
async def export_releases(call: Call, contract: str | None = None) -> str:
    """The same as the text of a CSV file."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(Release.model_fields)
    for release in await list_releases(call, contract):
        writer.writerow(map(_cell, release.model_dump(mode="json").values()))
    return text.getvalue()


def _cell(value: object) -> str:
    parts = [f"{key} {number}" for key, number in value.items()] if isinstance(value, dict) else value
    text = "; ".join(parts) if isinstance(parts, list) else "" if value is None else str(value)
    # A partner wrote the purpose, and a spreadsheet would take it for a formula.
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
