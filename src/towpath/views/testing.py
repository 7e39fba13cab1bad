from pydantic import Field

from towpath.definitions.fields import Model
from towpath.views.definitions import Source
from towpath.views.runs import FilePlace, Secrets, Upload


class TestRequest(Model):
    tests: Source = Field(description="A file with documents of the kind `test`.")
    name: str = Field(description="Which of them.")
    sources: list[Source] = Field([], description="Definitions that come before the stored ones.")
    files: dict[str, Upload | FilePlace] = Field({}, description="Each file that the test names, by that name.")
    secrets: Secrets = {}


class NumberedRow(Model):
    position: int
    cells: list[str]


class RowDifference(Model):
    step: str
    missing_columns: list[str]
    unexpected_columns: list[str]
    columns: list[str] = Field(description="Those that both have, and that the rows here show.")
    missing: list[NumberedRow] = Field(description="The first of the expected rows that did not come.")
    unexpected: list[NumberedRow]
    missing_count: int
    unexpected_count: int
    out_of_order_at: int | None = Field(None, description="The rows are the same, and here their order first differs.")


class TestResult(Model):
    name: str
    file: str
    passed: bool
    failures: list[str] = Field([], description="What went otherwise than expected, apart from rows.")
    differences: list[RowDifference] = []
    log: list[str] = Field([], description="Of a test that did not pass: what users' code printed, and tracebacks.")
