"""Commands for backups, and for what a restore holds back."""

import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from towpath.cli.access import read_hidden
from towpath.cli.connection import connect
from towpath.cli.doctor import require_home
from towpath.cli.output import Json, print_json, say, table
from towpath.durable import replacing
from towpath.errors import Conflict, Invalid
from towpath.home import Home, local_user

if TYPE_CHECKING:
    from towpath.views.maintenance import BackupContents, HeldBack

commands = typer.Typer()
holds = typer.Typer(help="What a restore has held back, since it may have changed after the backup.")
commands.add_typer(holds, name="holds")
Kind = Literal["contract", "offering", "rejects", "token", "user", "workflow"]
VARIABLE = "TOWPATH_BACKUP_PASSPHRASE"


def _passphrase(*, confirm: bool) -> str:
    if not (passphrase := os.environ.pop(VARIABLE, "") or read_hidden("Passphrase", confirm=confirm)):
        raise Invalid(f"A backup takes a passphrase: at the prompt, on standard input or in {VARIABLE}.")
    return passphrase


def _summary(contents: "BackupContents") -> str:
    counts = {name: getattr(contents, name) for name in ("definitions", "runs", "secrets", "files")}
    return ", ".join(f"{count:,} {name.removesuffix('s') if count == 1 else name}" for name, count in counts.items())


@commands.command()
def backup(file: Annotated[str, typer.Argument(help="A new file, or - for standard output.")]) -> None:
    """Save definitions, history, secrets, keys and state, under a passphrase. A server can go on running."""
    from towpath.access.key_files import KeyFiles, proof_of

    if file != "-" and Path(file).exists():
        raise Conflict(f"{file} exists, and a backup replaces nothing. Name a new file.")
    if file == "-" and sys.stdout.isatty():
        raise Invalid("Send the backup into a file or a pipe.")
    home, passphrase = require_home(), _passphrase(confirm=True)
    keys = KeyFiles(home.path / "keys" / "node.key").read() if home else []
    target = nullcontext(sys.stdout.buffer) if file == "-" else replacing(Path(file), str(os.getpid()), private=True)
    with connect() as client, target as stream:
        contents = client.backup(stream, passphrase, key_proof=proof_of(keys[0]) if keys else None)
    say(f"Backed up {_summary(contents)}. Keep the passphrase: nothing else opens the backup.")
    if contents.missing:
        say(f"The backup lacks {len(contents.missing):,} files that the spool has lost, such as {contents.missing[0]}.")
        raise typer.Exit(1)


@commands.command()
def restore(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, allow_dash=True, help="Or - for standard input.")
    ],
    key_only: Annotated[bool, typer.Option("--key-only", help="The home is lost, and the store is not.")] = False,
    as_json: Json = False,
) -> None:
    """Restore a backup into a clean home, and into TOWPATH_DATABASE_URL and TOWPATH_SPOOL if they are set."""
    from towpath.node.backups import restoring
    from towpath.node.doctor.findings import some_of

    if os.environ.get("TOWPATH_URL"):
        raise Invalid("A backup is restored on the node's own machine, before its server starts. Unset TOWPATH_URL.")
    home, is_piped = Home.find(), str(file) == "-"
    if is_piped and not os.environ.get(VARIABLE):
        raise Invalid(f"The backup comes on standard input, so put its passphrase in {VARIABLE}.")
    with nullcontext(sys.stdin.buffer) if is_piped else file.open("rb") as stream:
        if key_only:
            restoring.restore_key(stream, _passphrase(confirm=False), home)
            say(f"{home.path} has the store's key again. The store is as it was.")
            return
        restored = restoring.restore(stream, _passphrase(confirm=False), home, local_user())
    if as_json:
        print_json(restored)
        return
    made_at = restored.backup.made_at.astimezone()
    print(f"Restored {_summary(restored.backup)} into {home.path}, as of {made_at:%Y-%m-%d %H:%M:%S %Z}.")
    if restored.ended_runs:
        print(f"Runs that were under way have failed, and can be started again: {some_of(restored.ended_runs)}.")
    if restored.warning:
        say(restored.warning)
    if restored.holds:
        print()
        _show(restored.holds)


def _show(held: "Sequence[HeldBack]") -> None:
    table(("Held back", "Name", "Last sequence", "Why"), ((e.kind, e.name, e.last_sequence, e.reason) for e in held))
    say("Release what still stands: `towpath holds release KIND NAME`, or `towpath holds release --all`.")


@holds.callback(invoke_without_command=True)
def list_holds(context: typer.Context, as_json: Json = False) -> None:
    if context.invoked_subcommand:
        return
    with connect() as client:
        held = client.holds()
    if as_json:
        print_json(held)
    elif held:
        _show(held)
    else:
        say("Nothing is held back.")


@holds.command()
def release(
    kind: Annotated[Kind | None, typer.Argument()] = None,
    name: Annotated[str | None, typer.Argument()] = None,
    everything: Annotated[bool, typer.Option("--all", help="All, or all of KIND: none has changed since.")] = False,
    last_sequence: Annotated[int | None, typer.Option(min=0, help="The last that the workflow has used.")] = None,
) -> None:
    """Let what is held back work again."""
    if everything == bool(name) or (everything and last_sequence is not None):
        raise Invalid("Give KIND and NAME, or else --all. --last-sequence is for one workflow.")
    with connect() as client:
        chosen = (
            [(kind, name)] if kind and name else [(e.kind, e.name) for e in client.holds() if kind in (None, e.kind)]
        )
        for each in chosen:
            client.release_hold(*each, last_sequence)
            print("{} {} released".format(*each))


@holds.command()
def drop(kind: Kind, name: str) -> None:
    """Forget a held password, token or signature for good."""
    with connect() as client:
        client.drop_hold(kind, name)
    print(f"{kind} {name} dropped")
