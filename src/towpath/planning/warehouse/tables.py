"""Which entity a table's name in SQL stands for."""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from towpath.definitions.document import Document
from towpath.definitions.warehouse import Entity
from towpath.errors import Invalid
from towpath.planning.catalog import Catalog

DIALECTS = {"duckdb": "main", "postgres": "public"}
"""With the default schema of each. They are named like their interfaces."""

_OR_FROM = "Or list the entities that the load reads in `from`, which is then taken in place of the SQL."


@dataclass(frozen=True)
class Database:
    dialect: str
    place: str
    """The same for all resources that lead to it."""
    schema: str
    catalog: str = ""
    """DuckDB lets this stand before a table's name, in the place of a schema."""


def database_of(resource: Document | None) -> Database | None:
    settings = resource.data if resource else {}
    if not resource or (dialect := str(settings.get("interface"))) not in DIALECTS:
        return None
    schema = str(settings.get("schema") or DIALECTS[dialect]).lower()
    if dialect == "postgres":
        return Database(
            dialect, f"{settings.get('host')}:{settings.get('port', 5432)}/{settings.get('database')}", schema
        )
    path = os.path.normpath(os.path.join(resource.base, str(settings.get("path"))))
    return Database(dialect, path, schema, os.path.splitext(os.path.basename(path))[0].lower())


def tables_of_load(entity: Document, index: int, dialect: str) -> list[tuple[str, str]]:
    """Those in the SQL of one of its loads. The document remembers them."""
    assert isinstance(entity.model, Entity)
    if (key := f"{dialect} {index}") not in entity.tables:
        entity.tables[key] = _tables_in(entity.model.loads[index].sql or "", dialect)
    return entity.tables[key]


async def parse_ahead(entities: Iterable[Document], catalog: Catalog) -> None:
    """Parsing is the slowest part of generating, which cannot pause. This lets a server work between two loads."""
    for entity in entities:
        assert isinstance(entity.model, Entity)
        unread = [n for n, load in enumerate(entity.model.loads) if load.sql and load.sources is None]
        if unread and (database := database_of(catalog.find("resource", entity.model.database))):
            for index in unread:
                with suppress(Invalid):  # Generating reports it.
                    tables_of_load(entity, index, database.dialect)
                await asyncio.sleep(0)


def _tables_in(sql: str, dialect: str) -> list[tuple[str, str]]:
    from towpath.expressions.sql_tables import tables_read  # sqlglot is slow to import.

    try:
        return tables_read(sql, dialect)
    except Invalid as error:
        raise Invalid(f"{error} {_OR_FROM}" if "cannot be read" in str(error) else str(error)) from None


class Tables:
    def __init__(self) -> None:
        self._entities: dict[tuple[str, str, str], Entity] = {}

    def add(self, database: Database, entity: Entity) -> str | None:
        """Return the name of another entity that is the same table."""
        key = database.place, (entity.schema_name or database.schema).lower(), (entity.table or entity.name).lower()
        return None if (first := self._entities.setdefault(key, entity)) is entity else first.name

    def find(self, database: Database, schema: str, table: str) -> Entity | None:
        schemas = [schema.lower(), *[database.schema] * (schema.lower() in ("", database.catalog))]
        return next(filter(None, (self._entities.get((database.place, each, table.lower())) for each in schemas)), None)

    def resolve(self, tables: list[tuple[str, str]], database: Database, reader: Entity) -> tuple[list[str], list[str]]:
        """The entities among the tables that a load reads, and the others."""
        entities, others = [], []
        for schema, table in tables:
            if entity := self.find(database, schema, table):
                entities.append(entity.name)
                continue
            others.append(written := f"{schema}.{table}" if schema else table)
            if meant := self._meant(database, schema.lower(), table.lower(), reader):
                raise Invalid(
                    f"No entity is the table '{written}'. Did you mean '{meant}'?"
                    f" If not, define an entity without loads for it. {_OR_FROM}"
                )
        return entities, others

    def _meant(self, database: Database, schema: str, table: str, reader: Entity) -> str | None:
        """A table that is a slip of the finger away, or lacks only its schema. Any other may well exist."""
        for key in sorted({key for form in _slips(table) for key in self._by_slip.get(form, ())}):
            place, its_schema, its_table = key
            if place != database.place or (entity := self._entities[key]) is reader:
                continue
            same_schema = its_schema == (schema or database.schema)
            numbered_apart = re.sub(r"\d", "", its_table) == re.sub(r"\d", "", table)
            if (same_schema and not numbered_apart and len(table) > 3) or (not schema and its_table == table):
                return ".".join([its_schema] * bool(schema or not same_schema) + [entity.table or entity.name])
        return None

    @cached_property
    def _by_slip(self) -> dict[str, list[tuple[str, str, str]]]:
        index = defaultdict(list)
        for key in self._entities:
            for form in _slips(key[2]):
                index[form].append(key)
        return index


def _slips(name: str) -> set[str]:
    """Two names share one of these if a letter was left out, added, changed or moved."""
    return {name, *(name[:at] + name[at + 1 :] for at in range(len(name)))}
