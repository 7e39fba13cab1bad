"""Commands about secrets."""

import sys

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, print_json, say, table

commands = typer.Typer()
secret = typer.Typer(help="Keep values that definitions look up as ${secrets.NAME}.", no_args_is_help=True)
commands.add_typer(secret, name="secret")


def _read_hidden(prompt: str, *, confirm: bool = False) -> str:
    if sys.stdin.isatty():
        return str(typer.prompt(prompt, hide_input=True, confirmation_prompt=confirm, err=True))
    return sys.stdin.read().removesuffix("\n").removesuffix("\r")


@secret.command("set")
def set_secret(name: str) -> None:
    """Store a secret, from a prompt or standard input."""
    value = _read_hidden("Value")
    with connect(keeps_something=True) as client:
        client.set_secret(name, value)
    say(f"The secret '{name}' is set.")


@secret.command("list")
def list_secrets(as_json: Json = False) -> None:
    """List the secrets' names."""
    with connect() as client:
        found = client.secrets()
    if as_json:
        print_json(found)
    else:
        table(("Name", "Set", "By"), ((each.name, each.updated_at, each.author or "the environment") for each in found))


@secret.command("delete")
def delete_secret(name: str) -> None:
    """Remove a secret."""
    with connect() as client:
        client.delete_secret(name)
    say(f"The secret '{name}' is deleted.")
