import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from towpath.errors import Invalid
from towpath.expressions.sql import parse

FORMATS = ["sql", "sql-condition", "sql-aggregation", "sql-query"]


def test_tree_is_plain_lists() -> None:
    parsed = parse('"marital-status".code > :minimum', "sql-condition")
    assert parsed.tree == ["call", ">", ["column", "marital-status", "code"], ["lookup", "params.minimum"]]
    assert parsed.lookups == ["params.minimum"]


def test_lookups_are_values_also_inside_text() -> None:
    parsed = parse("concat(${steps.a-1.rows_out}, 'run ${run.id} :x $${y}') -- ${params.unused}", "sql")
    inside = ["call", "concat", ["text", "run "], ["lookup", "run.id"], ["text", " :x ${y}"]]
    assert parsed.tree == ["call", "concat", ["lookup", "steps.a-1.rows_out"], inside]
    assert parsed.lookups == ["steps.a-1.rows_out", "run.id"]


def test_query_keeps_its_text_and_binds_its_values() -> None:
    parsed = parse("select a::int, {'k':v}, ':no' from t where a>:low and b = ${params.low}", "sql-query")
    assert parsed.tree[1].split() == "select a::int, {'k':v}, ':no' from t where a> $1 and b = $1".split()  # noqa: SIM905
    assert parsed.tree[2] == [["lookup", "params.low"]]


@pytest.mark.parametrize(
    ("format", "text", "advice"),
    [
        ("sql", "", "empty"),
        ("sql", "lowr(a)", "Did you mean 'lower'"),
        ("sql", "md5(a)", "pseudonymise"),
        ("sql", "read_csv('a.csv')", "no function"),
        ("sql", "(select a from read_csv('a.csv'))", "cannot hold a SELECT"),
        ("sql", "n > 8 nd", "operator missing"),
        ("sql", "a; b", "exactly one"),
        ("sql", "sum(a)", "`aggregate`"),
        ("sql", "rank() over ()", "OVER"),
        ("sql", "left(a)", "takes 2 arguments"),
        ("sql", "a = null", "IS NULL"),
        ("sql", "'open", "not closed"),
        ("sql", "a >", "cannot be read"),
        ("sql", "date_diff('yaer', a, b)", "Did you mean 'year'"),
        ("sql", "cast(a as blob)", "one of these types"),
        ("sql", '"${params.column}"', "cannot be a name"),
        ("sql", "${params.function}(a)", "cannot be a name"),
        ("sql", "'${secrets.key}'", "secret"),
        ("sql", "(" * 500 + "a" + ")" * 500, "too deeply"),
        ("sql", "date(" * 30 + "a" + ")" * 30, "too deeply"),
        ("sql", "a" + "+a" * 100, "too deeply"),
        ("sql", "a" * 20_001, "longer than"),
        ("sql-condition", "a + 1", "true or false"),
        ("sql-aggregation", "a", "group of rows"),
        ("sql-aggregation", "sum(max(a))", "not inside another"),
        ("sql-query", "select 1; select 2", "exactly one SELECT"),
        ("sql-query", "copy t to 'a.csv'", "exactly one SELECT"),
        ("sql-query", "with a as (select 1) delete from t", "exactly one SELECT"),
        ("sql-query", "select $1", ":name"),
        ("sql-query", "select * from t_${params.x}", "cannot be a name"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_say_what_to_do(format: str, text: str, advice: str) -> None:
    with pytest.raises(Invalid, match=advice):
        parse(text, format)


def test_without_a_row_a_name_is_probably_a_parameter() -> None:
    with pytest.raises(Invalid, match=":minimum"):
        parse("minimum > 0", "sql-condition", columns=False)


WORDS = (  # noqa: SIM905
    "a b.c 1 1.5 1e 'x' '' \"q\" :p ${params.x} '${run.id}' ( ) ( ) , . * + - / || = < :: ; ? [ ] { } and or not in is"
    " null between like escape case when then else end cast( try_cast( as int decimal( date interval day if( trim("
    " substring( extract( position( from for sum( count( distinct filter where over select date_add( left( all"
).split()


@settings(derandomize=True, max_examples=600, deadline=None)
@given(st.lists(st.sampled_from(WORDS), max_size=9).map(" ".join) | st.text(max_size=20), st.sampled_from(FORMATS))
def test_junk_is_parsed_or_refused(text: str, format: str) -> None:
    try:
        tree = parse(f"select {text}" if format == "sql-query" else text, format).tree
    except Invalid as refusal:
        tree = [str(refusal)]
    assert json.loads(json.dumps(tree)) == tree
    assert "\ufdd0" not in json.dumps(tree, ensure_ascii=False)


def test_workers_import_no_parser_and_no_database() -> None:
    code = (
        "import sys, towpath.expressions.sql, towpath.services.sql, towpath.services.expressions;"
        " print({'sqlglot', 'duckdb'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
