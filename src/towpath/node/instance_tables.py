"""Changing the rows of a stored instance table."""

import dataclasses
import re

from towpath.definitions.instance_cells import ENABLED, NAME, Cells, as_text, cells_of, columns_of, with_cells
from towpath.definitions.instance_csv import FILE
from towpath.definitions.many import Instances
from towpath.definitions.workflow import Workflow
from towpath.errors import Invalid, Problem, suggest
from towpath.node.changes import save
from towpath.node.drafts import Drafts
from towpath.node.operation import Call
from towpath.planning.instances import resources_named, template_of
from towpath.views.groups import RowChanges


class StoredTable:
    def __init__(self, call: Call, name: str) -> None:
        self._call, self.document = call, call.node.library.get("instances", name)
        assert isinstance(self.document.model, Instances)
        self.model, self._written = self.document.model, self.document.data.get("rows", [])
        base = call.node.library.get("workflow", self.model.workflow)
        assert isinstance(base.model, Workflow)
        self.columns = columns_of(base.model.params, resources_named(template_of(self.model, base)))
        self.titles = [NAME, ENABLED, *(column.title for column in self.columns)]

    def cells(self) -> list[Cells]:
        return [cells_of(row, self.columns) for row in self._written]

    async def change(
        self, rows: list[Cells], *, replace: bool, dry_run: bool = False, lines: list[int] | None = None
    ) -> RowChanges:
        """`lines` tells where in a file each row was."""
        old, new = {as_text(row["name"]): row for row in self._written}, {}
        line_of = dict(zip((cells.get(NAME, "") for cells in rows), lines or (), strict=False))
        for index, cells in enumerate(rows):
            if problem := self._problem(cells, taken=cells.get(NAME) in new):
                raise Invalid(
                    Problem(problem, "", FILE, lines[index]) if lines else Problem(problem, f"row {index + 1}")
                )
            new[cells[NAME]] = with_cells(old.get(cells[NAME], {"name": cells[NAME]}), cells, self.columns)
        result = new if replace else old | new
        changes = RowChanges(
            added=[name for name in new if name not in old],
            changed=[name for name in new if name in old and new[name] != old[name]],
            removed=[name for name in old if name not in result],
            version=self.document.version,
        )
        if list(result.values()) != self._written:
            data = self.document.data | {"rows": list(result.values())}
            try:
                changes.version = await self._save(data, _summary(changes), dry_run)
            except Invalid as error:
                raise Invalid(*(_by_row(each, list(result), line_of) for each in error.problems)) from None
        return changes

    def _problem(self, cells: Cells, *, taken: bool) -> str | None:
        for title in (title for title in cells if title not in self.titles):
            return f"There is no column '{title}'.{suggest(title, self.titles, noun='columns')}"
        if not cells.get(NAME):
            return f"Each row needs a name in the column `{NAME}`."
        return f"Another row is named '{cells[NAME]}'." if taken else None

    async def _save(self, data: dict[str, object], message: str, dry_run: bool) -> int | None:
        drafts = Drafts(self._call)
        await drafts.add(dataclasses.replace(self.document, data=data, version=None, root=None, author=""), {})
        return save(self._call, drafts, message, dry_run=dry_run)[0].version


def _summary(changes: RowChanges) -> str:
    counts = {"added": changes.added, "changed": changes.changed, "removed": changes.removed}
    return "Rows: " + (", ".join(f"{len(names):,} {how}" for how, names in counts.items() if names) or "reordered")


def _by_row(problem: Problem, names: list[str], line_of: dict[str, int]) -> Problem:
    if problem.file or not (match := re.fullmatch(r"rows\[(\d+)\]\.?(?:params\.)?(.*)", problem.field)):
        return problem
    name = names[int(match[1])]
    field = ", ".join(filter(None, (f"row '{name}'", match[2])))
    return Problem(problem.message, field, FILE if name in line_of else "", line_of.get(name))
