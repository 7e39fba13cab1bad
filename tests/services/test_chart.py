import pytest

from towpath.errors import Forbidden, NotFound
from towpath.node.charts import preserve_dashboard
from towpath.node.requests import record_with_uploads
from towpath.views.runs import RunRequest

SALES = "country,total,n\nprivate,1.10,2\nNL,,4\n"


def charted(name, source=None, **settings):
    read = {"uses": "read", "with": source or {"path": "sales.csv"}}
    return {"name": name, "steps": [read, {"uses": "chart", "with": settings}]}


def test_it_hands_its_rows_on_and_keeps_them_out_of_the_run(project):
    run = project.attempt([{"uses": "chart", "with": {"y": ["TOTAL"]}}], SALES)
    [chart] = project.client.charts(run.id)
    assert (chart.type, chart.title, chart.columns) == ("bar", "chart", ["country", "total"])
    assert [[cell or "" for cell in row] for row in chart.rows] == [["private", "1.10"], ["NL", ""]]
    assert project.read("out.csv") == SALES
    assert "private" not in run.model_dump_json() + project.log(run)


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({"x": "n"}, SALES, "2 of in.csv, column 'country': a chart needs a number"),
        ({}, "a,b\nx,inf\n", "needs a number"),
        ({}, "a\n1\n", "and one with numbers"),
        ({"type": "table"}, "a\n" + "1\n" * 5001, "up to 5,000 rows"),
        ({"type": "table"}, "a\n" + ("x" * 2000 + "\n") * 600, "and 1 MB"),
    ],
    ids=range(5),
)
def test_what_it_cannot_show_is_refused(project, settings, data, message):
    assert message in project.error([{"uses": "chart", "with": settings}], data)


def test_the_latest_real_run_s_charts_outlive_the_spool(project):
    def run(rows, **options):
        project.write("sales.csv", "a,b\n" + rows)
        return client.run("outliving", wait=True, **options)

    client, node = project.client, project.client.transport._call.node

    def expire():
        client.transport._await(preserve_dashboard(node))
        for each in client.runs("outliving"):
            node.spool.remove(f"runs/{each.id}")

    async def release():
        record = await record_with_uploads(client.transport._call, node.library.plan_id("outliving"), RunRequest())
        record.request.audience = "university/study"
        await node.engine.start(record).task
        assert record.status == "completed"

    client.apply(project.define(charted("outliving")))
    first = run("x,1\n")
    run("x,2\n", dry_run=True)
    assert run("x,y\n").status == "failed"
    project.write("sales.csv", "a,b\nx,3\n")
    project.run(charted("outliving"))
    client.transport._await(release())
    expire()
    assert [each.charts[0].rows for each in client.dashboards("outliving")] == [[["x", "1"]]]
    run("x,4\n")
    expire()
    assert client.dashboards("outliving")[0].charts[0].rows == [["x", "4"]]
    with pytest.raises(NotFound, match="expired"):
        client.charts(first.id)


def test_charts_are_guarded_audited_and_drawn(server):
    server.write("sales.csv", SALES)
    closed = {"kind": "resource", "name": "closed", "interface": "file", "path": "sales.csv", "allow": ["other"]}
    server.apply(closed, charted("closed", {"resource": "closed"}, type="line"), charted("open", title="Sales"))
    hidden, _ = (server.client.run(name, wait=True) for name in ("closed", "open"))
    designer = server.as_role("designer")
    with pytest.raises(Forbidden):
        server.as_role("operator").dashboards()
    with pytest.raises(Forbidden, match="allow"):
        designer.charts(hidden.id)
    assert [(len(each.charts), bool(each.refusal)) for each in designer.dashboards()] == [(0, True), (1, False)]
    audit = server.request("GET", "/audit").json()
    assert [each["subject"] for each in audit if each["action"] == "charts"] == ["workflow/open"]
    drawn = server.cli("dashboard").stdout
    assert all(text in drawn for text in ("Sales\n", "1.10  " + "█" * 30, "▁█"))
