"""Commands about definitions."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from towpath.cli.catalogue import print_catalogue
from towpath.cli.connection import connect
from towpath.cli.output import Json, harmless, print_json, say, table
from towpath.errors import Invalid, TowpathError, suggest

if TYPE_CHECKING:
    from towpath.definitions.spec import ServiceSpec
    from towpath.views.definitions import Change, Listed

commands = typer.Typer()

_FEW = 5
"""More workflows of one instance table than this share a line."""


def _kind(word: str | None) -> str | None:
    from towpath.definitions.kinds import KINDS

    singular = word if not word or word in KINDS else re.sub("ies$", "y", word).removesuffix("s")
    if word and singular not in KINDS:
        raise Invalid(f"There is no kind '{word}'.{suggest(word, KINDS, noun='kinds')}")
    return singular


Kind = Annotated[str, typer.Argument(callback=_kind, help="Such as workflow, resource, service, offering or contract.")]
Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Definition files, or folders of them.")]
Message = Annotated[str, typer.Option("--message", "-m", help="Why, for the history.")]


@commands.command()
def check(paths: Paths, as_json: Json = False) -> None:
    """Find every mistake in definitions, and show what `apply` would change."""
    from towpath.client import read_sources

    with connect() as client:
        changes = client.apply(read_sources(paths), dry_run=True)
    words = {"create": "is valid and new", "update": "is valid and would change", "delete": "would be removed"}
    _report(changes, words, as_json, explain=True)


@commands.command()
def apply(paths: Paths, message: Message = "", as_json: Json = False) -> None:
    """Store definitions, all or none."""
    from towpath.client import read_sources

    sources = read_sources(paths)
    with connect(keeps_something=True) as client:
        changes = client.apply(sources, message)
    _report(changes, {"create": "created", "update": "updated", "delete": "removed"}, as_json)


def _report(changes: "list[Change]", words: dict[str, str], as_json: bool, *, explain: bool = False) -> None:
    if as_json:
        print_json(changes)
        return
    families = defaultdict(list)
    for change in (each for each in changes if (each.generated_from or "").startswith("instances/")):
        families[change.generated_from, change.action].append(change)
    for change in changes:
        if len(family := families.get((change.generated_from, change.action), [])) > _FEW:
            if change is family[0]:
                names = f"{change.name} and {len(family) - 1:,} more of {str(change.generated_from).replace('/', ' ')}"
                print(f"workflow {names}: each {words.get(change.action, 'is unchanged')}")
            continue
        version = f" (version {change.version})" if change.version else ""
        source = f", generated from {change.generated_from.replace('/', ' ')}" if change.generated_from else ""
        print(f"{change.kind} {change.name} {words.get(change.action, 'is unchanged')}{version}{source}")
        for line in change.details if explain else ():
            print(harmless(f"  {line}"))
        if change.note:
            say(change.note)
        if change.diff and not change.version:
            print(harmless(change.diff))


@commands.command("list")
def list_(kind: Kind, as_json: Json = False) -> None:
    """List the definitions of a kind. For services, the built-in ones too."""
    with connect() as client:
        if kind == "service":
            entries = {each.name: each for each in client.service_catalogue()}
            if as_json:
                origins = {name: each.model_dump(include={"origin", "source"}) for name, each in entries.items()}
                print_json([spec.model_dump() | origins[spec.name] for spec in client.services()])
            else:
                print_catalogue(list(entries.values()))
                say("\nFor a service's settings: towpath show service NAME")
            return
        found = client.definitions(kind)
    if as_json:
        print_json(found)
    elif found:
        shown = [each for each in found if not (each.generated_from or "").startswith("instances/")]
        rows = ((each.name, each.version, each.updated_at, each.author, _about(each)) for each in shown)
        table(("Name", "Version", "Changed", "By", "Description"), rows, right=["Version"])
        if len(shown) < len(found):
            say(f"And {len(found) - len(shown):,} of instance tables: towpath groups, towpath instances list TABLE")
    else:
        say(f"No {kind} is stored. `towpath apply FILE` stores one.")


def _about(listed: "Listed") -> str:
    return f"(encrypted) {listed.description}".strip() if listed.encrypted else listed.description


@commands.command()
def show(
    kind: Kind, name: str, version: Annotated[int | None, typer.Option(min=1)] = None, as_json: Json = False
) -> None:
    """Print a definition, or a service's settings and limitations."""
    with connect() as client:
        spec = client.service(name) if kind == "service" and not version else None
        is_built_in = spec and (spec.function or spec.package)
        if as_json:
            print_json(spec if is_built_in else client.get(kind, name, version))
            return
        written = None if is_built_in else client.text(kind, name, version)
    if written:
        # Not in the output, where it would become a comment of the next version.
        say(f"# version {written.version}")
        print(harmless(written.text), end="")
    if spec:
        _describe(spec)


def _describe(spec: "ServiceSpec") -> None:
    from towpath.definitions import yaml_text

    print(harmless(f"{'' if spec.function else chr(10)}{spec.name}: {spec.summary}"))
    if settings := spec.describe_settings():
        print()
        table(("Setting", "Type", "Default", "What it does"), settings)
    if spec.limitations:
        print("\nLimitations:", *(harmless(f"- {each}") for each in spec.limitations), sep="\n")
    if spec.example:
        print(f"\nExample:\n{yaml_text.dump([[{'uses': spec.name, 'with': spec.example}]])}", end="")


@commands.command()
def history(kind: Kind, name: str, as_json: Json = False) -> None:
    """List a definition's versions."""
    with connect() as client:
        versions = client.history(kind, name)
    if as_json:
        print_json(versions)
    else:
        table(("Version", "Saved", "By", "Message"), ((v.version, v.created_at, v.author, v.message) for v in versions))


@commands.command()
def diff(kind: Kind, name: str, old: int, new: int, as_json: Json = False) -> None:
    """Show what changed between two versions."""
    with connect() as client:
        text = client.diff(kind, name, old, new)
    print(json.dumps(text) if as_json else harmless(text), end="\n" if as_json else "")


@commands.command()
def rollback(kind: Kind, name: str, version: int, message: Message = "", as_json: Json = False) -> None:
    """Make a new version with the content of an old one."""
    with connect() as client:
        change = client.rollback(kind, name, version, message)
    _report([change], {"create": "restored", "update": "rolled back", "delete": "removed"}, as_json)


@commands.command()
def delete(
    kind: Kind,
    name: str,
    force: Annotated[bool, typer.Option("--force", help="Even if it is in use, or without its password.")] = False,
) -> None:
    """Delete a definition. Its history, runs and logs remain."""
    with connect() as client:
        client.delete(kind, name, force=force)
    print(f"{kind} {name} deleted")


@commands.command()
def export(
    kind: Annotated[str | None, typer.Argument(help="Only this kind, or `airflow`.")] = None,
    name: Annotated[str | None, typer.Argument(help="Only this definition.")] = None,
    to: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write files, Python ones included.")] = None,
    skip_encrypted: Annotated[bool, typer.Option("--skip-encrypted", help="Leave out what needs a password.")] = False,
    cron: Annotated[str | None, typer.Option(help="For airflow: the DAG's schedule.")] = None,
    timezone: Annotated[str | None, typer.Option(help="For airflow: that of the schedule and dates (UTC).")] = None,
    connection: Annotated[str | None, typer.Option(help="For airflow: the id of its connection (towpath).")] = None,
) -> None:
    """Print the stored definitions as YAML, or write them to a folder. `export airflow NAME` gives a DAG."""
    given = {"cron": cron, "timezone": timezone, "connection": connection}
    options = {key: value for key, value in given.items() if value is not None}
    if kind == "airflow":
        from towpath.cli.airflow import export_dags

        export_dags(name, to, options)
        return
    if options:
        raise Invalid(f"--{next(iter(options))} goes with `towpath export airflow NAME`.")
    kind = _kind(kind)
    with connect() as client:
        sources = client.export(kind, name, skip_locked=skip_encrypted)
    if to is None:
        print(*(source.text for source in sources), sep="---\n", end="")
        return
    files: dict[Path, str] = {}
    for source in sources:
        for file, text in {source.file: source.text, **source.code}.items():
            path = (to / file).resolve()
            if not path.is_relative_to(to.resolve()):
                raise TowpathError(f"{source.file} names {file}, which would be outside {to}. Export the others alone.")
            if files.setdefault(path, text) != text or (path.exists() and path.read_text() != text):
                raise TowpathError(f"{path} would get two different contents. Export {source.file} to another folder.")
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    say(f"Wrote {len(files)} files to {to}.")


@commands.command()
def schema() -> None:
    """Print a JSON Schema of definitions, for editors."""
    with connect() as client:
        print_json(client.schema())
