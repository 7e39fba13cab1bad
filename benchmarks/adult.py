"""The Adult census data, larger tables drawn from it, and the information that an anonymised copy has lost.

ADULT_FOLDER names a folder with `adult.csv` and `hierarchies/`, as in the `examples/` of anjana's repository.
"""

import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from measure import HERE, WORK

FOLDER = Path(os.environ.get("ADULT_FOLDER", HERE.parent.parent / "shared" / "data" / "adult"))
ADULT = FOLDER / "adult.csv"
SENSITIVE = "salary-class"
_FILES = {"marital-status": "marital", "native-country": "country"}
HIERARCHIES = {
    name: str(FOLDER / "hierarchies" / f"{_FILES.get(name, name)}.csv")
    for name in ("age", "education", "marital-status", "occupation", "sex", "native-country")
}


def read(path: Path) -> pl.DataFrame:
    table = pl.read_csv(path, infer_schema=False).rename(str.strip).select(*HIERARCHIES, SENSITIVE)
    return table.drop_nulls().select(pl.all().str.strip_chars())


def drawn(rows: int, *, distinct: bool = False) -> Path:
    """Each column is drawn by itself, so that rows are not mere copies of Adult's.

    They still repeat. With `distinct`, hardly any do: age is in days, and education is one of 9,000 numbers.
    """
    path = WORK / f"adult-{rows}{'-distinct' * distinct}.csv"
    if not path.exists():
        chance = np.random.default_rng(5)
        table = pl.DataFrame([column.gather(chance.integers(len(column), size=rows)) for column in read(ADULT)])
        if distinct:
            table = table.with_columns(
                age=chance.integers(30_000, size=rows), education=chance.integers(9000, size=rows)
            )
        table.write_csv(path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path


def loss(source: pl.DataFrame, output: Path, *, by_hierarchies: bool) -> float:
    """The normalised certainty penalty, from the labels in the file. A row that is missing costs 1.

    A label costs the share of the source's range of ages, or of its categories, that it stands for. A value costs 0.
    """
    released, total = read(output), 0.0
    for name in HIERARCHIES:
        values, counts = sorted(source[name].unique()), dict(released[name].value_counts().rows())
        if by_hierarchies:
            meanings = _in_hierarchy(name, set(counts), values)
        else:
            meanings = {label: _spelled_out(name, label, values) for label in counts}
        total += sum(rows * _penalty(name, meanings[label], values) for label, rows in counts.items())
    return (total / len(HIERARCHIES) + source.height - released.height) / source.height


def _penalty(name: str, meant: list[str], values: list[str]) -> float:
    if name == "age":
        return float(np.ptp(list(map(int, meant))) / np.ptp(list(map(int, values))))
    return len(meant) / len(values) if len(meant) > 1 else 0


def _in_hierarchy(name: str, labels: set[str], values: list[str]) -> dict[str, list[str]]:
    levels = pl.read_csv(HIERARCHIES[name], has_header=False, infer_schema=False).filter(pl.first().is_in(values))
    meanings = defaultdict(list)
    for value, label in zip(levels.to_series(), next(each for each in levels if labels <= set(each)), strict=True):
        meanings[label].append(value)
    return meanings


def _spelled_out(name: str, label: str, values: list[str]) -> list[str]:
    if label.startswith("["):
        low, high = label[1:-1].split("..")
        return [low, high] if name == "age" else [value for value in values if low <= value <= high]
    return values if label == "*" else label.strip("{}").split("|")
