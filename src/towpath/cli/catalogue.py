"""The catalogue of services, and taking one from node to node."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, print_json, save, say, table
from towpath.errors import Invalid, Problem, TowpathError

if TYPE_CHECKING:
    from towpath.views.catalogue import Import, ServiceEntry, ServiceFile

commands = typer.Typer()
_catalogue = typer.Typer(rich_markup_mode=None)
commands.add_typer(_catalogue, name="services")


@_catalogue.callback(invoke_without_command=True)
def catalogue(context: typer.Context, as_json: Json = False) -> None:
    """List every service with its origin and limitations; export or import one."""
    if context.invoked_subcommand is None:
        with connect() as client:
            entries = client.service_catalogue()
        (print_json if as_json else print_catalogue)(entries)


def print_catalogue(entries: "list[ServiceEntry]") -> None:
    rows = []
    for each in entries:
        origin = f"{each.origin}: {each.source}" if each.source else each.origin
        rows.append((each.name, origin, f"Unusable. {each.problem}" if each.problem else each.summary))
        rows += [("", "", f"- {limitation}") for limitation in each.limitations]
    table(("Service", "Origin", "What it does, and its limitations"), rows)


@_catalogue.command("export")
def export_(
    name: str, to: Annotated[str, typer.Option(metavar="FILE", help="Default: standard output.")] = "-"
) -> None:
    """Write a stored service as one file, with its code and without secrets."""
    with connect() as client:
        text = client.export_service(name).model_dump_json(indent=2) + "\n"
    save(to, lambda file: file.writelines([text.encode()]))


@_catalogue.command("import")
def import_(
    file: Path,
    name: Annotated[str | None, typer.Option(help="Store it under another name.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    as_json: Json = False,
) -> None:
    """Show what an exported service holds, and store it once you agree. None of its code runs before that."""
    exported = _read(file)
    with connect(keeps_something=True) as client:
        found = client.import_service(exported, name=name)
        _present(found)
        if not yes and not sys.stdin.isatty():
            raise TowpathError("Nothing was imported. If you trust what it holds, add --yes.")
        if not yes:
            typer.confirm("Import it?", abort=True, err=True)
        found = client.import_service(exported, name=name, confirm=found.digest)
    if as_json:
        print_json(found)
    else:
        print(f"service {found.name} imported (version {found.version})")


def _read(file: Path) -> "ServiceFile":
    from pydantic import ValidationError

    from towpath.views.catalogue import ServiceFile

    try:
        return ServiceFile.model_validate_json(file.read_bytes())
    except ValidationError:
        raise Invalid(Problem("This is not a file from `towpath services export`.", file=str(file))) from None


def _present(found: "Import") -> None:
    say(found.text)
    for path, text in found.code.items():
        say(f"--- {path} ---\n{text}")
    say(f"The file says that it comes from: {found.exported_by}")
    for title, items in (
        ("Limitations", found.limitations),
        ("It needs the packages", found.requirements),
        ("It would use this node's secrets", found.secrets),
    ):
        if items:
            say("\n- ".join([f"{title}:", *items]))
    if found.code:
        say("Its code would run with the server's account, and no sandbox.")
    if found.replaces:
        say(f"It would replace version {found.replaces} of '{found.name}'. --name stores it beside that.")
