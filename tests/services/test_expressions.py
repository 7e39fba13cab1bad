from support import Project, step_of

ORDERS = "id,Amount,count\n007,1.10,2\n008,,1\n009,250,0\n010,-4,4\n"


def test_filter_binds_a_parameter_and_leaves_values_alone(project: Project) -> None:
    project.write("in.csv", ORDERS)
    steps = [{"uses": "input"}, {"uses": "filter", "with": {"where": "amount > :minimum"}}, {"uses": "output"}]
    workflow = {"params": {"minimum": {"type": "number", "default": 0}}, "steps": steps}
    run = project.run(workflow, {"minimum": "1.09"}, input="in.csv", output="out.csv")
    assert run.status == "completed", run.error
    assert project.read("out.csv") == "id,Amount,count\n007,1.10,2\n009,250,0\n"


def test_the_first_bad_row_is_named_without_its_value(project: Project) -> None:
    error = project.error([{"uses": "filter", "with": {"where": "a > 0 and b > 0"}}], 'a,b\n1,1\n1,"12,5"\nAnn,1\n')
    assert "in.csv, column 'b'" in error
    assert "`decimal" in error
    assert "12,5" not in error


def test_derive_replaces_in_place_and_sees_earlier_columns(project: Project) -> None:
    columns = {"amount": "amount + amount", "label": "id || ':' || amount"}
    result = project.transform([{"uses": "derive", "with": {"columns": columns}}], ORDERS)
    assert result == "id,Amount,count,label\n007,2.2,2,007:2.2\n008,,1,\n009,500,0,009:500\n010,-8,4,010:-8\n"


def test_derive_rejects_a_row_once_and_as_it_arrived(project: Project) -> None:
    columns = {"id": "'changed'", "each": "amount / count", "rest": "amount % count"}
    run = project.attempt([{"uses": "derive", "with": {"columns": columns}, "on_error": "reject"}], ORDERS)
    step = step_of(run, "derive")
    assert (step.rows_in, step.rows_out, step.rejected) == (4, 3, 1)
    assert [(each["row"]["id"], each["column"]) for each in project.rejects(run)] == [("009", "count")]


def test_derive_reads_fields_of_json(project: Project) -> None:
    steps = [{"uses": "derive", "with": {"columns": {"total": "line.price * 3", "price": "line.price"}}}]
    result = project.transform(steps, '{"line":{"price":0.10}}\n', input="in.jsonl", output="out.jsonl")
    assert result == '{"line":{"price":0.10},"total":0.3,"price":0.10}\n'


def test_route_takes_the_first_match_which_guards_the_later_ones(project: Project) -> None:
    project.write("in.csv", ORDERS)
    routes = {"high": "amount > 100", "paid": "amount / count > 0"}
    writers = [
        {"uses": "write", "from": [f"route.{port}"], "with": {"path": f"{port}.csv"}} for port in [*routes, "other"]
    ]
    run = project.run([{"uses": "input"}, {"uses": "route", "with": {"routes": routes}}, *writers], input="in.csv")
    assert run.status == "completed", run.error
    ids = [[line[:3] for line in project.read(f"{port}.csv").splitlines()[1:]] for port in [*routes, "other"]]
    assert ids == [["009"], ["007"], ["008", "010"]]
