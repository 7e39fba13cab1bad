"""Commands about secrets, users, tokens and the audit trail."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, print_json, say, table

if TYPE_CHECKING:
    from towpath.views.access import Role, User

commands = typer.Typer()
secret = typer.Typer(help="Keep values that definitions look up as ${secrets.NAME}.", no_args_is_help=True)
commands.add_typer(secret, name="secret")
user = typer.Typer(help="Manage the people who may log in.", no_args_is_help=True)
commands.add_typer(user, name="user")
token = typer.Typer(help="Manage tokens for programs.", no_args_is_help=True)
commands.add_typer(token, name="token")

RoleName = Literal["viewer", "operator", "designer", "admin"]


def read_hidden(prompt: str, *, confirm: bool = False) -> str:
    if sys.stdin.isatty():
        return str(typer.prompt(prompt, hide_input=True, confirmation_prompt=confirm, err=True))
    return sys.stdin.read().removesuffix("\n").removesuffix("\r")


@secret.command("set")
def set_secret(name: str) -> None:
    """Store a secret, from a prompt or standard input."""
    value = read_hidden("Value")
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
def delete_secret(
    name: str, force: Annotated[bool, typer.Option("--force", help="Even if it is in use.")] = False
) -> None:
    """Remove a secret."""
    with connect() as client:
        client.delete_secret(name, force=force)
    say(f"The secret '{name}' is deleted.")


def _role(name: RoleName) -> "Role":
    from towpath.views.access import Role

    return Role(name)


def _show_link(created: "User") -> None:
    say(f"With this link, {created.name} can choose a password. It works once, for a day.")
    print(created.link)


@user.command("create")
def create_user(
    name: str,
    role: Annotated[RoleName, typer.Option()],
    password: Annotated[bool, typer.Option("--password", help="Read one from a prompt or standard input.")] = False,
) -> None:
    """Add a user, and print a link with which they choose their password."""
    chosen = read_hidden("Password", confirm=True) if password else None
    with connect(keeps_something=True) as client:
        created = client.create_user(name, _role(role), chosen)
    if created.link:
        _show_link(created)
    else:
        say(f"{name} can log in now.")


@user.command("link")
def link_user(name: str) -> None:
    """Print a link with which a user chooses a new password."""
    with connect() as client:
        _show_link(client.new_link(name))


@user.command("role")
def set_role(name: str, role: RoleName) -> None:
    """Change a user's role, at once."""
    with connect() as client:
        client.set_role(name, _role(role))
    say(f"{name} has the role {role}.")


def _way_in(listed: "User") -> str:
    if listed.provider:
        return "Single sign-on."
    return "" if listed.has_password else "No password yet."


@user.command("list")
def list_users(as_json: Json = False) -> None:
    """List the users."""
    with connect() as client:
        found = client.users()
    if as_json:
        print_json(found)
    else:
        rows = ((each.name, each.role, each.created_at, _way_in(each)) for each in found)
        table(("Name", "Role", "Created", ""), rows)


@user.command("delete")
def delete_user(name: str) -> None:
    """Remove a user, and end their sessions."""
    with connect() as client:
        client.delete_user(name)
    say(f"{name} is deleted. Tokens that they made still work: see `towpath token list`.")


@token.command("create")
def create_token(
    name: str,
    role: Annotated[RoleName, typer.Option()],
    expires: Annotated[str, typer.Option(metavar="DURATION", help="Such as 12h or 30d, or `never`.")] = "90d",
    hook: Annotated[str | None, typer.Option(metavar="NAME", help="Limit it to this webhook.")] = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    with connect(keeps_something=True) as client:
        print(client.create_token(name, _role(role), None if expires == "never" else expires, hook))


@token.command("list")
def list_tokens(as_json: Json = False) -> None:
    """List the tokens."""
    with connect() as client:
        found = client.tokens()
    if as_json:
        print_json(found)
    else:
        rows = ((t.name, t.role, t.hook, t.created_by, t.expires_at or "never", t.revoked_at) for t in found)
        table(("Name", "Role", "Webhook", "Made by", "Expires", "Revoked"), rows)


@token.command("revoke")
def revoke_token(name: str) -> None:
    """End a token, at once."""
    with connect() as client:
        client.revoke_token(name)
    say(f"The token '{name}' is revoked.")


@commands.command()
def audit(
    actor: Annotated[str | None, typer.Option(help="Only what this user or token did.")] = None,
    action: Annotated[str | None, typer.Option(help="Such as run, update, download or login.")] = None,
    subject: Annotated[str | None, typer.Option(metavar="KIND/NAME", help="Such as workflow/prepare.")] = None,
    before: Annotated[int | None, typer.Option(metavar="ID", help="The page after this entry.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n")] = 100,
    as_json: Json = False,
) -> None:
    """Show who changed, ran or read what, newest first."""
    with connect() as client:
        found = client.audit(actor=actor, action=action, subject=subject, before=before, limit=limit)
    if as_json:
        print_json(found)
    else:
        rows = ((str(each.id), each.at, each.actor, each.action, each.subject, each.detail) for each in found)
        table(("Id", "Time", "Who", "Did", "To", ""), rows)
