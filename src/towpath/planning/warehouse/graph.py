"""The entities and their loads, with what each reads."""

from dataclasses import dataclass, field
from functools import cache
from graphlib import CycleError, TopologicalSorter

from towpath.definitions.document import Document
from towpath.definitions.load import unsaid_mode
from towpath.definitions.warehouse import Entity, Load
from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid, Problem
from towpath.planning.catalog import Catalog, documents_of, missing
from towpath.planning.loads import unfit_database
from towpath.planning.warehouse.tables import Database, Tables, database_of, tables_of_load

MAX_PROBLEMS = 100
"""Finding what was meant takes a pass over all names, so a folder that lacks half its entities is cut short."""


@dataclass(eq=False)
class EntityNode:
    document: Document
    model: Entity
    loads: list["LoadNode"] = field(default_factory=list)
    readers: list["LoadNode"] = field(default_factory=list)
    """The loads of other entities that read it."""
    rank: int = 0
    """Above that of every entity upstream."""

    @property
    def name(self) -> str:
        return self.model.name


@dataclass(eq=False)
class LoadNode:
    name: str
    model: Load
    entity: EntityNode
    index: int
    reads: list[EntityNode] = field(default_factory=list)
    """Other entities only: a load may read its own table."""
    other_tables: list[str] = field(default_factory=list)
    """Those in its SQL that are no entity."""

    @property
    def at(self) -> Location:
        return "loads", self.index


class Warehouse:
    """Holds the sound part, whatever `problems` says."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._find = catalog, cache(catalog.find)
        self.problems: list[Problem] = []
        self.entities = {
            each.name: EntityNode(each, each.model)
            for each in documents_of(catalog, "entity")
            if isinstance(each.model, Entity)
        }
        self.loads: dict[str, LoadNode] = {}
        self._tables = Tables()
        self._databases: dict[str, Database | None] = {}
        for entity in self.entities.values():
            self._place(entity)
            self._add_loads(entity)
        for entity in self.entities.values():
            for load in entity.loads:
                self._connect(load)
        self._rank()

    def entity_at(self, resource: Document) -> EntityNode | None:
        """The one whose table the resource names."""
        database, table = database_of(resource), resource.data.get("table")
        entity = self._tables.find(database, "", str(table)) if database and table else None
        return self.entities[entity.name] if entity else None

    def _complain(self, entity: EntityNode, at: Location, message: str) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(entity.document.problem(at, message))
        elif len(self.problems) == MAX_PROBLEMS:
            self.problems.append(Problem(f"These are the first {MAX_PROBLEMS} mistakes in entities. There are more."))

    def _exists(self, kind: str, name: str, entity: EntityNode, at: Location) -> bool:
        found = (kind == "entity" and name in self.entities) or self._find(kind, name)
        if not found and len(self.problems) <= MAX_PROBLEMS:
            self._complain(entity, at, missing(self._catalog, kind, name))
        return bool(found)

    def _place(self, entity: EntityNode) -> None:
        name = entity.model.database
        if not self._exists("resource", name, entity, ("database",)):
            return
        resource = self._find("resource", name)
        assert resource
        if name not in self._databases:
            self._databases[name] = database_of(resource)
        has_sql = any(load.sql or any(check.sql for check in load.checks) for load in entity.model.loads)
        settings = {"interface": None} | resource.data
        if problem := unfit_database(name, settings, designers_sql=has_sql and bool(entity.document.root)):
            self._complain(entity, ("database",), problem)
        if (database := self._databases[name]) and (other := self._tables.add(database, entity.model)):
            message = f"The entity '{other}' is the same table, since case does not matter. Give one another `table`."
            self._complain(entity, ("table",) if entity.model.table else ("name",), message)

    def _add_loads(self, entity: EntityNode) -> None:
        if unsaid := unsaid_mode(entity.model.loads):
            self._complain(entity, ("loads", unsaid[0]), unsaid[1])
        for index, model in enumerate(entity.model.loads):
            entity.loads.append(load := LoadNode(model.name or entity.name, model, entity, index))
            if (other := self.loads.setdefault(load.name, load)) is not load:
                # The mistake is in the one that is being applied.
                new, old = (other, load) if load.entity.document.version else (load, other)
                message = f"The entity '{old.entity.name}' has a load '{load.name}' already. Give this another `name`."
                self._complain(new.entity, (*new.at, "name"), message)

    def _connect(self, load: LoadNode) -> None:
        entity, model = load.entity, load.model
        for kind, name in (("schedule", model.schedule), ("resource", model.resource)):
            if name:
                self._exists(kind, name, entity, (*load.at, kind))
        if model.sources is None:
            names = self._read_from_sql(load)
        else:
            listed = enumerate(model.sources)
            names = [name for n, name in listed if self._exists("entity", name, entity, (*load.at, "from", n))]
        load.reads = [self.entities[name] for name in sorted(set(names) - {entity.name})]
        for source in load.reads:
            source.readers.append(load)

    def _read_from_sql(self, load: LoadNode) -> list[str]:
        entity, database = load.entity, self._databases.get(load.entity.model.database)
        if load.model.sql is None or not database:
            return []
        try:
            tables = tables_of_load(entity.document, load.index, database.dialect)
            names, load.other_tables = self._tables.resolve(tables, database, entity.model)
        except Invalid as error:
            self._complain(entity, (*load.at, "sql"), str(error))
            return []
        return names

    def _rank(self) -> None:
        upstream = {each: [other for load in each.loads for other in load.reads] for each in self.entities.values()}
        try:
            for rank, entity in enumerate(TopologicalSorter(upstream).static_order()):
                entity.rank = rank
        except CycleError as error:
            cycle: list[EntityNode] = error.args[1][:-1]
            last = next((n for n, each in enumerate(cycle) if not each.document.version), 0)
            path = [*cycle[last:], *cycle[: last + 1]]
            load = next(each for each in path[-1].loads if path[-2] in each.reads)
            at = (*load.at, "sql" if load.model.sources is None else "from")
            self._complain(load.entity, at, f"These entities form a cycle: {' → '.join(each.name for each in path)}.")
