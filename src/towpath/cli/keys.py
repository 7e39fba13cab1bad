"""Commands about the node's key."""

import typer

from towpath.cli.connection import connect
from towpath.cli.doctor import require_home
from towpath.cli.output import Json, print_json, say

commands = typer.Typer()
key = typer.Typer(help="The key that seals the node's secrets.", no_args_is_help=True)
commands.add_typer(key, name="key")


@key.command()
def show(as_json: Json = False) -> None:
    """Print the fingerprints of the key, and of the next one if that is prepared."""
    require_home()
    with connect() as client:
        state = client.key()
    if as_json:
        print_json(state)
    else:
        print(state.fingerprint + (f"\n{state.next_fingerprint} (next)" if state.next_fingerprint else ""))


@key.command()
def prepare() -> None:
    """Make the next key, for standby servers to have before the rotation."""
    require_home()
    with connect() as client:
        print(client.prepare_key().next_file)
    say("Copy this file into the keys folder of each standby server's home. Then run `towpath key rotate`.")


@key.command()
def rotate() -> None:
    """Seal everything with a new key. A server can go on running, and pseudonyms stay the same."""
    require_home()
    with connect() as client:
        print(f"The node's key is now {client.rotate_key().fingerprint}.")
    say("Make a new backup: earlier ones can be restored, but none of them has this key.")
