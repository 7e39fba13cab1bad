"""Commands about encrypted definitions."""

import typer

from towpath.cli.access import read_hidden
from towpath.cli.connection import connect
from towpath.cli.definitions import Kind
from towpath.cli.output import Json, print_json, say, table

commands = typer.Typer()


@commands.command()
def encrypt(kind: Kind, name: str) -> None:
    """Put a definition under a password, or change that. The new one comes from a prompt or standard input."""
    with connect() as client:
        client.history(kind, name)  # This asks for the present password first, if there is one.
        changes = f"{kind}/{name}" in client.transport.tickets
        client.encrypt(kind, name, read_hidden("New password", confirm=True))
    print(f"{kind} {name} {'has a new password' if changes else 'encrypted'}")
    say("Keep the password safe: nobody can reset it. The files that you applied are as readable as before.")


@commands.command()
def decrypt(kind: Kind, name: str) -> None:
    """Take a definition's password away. It comes from a prompt or TOWPATH_UNLOCK."""
    with connect() as client:
        client.decrypt(kind, name)
    print(f"{kind} {name} decrypted")


@commands.command()
def encrypted(as_json: Json = False) -> None:
    """List the encrypted definitions."""
    with connect() as client:
        found = client.encrypted()
    if as_json:
        print_json(found)
    elif found:
        table(("Kind", "Name", "Takes the password of"), ((e.kind, e.name, ", ".join(e.locked)) for e in found))
    else:
        say("Nothing is encrypted. `towpath encrypt KIND NAME` puts a definition under a password.")
