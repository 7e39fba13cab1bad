"""The command that follows rows among resources, entities and workflows."""

from typing import TYPE_CHECKING, Annotated

import typer

from towpath.cli.connection import connect
from towpath.cli.output import Json, harmless, print_json, say, table
from towpath.errors import Invalid, NotFound, suggest

if TYPE_CHECKING:
    from towpath.views.lineage import LineageNode

commands = typer.Typer()


@commands.command()
def lineage(
    name: Annotated[str | None, typer.Argument(help="An entity, resource or workflow, or KIND/NAME.")] = None,
    as_json: Json = False,
) -> None:
    """Show what is upstream and downstream of something. Without a name, what each thing takes rows from."""
    with connect() as client:
        nodes = client.lineage()
        found = client.relatives(*_meant(name, nodes).split("/")) if name else None
    if as_json:
        print_json(found or nodes)
    elif not found:
        table(("Kind", "Name", "Directly upstream"), ((each.kind, each.name, " ".join(each.sources)) for each in nodes))
    else:
        for load in found.node.loads:
            places = [f"in {each.workflow}, where it {each.reason}" for each in load.workflows]
            places += ["in an encrypted workflow"] * load.hidden
            print(harmless(f"The load {load.name} is {'; '.join(places) or 'in no workflow'}."))
        sides = ("upstream", found.upstream), ("downstream", found.downstream)
        if rows := [(side, each.distance, each.kind, each.name) for side, relatives in sides for each in relatives]:
            table(("Side", "Distance", "Kind", "Name"), rows, right=["Distance"])
        else:
            say(f"Nothing is upstream or downstream of the {found.node.kind} {found.node.name}.")


def _meant(name: str, nodes: "list[LineageNode]") -> str:
    ids = [each.id for each in nodes if name in (each.id, each.name)]
    if not ids:
        hint = suggest(name.rpartition("/")[2], (each.name for each in nodes), noun="names")
        raise NotFound(f"There is no entity, resource or workflow '{name}'.{hint}")
    if len(ids) > 1:
        raise Invalid(f"Several things have that name. Say which: {' or '.join(ids)}.")
    return ids[0]
