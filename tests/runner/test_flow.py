"""Rows through fused steps, in several batches."""

import polars as pl
import pytest
from support import own, step_of

ROWS = 350_000
INPUT = {"uses": "input"}
ROUTE = {"id": "r", "uses": "route", "with": {"routes": {"even": "n % 2 = 0"}}}


@pytest.fixture(scope="module")
def numbers():
    return "n\n" + "".join(f"{n}\n" for n in range(ROWS))


def test_counts_balance_and_rejects_keep_their_order(project, numbers):
    data = numbers.replace("\n7\n", "\nseven\n").replace("\n300000\n", "\nmany\n").replace("\n9\n", "\n9,9\n")
    project.write("in.csv", data)
    steps = [INPUT, {"uses": "filter", "with": {"where": "n >= 100"}}, {"uses": "output"}]
    run = project.run([step | {"on_error": "reject"} for step in steps], input="in.csv", output="out.csv")
    step = step_of(run, "filter")
    assert (step.rows_in, step.rows_out, step.filtered, step.rejected) == (ROWS - 1, ROWS - 101, 98, 2)
    assert [(each["step"], each["source"], each["position"], each["row"]) for each in project.rejects(run)] == [
        ("input", "in.csv", 11, {"text": "9,9"}),
        ("filter", "in.csv", 9, {"n": "seven"}),
        ("filter", "in.csv", 300_002, {"n": "many"}),
    ]
    assert pl.read_csv(project.folder / "out.csv")["n"].is_sorted()


def test_a_row_is_named_by_its_source_across_stages_and_sorting(project):
    steps = [{"uses": "sort", "with": {"by": ["k"]}, "retries": 1}, {"uses": "cast", "with": {"columns": {"a": "int"}}}]
    assert "Row 2 of in.csv" in project.error(steps, "k,a\nz,x\nb,1\n")


def test_branches_that_meet_again_do_not_deadlock(project, numbers):
    lines = project.transform([ROUTE, {"uses": "union", "from": ["r.other", "r.even"]}], numbers).split()
    assert lines[1:] == [str(n) for start in (1, 0) for n in range(start, ROWS, 2)]


def test_a_table_joins_its_own_aggregate(project):
    total = {"uses": "aggregate", "with": {"by": ["k"], "columns": {"total": "sum(a)"}}}
    join = {"uses": "join", "from": ["input", "aggregate"], "with": {"keys": ["k"]}}
    assert project.transform([total, join], "k,a\nx,1.10\ny,2\nx,3\n") == "k,a,total\nx,1.10,4.1\ny,2,2\nx,3,4.1\n"


def test_rows_at_an_unconnected_port_fail_the_run_unless_discarded(project):
    take = {"uses": "count", "from": "r.even"}
    assert "port 'other', but row 3 of in.csv goes there" in project.error([ROUTE, take], "n\n2\n1\n")
    run = project.attempt([ROUTE | {"with": ROUTE["with"] | {"discard": ["other"]}}, take], "n\n2\n1\n")
    step = step_of(run, "r")
    assert (run.status, step.rows_out, step.filtered, step.ports) == ("completed", 1, 1, {"even": 1, "other": 1})


def test_a_function_gets_the_whole_table_unless_it_is_row_wise(project, numbers):
    body = "(rows):\n    return rows.select(size=pl.len(), names=pl.lit(str(rows.columns)))\n"
    project.code(f"def whole{body}@service(rowwise=True)\ndef each{body}")
    assert project.transform([own("whole")], numbers) == f"size,names\n{ROWS},['n']\n"
    assert project.transform([own("each")], numbers).count("\n") > 2


def test_functions_of_every_shape(project):
    project.code("""
        def source() -> Rows:
            yield from (pl.DataFrame({"a": [n]}) for n in (1, 2, 3))

        def lazy(rows: pl.LazyFrame, *, by: int) -> pl.LazyFrame:
            return rows.with_columns(pl.col("a") * by)

        @service(outputs=["low", "high"])
        async def split(rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
            return {"low": rows.head(1), "high": rows.tail(2)}

        def both(first, second):
            return pl.concat([first, second])
    """)
    steps = [
        own("source"),
        own("lazy", settings={"by": 10}),
        own("split"),
        own("both", **{"from": ["split.high", "split.low"]}),
    ]
    project.run([*steps, {"uses": "output"}], output="out.csv")
    assert project.read("out.csv") == "a\n20\n30\n10\n"


def test_a_function_can_reject_rows_as_built_ins_do(project):
    project.code("""
        @service(rowwise=True)
        def picky(rows: pl.DataFrame, *, step: Step) -> pl.DataFrame:
            return step.reject(rows, pl.col("a") == "x", column="a", reason="it is no good")
    """)
    assert project.error([own("picky")], "a\n1\nx\n").endswith("Row 3 of in.csv, column 'a': it is no good.")
    run = project.attempt(
        [own("picky", on_error="reject"), {"uses": "filter", "with": {"where": "a > 0"}}], "a\nx\ny\n"
    )
    assert "Row 3 of in.csv" in run.error


def test_nested_json_survives_a_plain_function(project):
    project.code("def last(rows): return rows.tail(2).with_columns(pl.col('name').str.to_uppercase())")
    lines = ['{"name":"a","x":1}', '{"name":"b","x":{"y":[1.10,null]}}', '{"x":"z"}']
    result = project.transform([own("last")], "\n".join(lines), input="in.jsonl", output="out.jsonl")
    assert result.splitlines() == ['{"name":"B","x":{"y":[1.10,null]}}', '{"x":"z"}']


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def f(rows): return None", "annotate it with `-> None`"),
        ("def f(rows): return rows.with_columns(b=pl.Series([object()]))", "'b' holds Python objects"),
        ("def f(rows): return [1]", "gave a list instead of a Polars table"),
        ("def f(rows) -> Rows:\n  yield rows\n  yield rows.rename({'a': 'b'})", "batches differ"),
        ("def f(rows): raise SystemExit(0)", "SystemExit in steps.py"),
    ],
)
def test_a_function_that_breaks_the_contract(project, code, message):
    project.code(code)
    assert message in project.error([own("f")], "a\n1\n")


def test_a_function_that_stops_reading_early_blocks_nothing(project, numbers):
    project.code("def first(rows: Rows) -> pl.DataFrame: return next(rows).head(1)")
    assert project.transform([own("first")], numbers) == "n\n0\n"


def test_each_file_imports_its_own_helpers_as_they_are_now(project):
    def values():
        steps = [{"uses": f"{folder}/steps.py:tell", "id": folder} for folder in "ab"]
        return [step.attributes["value"] for step in project.run(steps).steps]

    for folder in "ab":
        project.code("import helpers\ndef tell(*, step: Step): step.report(value=helpers.VALUE)", f"{folder}/steps.py")
        project.write(f"{folder}/helpers.py", f"VALUE = '{folder}'")
    assert values() == ["a", "b"]
    project.write("a/helpers.py", "VALUE = 'c'")
    assert values() == ["c", "b"]


def test_a_row_keeps_its_position_through_a_function_that_keeps_the_rows(project):
    project.code("def add(rows): return rows.with_columns(b=1)\ndef turn(rows): return rows.reverse()")
    check = {"uses": "filter", "with": {"where": "a > 0"}}
    assert "Row 3 of in.csv" in project.error([own("add"), check], "a\n1\nx\n")
    assert "Row 1 of the result of 'turn'" in project.error([own("turn"), check], "a\n1\nx\n")
