"""Making the rows of a table hard to tell apart, and measuring how hard that is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Annotated, Literal

import polars as pl

from towpath.data.anonymity.demand import Demand
from towpath.data.anonymity.hierarchies import load
from towpath.data.anonymity.persons import PERSON, Persons
from towpath.data.anonymity.recount import recount
from towpath.data.columns import find, find_all
from towpath.sdk import ORIGIN, Column, Field, FilePath, Rows, Step, StepError, service

QuasiIdentifiers = Annotated[
    list[Column],
    Field(min_length=1, description="The columns that an outsider could know about a person, such as age or postcode."),
]
Sensitive = Annotated[list[Column], Field(description="The columns that `l` and `t` protect, such as a diagnosis.")]
Diversity = Annotated[
    int | None, Field(ge=1, description="The fewest different values of each sensitive column in a class.")
]
Closeness = Annotated[
    float | None,
    Field(ge=0, le=1, description="How far a sensitive column's distribution in a class may be from the table's."),
]
AsText = Annotated[
    list[Column], Field(description="Columns of codes, to take as categories though they look like numbers or dates.")
]
Person = Annotated[
    list[Column] | None,
    Field(
        description="The columns that say who a row is about, such as a patient's number. Then k counts people, not"
        " rows. Left out, pseudonyms that repeat fail the step; `[]` says that each row is another person."
    ),
]

_REPORTS = [
    "k",
    "l",
    "t",
    "classes",
    "unique_rows",
    "suppressed",
    "class_sizes",
    "quasi_identifiers",
    "sensitive",
    "unprotected",
]
_FIRST_ROWS = 100
_SHARED_LIMITS = [
    "Without `person`, it notices someone's several rows only by pseudonyms that repeat in its input.",
    "A blank does not count towards l. Values that differ in case, such as Flu and flu, count as two.",
    "A preview reads a sample, whose classes are not those of the whole table. A dry run gives the real figures.",
]


@service(
    raw=True,
    limitations=[
        "It protects only against someone who knows the quasi-identifiers that you name. `keep` and `sensitive`"
        " columns leave unchanged, and one that an outsider could know undoes the protection.",
        "k alone does not hide a sensitive value that a whole class shares. Set `l` or `t` for that.",
        "Two releases of the same people can be combined to learn more than either tells.",
        "Mondrian's labels are made of real values, so they show that someone has the highest age or a rare job."
        " Hierarchies release only your own labels, or a value that k rows share.",
        *_SHARED_LIMITS,
        "It holds the named columns in memory. Quasi-identifiers come out as text, and the rows in random order.",
    ],
    example={"quasi_identifiers": ["age", "postcode", "sex"], "k": 10, "sensitive": ["diagnosis"], "l": 2},
    reports=[*_REPORTS, "information_loss"],
)
def anonymise(
    rows: Rows,
    *,
    quasi_identifiers: QuasiIdentifiers,
    k: Annotated[int, Field(ge=2, description="The fewest people in a class: rows with the same quasi-identifiers.")],
    sensitive: Sensitive = [],  # noqa: B006
    l: Diversity = None,  # noqa: E741
    t: Closeness = None,
    person: Person = None,
    keep: Annotated[
        list[Column], Field(description="Other columns to release unchanged. All that are not named are dropped.")
    ] = [],  # noqa: B006
    method: Annotated[
        Literal["mondrian", "full_domain"] | None,
        Field(
            description="`mondrian` finds ranges and sets by itself. `full_domain` takes each column to one level of"
            " its hierarchy. Default: `mondrian`, unless there are `hierarchies`."
        ),
    ] = None,
    hierarchies: Annotated[
        dict[Column, FilePath | list[list[str | None]] | dict[str, list[str]]],
        Field(
            description="By quasi-identifier: a file or a list of rows, each with a value and then ever wider labels;"
            " or the labels by value. A column without one is either kept or replaced by `*`."
        ),
    ] = {},  # noqa: B006
    suppression_limit: Annotated[
        float,
        Field(ge=0, lt=1, description="The share of rows that `full_domain` may leave out, such as 0.05 for 5%."),
    ] = 0,
    as_text: AsText = [],  # noqa: B006
    step: Step,
) -> pl.DataFrame:
    """Generalise quasi-identifiers until each row looks like at least k - 1 others, and drop unnamed columns."""
    from towpath.data.anonymity import release

    if hierarchies and method == "mondrian":
        raise StepError("`method: mondrian` uses no `hierarchies`. Leave out one of the two.")
    first = next(rows)
    demand = _demand(first.columns, quasi_identifiers, sensitive, as_text, k, l, t)
    kept = find_all(keep, first.columns)
    _refuse_overlap(demand.quasi_identifiers, kept, "keep")
    loaded = {find(name, first.columns): load(name, written, step) for name, written in hierarchies.items()}
    if stray := next((name for name in loaded if name not in demand.quasi_identifiers), None):
        raise StepError(f"'{stray}' has a hierarchy, but is not in `quasi_identifiers`. Add it there.")
    named = {*demand.quasi_identifiers, *demand.sensitive, *kept, ORIGIN}
    persons, wanted = _persons(first.columns, person, demand), _by_position(first.columns, named)
    table = persons.numbered(pl.concat(persons.see(batch).select(wanted) for batch in chain([first], rows)))
    persons.refuse_linking(table, named)
    with _minding_samples(step):
        if hierarchies or method == "full_domain":
            result = release.by_hierarchies(table, demand, loaded, suppression_limit, step)
        else:
            result = release.by_mondrian(table, demand, step)
    del table

    protection = recount(result.rows, demand)
    if shortfalls := protection.shortfalls(demand):
        raise StepError(f"The result failed its own check, and is withheld: {'; '.join(shortfalls)}. Please report it.")
    if protection.sizes.len() == 1 and result.information_loss:
        step.log("All rows are in one class, so the quasi-identifiers tell nothing. Ask for less.", level="warning")
    loss, released = round(result.information_loss, 6), result.rows.drop(PERSON, strict=False)
    step.report(
        **protection.attributes(),
        **_columns(released.columns, demand),
        suppressed=result.suppressed,
        information_loss=loss,
    )
    return released


@service(
    raw=True,
    limitations=[
        "It measures only the columns that you name. Any other, such as a name or a number, may still identify people.",
        "Quasi-identifiers are compared as they are written: 7 and 07 are two values, and `*` matches only `*`.",
        *_SHARED_LIMITS,
        "It holds the named columns in memory, and hands on no row until it has seen them all.",
    ],
    example={"quasi_identifiers": ["age", "postcode", "sex"], "sensitive": ["diagnosis"], "k": 5},
    reports=_REPORTS,
)
def assess(
    rows: pl.LazyFrame,
    *,
    quasi_identifiers: QuasiIdentifiers,
    sensitive: Sensitive = [],  # noqa: B006
    k: Annotated[
        int | None, Field(ge=1, description="The fewest people who may share their quasi-identifiers.")
    ] = None,
    l: Diversity = None,  # noqa: E741
    t: Closeness = None,
    person: Person = None,
    as_text: AsText = [],  # noqa: B006
    step: Step,
) -> pl.LazyFrame:
    """Report a table's k, l, t and unique rows, and pass it on unchanged. Fail if it misses a given `k`, `l` or `t`."""
    names = rows.collect_schema().names()
    demand = _demand(names, quasi_identifiers, sensitive, as_text, k, l, t)
    persons, named = _persons(names, person, demand), {*demand.quasi_identifiers, *demand.sensitive}
    watched = persons.watched(rows.head(_FIRST_ROWS).collect())
    table = persons.see(rows.select(_by_position(names, named | watched)).collect())
    protection = recount(persons.numbered(table), demand)
    step.report(**protection.attributes(), **_columns(names, demand), suppressed=0)
    with _minding_samples(step):
        if shortfalls := protection.shortfalls(demand):
            raise StepError(f"The table is not protected enough: {'; '.join(shortfalls)}. `anonymise` can mend that.")
    return rows


def _demand(
    columns: Sequence[str],
    quasi_identifiers: list[str],
    sensitive: list[str],
    as_text: list[str],
    k: int | None,
    l: int | None,  # noqa: E741
    t: float | None,
) -> Demand:
    if not sensitive and (l is not None or t is not None):
        raise StepError("`l` and `t` protect the columns in `sensitive`. Name at least one there.")
    demand = Demand(
        find_all(quasi_identifiers, columns), find_all(sensitive, columns), find_all(as_text, columns), k, l, t
    )
    _refuse_overlap(demand.quasi_identifiers, demand.sensitive, "sensitive")
    return demand


def _persons(columns: Sequence[str], person: list[str] | None, demand: Demand) -> Persons:
    covered = {*demand.quasi_identifiers, *demand.sensitive, ORIGIN}
    declared = None if person is None else find_all(person, columns)
    return Persons(declared, [name for name in columns if name not in covered])


def _columns(leaving: Sequence[str], demand: Demand) -> dict[str, list[str]]:
    """A k means nothing to its reader without the columns that it is about, and those that it is not."""
    covered = {"quasi_identifiers": demand.quasi_identifiers, "sensitive": demand.sensitive}
    named = {*demand.quasi_identifiers, *demand.sensitive, ORIGIN}
    return covered | {"unprotected": [name for name in leaving if name not in named]}


def _refuse_overlap(quasi_identifiers: list[str], others: list[str], setting: str) -> None:
    if both := next((name for name in others if name in quasi_identifiers), None):
        raise StepError(f"'{both}' is in both `quasi_identifiers` and `{setting}`. Take it out of one.")


def _by_position(columns: Sequence[str], wanted: set[str]) -> pl.Expr:
    """Polars would take a name such as ^a$ for a pattern."""
    return pl.nth([index for index, name in enumerate(columns) if name in wanted])


@contextmanager
def _minding_samples(step: Step) -> Iterator[None]:
    """A sample may fall short where the whole table would not."""
    try:
        yield
    except StepError as error:
        if not step.dry_run:
            raise
        raise StepError(f"{error} If this is a preview, it may have read only a sample; a dry run reads all.") from None
