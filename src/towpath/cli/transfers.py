"""Commands that get data under a contract, and account for it."""

import json
import os
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, duration, harmless, print_json, save, say, table
from towpath.cli.running import Params, key_values
from towpath.cli.sharing import ContractName
from towpath.errors import Invalid, TowpathError, Unauthenticated, Unavailable
from towpath.views.protocol import RECEIPT_SUFFIX

if TYPE_CHECKING:
    from towpath.client import Client
    from towpath.views.transfers import Transfer

commands = typer.Typer()

Output = Annotated[
    str | None,
    typer.Option("--output", "-o", metavar="FILE", help="Its extension chooses the format. - is standard output."),
]
_RECONNECT_SECONDS = 120


@commands.command()
def consume(
    contract: ContractName,
    output: Output = None,
    workflow: Annotated[
        str | None, typer.Option(metavar="NAME", help="A stored workflow that takes the result.")
    ] = None,
    params: Params = None,
    format: Annotated[str | None, typer.Option(help="For - and for a name that does not tell.")] = None,
    wait: Annotated[bool, typer.Option(help="With --no-wait, it ends once the provider has its snapshot.")] = True,
    as_json: Json = False,
) -> None:
    """Get the data of a contract. The receipts are saved beside it."""
    if as_json and output == "-":
        raise Invalid("--json and `--output -` both need standard output. Give the output a file.")
    if output and os.path.splitext(output)[1] and not (_extension(output) or format):
        raise Invalid(f"The name {output} does not tell a format. Add --format, as in --format csv.")
    with connect() as client:
        direct = client.transport.shares_files and output is not None and _is_ordinary(output)
        transfer = client.consume(
            contract,
            format=_extension(output) or format,
            workflow=workflow,
            params=key_values(params),
            save_to=os.path.abspath(output) if direct and output else None,
        )
    if wait:
        transfer = _follow(transfer)
    if transfer.file and output and not direct:
        with connect() as client:
            _fetch(client, transfer, output)
    if as_json:
        print_json(transfer)
    elif not wait:
        print(transfer.id)
    if transfer.status != "running":
        _conclude(transfer, fetched=bool(output) and not direct)
    elif not transfer.acknowledged:
        say(f"{transfer.reason} The provider has not taken its snapshot yet.")
    if transfer.status == "running" and not direct and not workflow:
        say(f"When it has arrived: towpath fetch {transfer.id} --output {output or 'FILE'}")
    if transfer.status == "failed" or any(note.level == "error" for note in transfer.notes):
        raise typer.Exit(1)
    if transfer.run and wait:
        _follow_run(transfer.run)


def _is_ordinary(file: str) -> bool:
    return file != "-" and not (Path(file).is_fifo() or Path(file).is_char_device())


def _extension(file: str | None) -> str | None:
    from towpath.planning.catalog import format_of

    endings = os.path.basename(file or "").lower().split(".")[1:]
    candidates = (".".join(endings[-count:]) for count in (1, 2))
    return next((each for each in candidates if format_of(f".{each}")), None)


def _follow(transfer: "Transfer") -> "Transfer":
    """The transfer outlives this command and the server's restarts, and so does the watching."""
    told, last_answer = set[str](), time.monotonic()
    while True:
        try:
            with connect() as client:
                while True:
                    for line in (*(note.text for note in transfer.notes if note.level == "warning"), transfer.reason):
                        if line and not any(each.startswith(line) for each in told):
                            told.add(line)
                            say(line)
                    if transfer.status != "running":
                        return transfer
                    transfer = client.transfer(transfer.id, after=transfer.revision)
                    if not client.transport.outlives_command:
                        raise Unavailable("The server has stopped.")
                    last_answer = time.monotonic()
        except (Unavailable, Unauthenticated) as error:
            if time.monotonic() > last_answer + _RECONNECT_SECONDS:
                raise TowpathError(f"{error} Transfer {transfer.id} goes on when it is back.") from None
            time.sleep(0.2)
        except KeyboardInterrupt:
            raise TowpathError(f"The transfer goes on. To see it: towpath transfers {transfer.id}") from None


def _follow_run(run_id: str) -> None:
    from towpath.cli.watching import conclude, watch

    with connect() as client:
        conclude(run := watch(client, partial(client.status, run_id)))
    if run.status != "completed":
        raise typer.Exit(1)


def _conclude(transfer: "Transfer", *, fetched: bool) -> None:
    _show_hops(transfer, stderr=True)
    taken = (transfer.finished_at or transfer.created_at) - transfer.created_at
    timing = f"{'after' if transfer.error else 'in'} {duration(taken.total_seconds())}"
    say(f"\nTransfer {transfer.id} {transfer.status} {timing}.")
    for error in dict.fromkeys(note.text for note in transfer.notes if note.level == "error"):
        say(error)
    if transfer.saved_to:
        say(f"Wrote {transfer.saved_to}, and its receipts beside it.")
    elif transfer.file and not (fetched or transfer.run):
        say(f"To get the result: towpath fetch {transfer.id} --output {transfer.file}")


def _show_hops(transfer: "Transfer", *, stderr: bool) -> None:
    rows = (
        (h.name, h.status, h.rows, h.rejected or None, h.bytes, "It is late." if h.late else h.run)
        for h in transfer.hops
    )
    header = ("Hop", "Status", "Rows", "Rejected", "Bytes", "")
    table(header, rows, right=header[2:5], stderr=stderr)


@commands.command()
def fetch(transfer: Annotated[str, typer.Argument(metavar="TRANSFER")], output: Output = None) -> None:
    """Save a delivered result that the node has kept, with its receipts."""
    from towpath.planning.catalog import format_of

    with connect() as client:
        found = client.transfer(transfer)
        if found.file and format_of(output or "") not in (None, format_of(found.file)):
            raise Invalid(f"The result is {found.file}, and its receipts are for that format. Keep the extension.")
        _fetch(client, found, output or found.file or "-")


def _fetch(client: "Client", transfer: "Transfer", file: str) -> None:
    save(file, partial(client.download_transfer, transfer.id))
    if _is_ordinary(file):
        receipt = json.dumps(client.receipt(transfer.id), indent=2).encode() + b"\n"
        save(file + RECEIPT_SUFFIX, lambda stream: stream.writelines([receipt]))
        say(f"Wrote {file}, and its receipts beside it.")


@commands.command()
def transfers(
    transfer: Annotated[str | None, typer.Argument(help="Show this one hop by hop.")] = None,
    contract: Annotated[str | None, typer.Option(help="Only this contract's.")] = None,
    before: Annotated[str | None, typer.Option(metavar="TRANSFER", help="The page after this one.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", help="At most this many, up to 1000.")] = 50,
    as_json: Json = False,
) -> None:
    """List the transfers that this node has a part in, newest first."""
    with connect() as client:
        found = [client.transfer(transfer)] if transfer else client.transfers(contract, before=before, limit=limit)
    if as_json:
        print_json(found[0] if transfer else found)
    elif transfer:
        print(
            harmless(f"Transfer {transfer} under '{found[0].contract}': {found[0].status}. {found[0].reason or ''}\n")
        )
        _show_hops(found[0], stderr=False)
        for note in found[0].notes:
            print(harmless(f"{note.at.astimezone():%Y-%m-%d %H:%M:%S} {note.level}: {note.text}"))
    elif found:
        rows = ((t.id, t.contract, ", ".join(t.roles), t.status, t.created_at, t.error or t.reason) for t in found)
        table(("Transfer", "Contract", "Our part", "Status", "Created", ""), rows)
    else:
        say("There are no transfers.")


@commands.command()
def releases(
    contract: Annotated[str | None, typer.Argument(help="Only this contract's.")] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Write all details as CSV.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show who has received what from this provider, under which version and approval."""
    with connect() as client:
        if output:
            text = client.releases_as_csv(contract)
            save(output, lambda stream: stream.writelines([text.encode()]))
            return
        found = client.releases(contract)
    if as_json:
        print_json(found)
    elif found:
        rows = (
            (
                *(r.transfer, r.released_at, r.contract, r.consumer, r.rows, r.status),
                ", ".join(f"{key} {number}" for key, number in r.versions.items()),
                ", ".join(r.approvals),
            )
            for r in found
        )
        table(
            ("Transfer", "Released", "Contract", "To", "Rows", "Status", "Versions", "Approved by"),
            rows,
            right=["Rows"],
        )
    else:
        say("Nothing has been released.")


@commands.command()
def verify(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, metavar="FILE")],
    receipt: Annotated[Path | None, typer.Option(metavar="FILE", help="[default: FILE.receipt.json]")] = None,
    trust: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Participant documents. [default: those of this node]")
    ] = None,
) -> None:
    """Check a delivered file against the signatures of its whole chain. It calls no partner."""
    import hashlib

    import msgspec

    from towpath.dataspace.evidence import Evidence, prove

    receipt = receipt or file.with_name(file.name + RECEIPT_SUFFIX)
    try:
        evidence = msgspec.json.decode(receipt.read_bytes().removeprefix(b"\xef\xbb\xbf"), type=Evidence)
    except (msgspec.DecodeError, RecursionError):
        raise TowpathError(f"{receipt} is not a receipt as `towpath consume` saves it.") from None
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    keys = _keys(trust)
    try:
        proven = prove(evidence, digest, keys)
    except TowpathError as error:
        raise TowpathError(f"{file} is NOT verified. {error}") from None
    names = [*proven.contract.route, evidence.order.by]
    rows = ((names[r.position], datetime.fromtimestamp(r.at, UTC), r.rows, r.sent[:16]) for r in proven.receipts)
    table(("Signed for", "At", "Rows", "SHA-256"), rows, right=["Rows"])
    print(
        harmless(
            f"{file} is verified: it is what transfer {proven.order.transfer} delivered under '{proven.contract.name}'."
        )
    )


def _keys(paths: list[Path] | None) -> dict[str, str]:
    from towpath.client import read_sources
    from towpath.definitions import yaml_text

    if paths:
        documents = [data for source in read_sources(paths) for data, _ in yaml_text.load(source.text, source.file)]
    else:
        with connect() as client:
            documents = [client.get("participant", each.name) for each in client.definitions("participant")]
            documents.append(client.identity())
    participants = (each for each in documents if isinstance(each, dict) and each.get("kind") == "participant")
    return {str(each.get("name")): str(each.get("key")) for each in participants}
