"""Runtime attributes in file names, SQL, headers, trailers and alerts."""

import re

HEADER = [{"value": "H"}, {"name": "sequence", "type": "integer"}, {"name": "made", "width": 14}]
TRAILER = [{"value": "T"}, {"holds": "count"}, {"name": "source"}, {"name": "read", "type": "integer"}]
FORMAT = {
    "layout": "delimited",
    "header": {"fields": HEADER},
    "records": {"row": {"fields": [{"value": "R"}, {"name": "n"}, {"name": "note"}]}},
    "trailer": {"fields": TRAILER},
}


def collect(folder, **settings):
    return {"uses": "collect", "with": {"path": f"{folder}/*.csv", "delete": True, "settle": "1ms"} | settings}


def test_they_reach_sql_headers_trailers_and_file_names(project):
    project.write("in/o'brien.csv", "n\n1\n2\n")
    note = "'${batch.stem} ${step.id} ${steps.encode.service} ${workflow.version} ' || (${batch.sequence} + 1)"
    ends = {
        "header": {"sequence": "${batch.sequence}", "made": "${run.time_digits}"},
        "trailer": {"source": "${batch.name}", "read": "${steps.collect.rows_out}"},
    }
    steps = [
        collect("in", digits=3),
        {"id": "noted", "uses": "derive", "with": {"columns": {"note": note}}, "when": "${batch.kind} = 'file'"},
        {"uses": "encode", "with": {"format": FORMAT} | ends},
        {"uses": "write", "with": {"path": "out/${workflow.name}_${step.service}_${batch.sequence}.dat"}},
    ]
    run = project.run({"name": "named", "steps": steps})
    assert run.status == "completed", run.error
    row = "o'brien noted encode 0 2"
    expected = rf"H,1,20\d{{12}}\nR,1,{row}\nR,2,{row}\nT,2,o'brien.csv,2\n"
    assert re.fullmatch(expected, project.read("out/named_write_001.dat"))


def test_each_that_is_listed_has_a_value(project):
    project.write("in/a_1.csv", "n\n1\n")
    first = collect("in", numbered=r"_(\d+)")
    project.define({"name": "every", "steps": [first]})
    listed = project.json("attributes", "workflow.yaml")
    assert {each["name"] for each in listed if each["static"]} == {
        *("workflow.name", "workflow.version", "step.id", "step.service", "steps.collect.id", "steps.collect.service")
    }
    columns = {each["name"]: f"${{{each['name']}}}" for each in listed}
    steps = [first, {"uses": "derive", "with": {"columns": columns}}, {"uses": "write", "with": {"path": "out.csv"}}]
    run = project.run({"name": "every", "steps": steps})
    assert run.status == "completed", run.error
    names, values = (line.split(",") for line in project.read("out.csv").splitlines())
    blank = {name for name, value in zip(names, values, strict=True) if not value.strip('"')}
    assert blank == {"run.version", "run.error", "steps.collect.rows_in"}


def test_a_static_one_forces_no_order(project):
    columns = {"later": "${steps.output.service}", "earlier": "${steps.input.id}"}
    assert (
        project.transform([{"uses": "derive", "with": {"columns": columns}}], "n\n1\n")
        == "n,later,earlier\n1,output,input\n"
    )
