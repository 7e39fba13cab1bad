"""The terms that parties sign: a contract, their keys, and what each of its offerings promises."""

import asyncio
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from towpath.dataspace.directory import Directory
from towpath.dataspace.messages import Nothing
from towpath.dataspace.statements import Terms
from towpath.dataspace.wire import Unreachable, Wire
from towpath.definitions.document import field_name
from towpath.definitions.sharing import Contract, owner_of
from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid, Problem, suggest
from towpath.planning.params import bind_params
from towpath.planning.plan import PlannedParam
from towpath.views.sharing import CatalogueEntry, Promise

CATALOGUE_SECONDS = 10


async def catalogue_of(participant: str, wire: Wire) -> list[CatalogueEntry]:
    try:
        async with asyncio.timeout(CATALOGUE_SECONDS):
            entries = await wire.ask(participant, "catalogue", Nothing(), list[dict[str, Any]])
        return [CatalogueEntry.model_validate(each | {"participant": participant}, extra="ignore") for each in entries]
    except TimeoutError:
        raise Unreachable(f"{participant} does not answer.") from None
    except ValidationError:
        raise Unreachable(f"{participant}'s catalogue cannot be read.") from None


def as_signed(promise: Promise) -> dict[str, Any]:
    return promise.model_dump(mode="json", exclude_defaults=True, include=set(Promise.model_fields))


async def draw_up(contract: Contract, directory: Directory, wire: Wire) -> Terms:
    """From the catalogues as they are now. Raises what does not fit."""
    keys = {name: directory.get(name).key for name in contract.parties}
    owners = list(dict.fromkeys(map(owner_of, contract.route)))
    catalogues = await asyncio.gather(*(catalogue_of(name, wire) for name in owners))
    offered = {f"{each.participant}/{each.name}": each for entries in catalogues for each in entries}
    if problems := list(_problems(contract, offered)):
        raise Invalid(*problems)
    return Terms(contract.canonical(), keys, {name: as_signed(offered[name]) for name in contract.route})


def _problems(contract: Contract, offered: dict[str, CatalogueEntry]) -> Iterator[Problem]:
    def problem(at: Location, message: str) -> Problem:
        return Problem(message, field_name(at), f"contract {contract.name}")

    arriving: list[str] | None = None
    for position, name in enumerate(contract.route):
        at: Location = ("chain", position - 1, "offering") if position else ("provider",)
        if not (entry := offered.get(name)):
            yield problem(at, f"There is no offering '{name}'.{suggest(name, offered, noun='offerings')}")
        elif entry.infrastructure != bool(position):
            yield problem(
                at, f"'{name}' offers {'processing' if entry.infrastructure else 'data'}, and cannot go here."
            )
        elif position:
            known = {column.strip().casefold() for column in arriving or entry.input}
            if lacking := [column for column in entry.input if column.strip().casefold() not in known]:
                yield problem(at, f"'{name}' needs the columns {', '.join(lacking)}, which do not reach it.")
            for each in config_problems(contract.chain[position - 1].config, entry.config or {}):
                yield problem((*at[:2], "config" + each.field.removeprefix("params")), each.message)
        arriving = entry.columns if entry else None


def config_problems(config: dict[str, Any], schema: dict[str, Any]) -> list[Problem]:
    """By the same rules as the hop's run will have."""
    try:
        required = [name for name in schema.get("required", ()) if config.get(name) is None]
        declared = {
            name: PlannedParam({"array": "list"}.get(each["type"], each["type"]), each, required=False)
            for name, each in schema.get("properties", {}).items()
        }
        bind_params(declared, config)
    except Invalid as error:
        return error.problems
    except (ValueError, TypeError, KeyError, AttributeError):
        return [Problem("The offering's schema cannot be used.")]
    return [Problem("This is required.", f"params.{name}") for name in required]
