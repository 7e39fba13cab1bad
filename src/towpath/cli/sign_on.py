"""Commands about single sign-on."""

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, print_json, say

commands = typer.Typer()
sign_on = typer.Typer(help="Look after logins through an OpenID Connect provider.", no_args_is_help=True)
commands.add_typer(sign_on, name="sign-on")


@sign_on.command("test")
def check(name: str, as_json: Json = False) -> None:
    """Check that the provider answers and accepts the client, and print the redirect URI to register there."""
    with connect() as client:
        result = client.test_sign_on(name)
    if as_json:
        print_json(result)
    else:
        say("The provider answers, and accepts the client. It must also know this redirect URI:")
        print(result.redirect_uri)


@sign_on.command("release")
def release_name(user: str) -> None:
    """Let another account at the provider have a user's name, with all that is granted to it."""
    with connect() as client:
        client.release_name(user)
    say(f"The next account that logs in as {user} gets that name.")
