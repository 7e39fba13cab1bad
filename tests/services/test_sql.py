import pytest
from support import Project

ORDERS = "id,amount\n007,1.10\n008,10\n009,9\n"


@pytest.mark.parametrize("table", ["rows", "input"])
def test_a_single_input(project: Project, table: str) -> None:
    steps = [{"uses": "sql", "with": {"query": f"select * from {table} where amount < 10 order by amount desc"}}]
    assert project.transform(steps, ORDERS) == "id,amount\n009,9\n007,1.10\n"


def test_inputs_are_named_after_steps_and_ports(project: Project) -> None:
    project.write("in.csv", ORDERS)
    project.write("names.csv", "id,name\n008,Ann\n009,Ann\n")
    query = "select name, sum(amount * :rate) as total from route_big join names using (id) group by name"
    steps = [
        {"uses": "input"},
        {"uses": "route", "with": {"routes": {"big": "amount > 5"}, "discard": ["other"]}},
        {"id": "names", "uses": "read", "with": {"path": "names.csv"}},
        {"uses": "sql", "from": ["route.big", "names"], "with": {"query": query}},
        {"uses": "output"},
    ]
    workflow = {"params": {"rate": {"type": "number", "default": 1.21}}, "steps": steps}
    run = project.run(workflow, input="in.csv", output="out.csv")
    assert run.status == "completed", run.error
    assert project.read("out.csv") == "name,total\nAnn,22.99\n"


def test_json_passes_through_unchanged(project: Project) -> None:
    data = '{"id":12345678901234567890123,"more":{"price":1.10,"tags":[]}}\n{"id":"x"}\n'
    steps = [{"uses": "sql", "with": {"query": "select * from rows"}}]
    assert project.transform(steps, data, input="in.jsonl", output="out.jsonl") == data


def test_neither_error_nor_log_quotes_a_cell(project: Project) -> None:
    run = project.attempt([{"uses": "sql", "with": {"query": "select name::date from rows"}}], "name\nAnnabel\n")
    assert "try_cast" in run.error
    assert "Annabel" not in run.error + project.log(run)
