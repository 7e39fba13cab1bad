"""Commands for agreeing to share: identity, catalogues, pins and contracts."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, harmless, print_json, say, table
from towpath.errors import Conflict, Invalid

if TYPE_CHECKING:
    from towpath.views.sharing import Promise, TermsToSign

commands = typer.Typer()

ContractName = Annotated[str, typer.Argument(metavar="CONTRACT")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]


@commands.command()
def identity(
    name: Annotated[str | None, typer.Option(help="What partners call this node.")] = None,
    url: Annotated[str | None, typer.Option(help="Where they reach it.")] = None,
    certificate: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Its TLS certificate, if no public authority vouches for it."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Print this node's participant document for partners to apply. The options set it."""
    from towpath.definitions import yaml_text

    with connect(keeps_something=bool(name and url)) as client:
        own = client.identity() or {}
        if not (own or (name and url)):
            raise Invalid("This node has no identity yet. Give it one with --name and --url.")
        if name or url or certificate:
            pem = certificate.read_text(errors="replace") if certificate else own.get("certificate")
            own = client.set_identity(name or own["name"], url or own["url"], pem)
    if as_json:
        print_json(own)
    else:
        print(yaml_text.dump([own]), end="")


@commands.command()
def catalogue(
    participant: Annotated[str | None, typer.Argument(help="Only this one's.")] = None, as_json: Json = False
) -> None:
    """Show what this node and its partners offer."""
    with connect() as client:
        found = client.catalogues(participant)
    if as_json:
        print_json(found)
        return
    for each in found:
        if not each.offerings:
            say(each.error or f"{each.participant} offers nothing.")
        for entry in each.offerings:
            as_of = [f"As of: {entry.as_of.astimezone():%Y-%m-%d %H:%M}"] if entry.as_of else []
            lines = filter(None, (entry.description, *_promised(entry), *as_of))
            print(harmless("\n  ".join((f"{entry.participant}/{entry.name}", *lines))))


def _promised(promise: "Promise") -> list[str]:
    stored = "the latest stored result" + (f", at most {promise.max_age} old" if promise.max_age else "")
    facts = {
        "Serves": "processing" if promise.infrastructure else stored if promise.latest else "a snapshot on request",
        "Columns": ", ".join(promise.columns or ["all"]),
        "Needs": ", ".join(f"{name} ({kind})" for name, kind in promise.input.items()),
        "Gives": ", ".join(f"{name} ({kind})" for name, kind in promise.output.items()),
        "Takes config": json.dumps(promise.config["properties"])
        if promise.config and promise.config.get("properties")
        else "",
        "Pseudonyms": "the same for every contract" if promise.linkable else "",
    }
    return [f"{label}: {text}" for label, text in facts.items() if text]


def _confirm(question: str, yes: bool) -> None:
    if not yes and not sys.stdin.isatty() and not sys.stdin.readline().strip().lower().startswith("y"):
        raise Conflict("Nothing was done. Add --yes to go on without being asked.")
    if not yes and sys.stdin.isatty():
        typer.confirm(question, abort=True, err=True)


@commands.command()
def pin(offering: str, yes: Yes = False, as_json: Json = False) -> None:
    """Show how an offering's definitions have changed since they were pinned, and release with the current ones."""
    with connect() as client:
        shown = client.pin(offering)
        if shown.problem:
            raise Conflict(f"The pin cannot be moved. {shown.problem}")
        if shown.current != shown.pinned:
            say(shown.diff)
            _confirm(f"Release '{offering}' with these changes?", yes)
            shown = client.move_pin(shown)
    if as_json:
        print_json(shown)
    else:
        versions = ", ".join(f"{key.replace('/', ' ')} {number}" for key, number in shown.pinned.items())
        print(f"offering {offering} releases with {versions}")


@commands.command()
def contracts(as_json: Json = False) -> None:
    """List contracts and partners' proposals, and whether each is in force."""
    with connect() as client:
        found = client.contracts()
        if found and not client.transport.outlives_command:
            say("No server is running, so what partners have said since it stopped is not here yet.")
    if as_json:
        print_json(found)
    elif found:
        rows = (
            (
                *(each.name, each.state.replace("_", " "), " → ".join([*each.contract.route, each.contract.consumer])),
                each.uses,
                " ".join([each.reason or "", *(_proposing(p.by, each.parties) for p in each.proposals if each.stored)]),
            )
            for each in found
        )
        table(("Contract", "State", "Route", "Uses", ""), rows, right=["Uses"])
    else:
        say("There are no contracts.")


def _proposing(proposer: str, parties: list[str]) -> str:
    return f"{proposer}{'' if proposer in parties else ', who is no party,'} proposes another version."


@commands.command()
def sign(
    contract: ContractName,
    yes: Yes = False,
    proposer: Annotated[
        str | None, typer.Option("--from", metavar="PARTICIPANT", help="Sign the version that this partner proposes.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show a contract's parties, columns and validity, and sign it."""
    with connect() as client:
        _present(terms := client.terms(contract, proposer))
        _confirm("Sign it?", yes)
        others = [] if terms.proposed_by else client.contract(contract).proposals
        status = client.sign(terms)
    if as_json:
        print_json(status)
    else:
        print(f"contract {contract} is signed. {status.reason or 'It is in force.'}")
    for other in others:
        say(f"{other.by} had proposed another version. To take that instead, apply it as your own.")


def _present(terms: "TermsToSign") -> None:
    contract = terms.contract
    say(f"Contract {contract.name}" + (f", proposed by {terms.proposed_by}" if terms.proposed_by else ""))
    if terms.diff:
        say(terms.diff)
    for party, key in terms.keys.items():
        say(f"Party: {party} ({key[:24]}…){', has signed' if party in terms.signed else ''}")
    for name, config in zip(contract.route, [{}, *(hop.config for hop in contract.chain)], strict=True):
        lines = [line for line in _promised(terms.offerings[name]) if not line.startswith("Takes config")]
        lines += [f"Config: {json.dumps(config, ensure_ascii=False)}"] * bool(config)
        say("\n  ".join((f"{'From' if name is contract.provider else 'Through'}: {name}", *lines)))
    say(f"To: {contract.consumer}\nPurpose: {contract.purpose or 'none is stated'}")
    say(f"Valid: from {contract.valid_from or 'now'}, until {contract.valid_until or 'it is revoked'}")
    say(f"Uses: {contract.max_uses or 'any number'}")


@commands.command()
def revoke(contract: ContractName) -> None:
    """End a contract and its transfers, for all parties and for good."""
    with connect() as client:
        unaware = client.revoke(contract)
    print(f"contract {contract} is revoked")
    if unaware:
        say(f"{', '.join(unaware)} could not be told yet. This node's server goes on trying.")


@commands.command()
def dismiss(contract: ContractName, proposer: Annotated[str, typer.Argument(metavar="PARTICIPANT")]) -> None:
    """Set aside the version of a contract that a partner proposes. The stored one stays as it is."""
    with connect() as client:
        client.dismiss(contract, proposer)


@commands.command()
def pull_address(
    contract: ContractName,
    name: Annotated[str | None, typer.Option(help="Of its token. [default: CONTRACT-pull]")] = None,
    expires: Annotated[str, typer.Option(help="A duration, or `never`.")] = "90d",
) -> None:
    """Print an address at which curl, pandas or another connector consumes a contract."""
    with connect() as client:
        address = client.pull_address(contract, name, None if expires == "never" else expires)
    print(address.url)
    say(f"Its extension chooses the format. To end it: towpath token revoke {address.token_name}")
