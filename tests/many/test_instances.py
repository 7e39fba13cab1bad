import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ports import free_port
from support import eventually, own, statuses

from towpath.definitions import instance_csv
from towpath.errors import Conflict, Forbidden, Invalid


def table(name, workflow, rows, **keys):
    return {"kind": "instances", "name": name, "workflow": workflow, "rows": rows} | keys


def row(name, **params):
    return {"name": name, "params": params}


def resource(name, path):
    return {"kind": "resource", "name": name, "interface": "file", "path": path}


def base(name, *steps):
    params = {"code": {}, "rate": {"type": "number", "default": 1}, "enabled": {"type": "boolean", "default": False}}
    return {"name": name, "params": params, "steps": [*steps] or [{"uses": "read", "with": {"path": "x.csv"}}]}


def test_forty_instances_each_collect_their_own_folder(server):
    steps = [
        {"uses": "collect", "with": {"resource": "inbox", "settle": "10ms"}},
        {"uses": "write", "with": {"path": "out/${params.switch}_${batch.sequence}.csv"}},
    ]
    rows = [row(f"s{number}", switch=f"{number:03}") for number in range(40)]
    rows[2] |= {"resources": {"inbox": "elsewhere"}}
    rows[3] |= {"enabled": False}
    server.apply(
        resource("inbox", "in/${params.switch}/*.csv"),
        resource("elsewhere", "elsewhere/*.csv"),
        {"name": "mediate", "params": {"switch": {}}, "steps": steps},
        table("switches", "mediate", rows, triggers=[{"change": "inbox"}]),
    )

    def outputs():
        return {path.name: path.read_text() for path in (server.folder / "out").glob("*.csv")}

    for file in ("in/003/a", "in/001/a", "in/001/b", "in/039/a", "elsewhere/a", "in/002/unseen"):
        server.write(f"{file}.csv", f"file\n{file}\n")
    eventually(lambda: len(outputs()) == 4)
    assert outputs().keys() == {"001_1.csv", "001_2.csv", "039_1.csv", "002_1.csv"}
    assert outputs()["002_1.csv"] == "file\nelsewhere/a\n"
    assert not server.client.runs("switches-s0")
    listed = server.client.groups()[0]
    assert (listed.size, [each.subject for each in listed.triggers]) == (40, ["inbox", "elsewhere"])

    server.cli("instances", "enable", "switches", "s3")
    eventually(lambda: "003_1.csv" in outputs())
    server.client.change_instances("switches", [{"instance": "s1", "enabled": "false"}])
    server.write("in/001/c.csv", "file\nc\n")
    server.apply({"kind": "group", "name": "all", "members": ["switches"], "limit": 4})
    server.client.change_instances("switches", [{"instance": "s1"}, {"instance": "s3"}], replace=True)
    assert statuses(server.client.run("all", wait=True)) == {"switches-s1": "skipped", "switches-s3": "completed"}
    server.client.change_instances("switches", [{"instance": "s1", "enabled": ""}])
    eventually(lambda: "001_3.csv" in outputs())


def test_a_change_to_the_workflow_reaches_all_instances_or_none(server):
    def noting(text):
        return base("greet", own("note", settings={"text": text, "file": "said"}))

    triggers = [{"event": "greet-${params.code}"}]
    server.apply(
        noting("old"), table("greeters", "greet", [row("a", code="1"), row("b", code="02")], triggers=triggers)
    )
    broken = noting("broken")
    broken["params"]["rate"] = {"type": "number"}
    with pytest.raises(Invalid, match=r"instances greeters: rows\[0\].params.rate: This number is required"):
        server.apply(broken)
    server.apply(noting("new ${params.code}"))
    run = server.client.status(server.client.emit("greet-02")[0].id, wait=True)
    assert (run.workflow, run.version, server.read("said")) == ("greeters-b", 2, "new 02\n")
    assert statuses(server.client.run("greeters", wait=True)) == {"greeters-a": "completed", "greeters-b": "completed"}

    server.client.change_instances("greeters", [{"instance": "a", "rate": "2"}])
    assert [len(server.client.history("workflow", f"greeters-{name}")) for name in "ab"] == [3, 2]
    with pytest.raises(Conflict, match="read-only"):
        server.client.delete("workflow", "greeters-a")
    with pytest.raises(Forbidden, match="Python file"):
        server.as_role("designer").change_instances("greeters", [{"instance": "a", "rate": "3"}])


def test_a_designer_s_row_cannot_leave_the_data_root(server, tmp_path):
    (tmp_path / "far.csv").write_text("a\n1\n")
    steps = [{"uses": "read", "with": {"path": "${params.file}"}}]
    server.apply({"name": "reads", "params": {"file": {"type": "file"}}, "steps": steps}, table("readers", "reads", []))
    server.as_role("designer").change_instances("readers", [{"instance": "far", "file": str(tmp_path / "far.csv")}])
    assert "outside the data root" in server.client.run("readers-far", wait=True).error


def test_rows_go_out_and_come_in_as_csv(server):
    rows = [row("a", code="007", rate=-1.5), row("b", code="=1+1", enabled=True) | {"enabled": False}]
    server.apply(base("rated"), table("rates", "rated", rows))
    server.cli("instances", "export", "rates", "-o", "rates.csv")
    assert server.read("rates.csv").splitlines() == [
        "\ufeffinstance,enabled,code,rate,params.enabled",
        "a,true,'007,-1.5,",
        "b,false,'=1+1,,true",
    ]
    assert server.cli("instances", "import", "rates", "rates.csv").stdout == "No row has changed.\n"

    saved = 'Our rates;;\r\n\r\n Instance ;CODE;\r\nb;"x;y";\r\n;;\r\nc;é;\r\n'.encode("utf-16")
    assert server.client.import_instances("rates", saved, replace=True, dry_run=True).removed == ["a"]
    changes = server.client.import_instances("rates", saved)
    assert (changes.added, changes.changed, changes.removed, changes.version) == (["c"], ["b"], [], 2)
    rows[1]["params"]["code"] = "x;y"
    assert server.client.get("instances", "rates")["rows"] == [*rows, row("c", code="é")]
    stale = server.request("PUT", "/instances/rates/rows", json={"rows": [], "replace": True, "version": 1})
    assert stale.status_code == 412


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name,code\na,1", "no header with the column `instance`"),
        (b"instance,cod\na,1", "CSV:1: There is no column 'cod'. Did you mean 'code'"),
        (b"instance,code\na,1\n\na,2", "CSV:4: Another row is named 'a'"),
        (b"instance,code\na,1,5", "CSV:2: A cell has no column"),
        (b"instance,code\na", "CSV:2: It has only 1 of"),
        (b'instance,code\na,"1\nb,2', "CSV:2: This is not CSV"),
        (b"instance,code\n,1", "CSV:2: Each row needs a name"),
        (b"instance,code\na b,1", "CSV:2: row 'a b', name: A name has"),
        (b"instance,code\na,", "CSV:2: row 'a', code: This string is required"),
        (b"instance;code;rate\na;1;1\nb;1;1,5", "CSV:3: row 'b', rate: This must be a number"),
        (b"instance,code\na,\xe9", "not UTF-8"),
    ],
)
def test_a_bad_file_changes_nothing_and_says_where(server, content, message):
    server.apply(base("strict"), table("stricts", "strict", []))
    with pytest.raises(Invalid, match=message):
        server.client.import_instances("stricts", content)
    assert not server.client.instances("stricts").rows


@given(st.lists(st.text("a0-=+@' \t\r\n\",;1.") | st.text(), max_size=5))
def test_any_cell_survives_csv_and_none_is_a_formula(values):
    titles = ["instance", "value"]
    rows = [{"instance": f"r{index}", "value": value} for index, value in enumerate(values)]
    text = instance_csv.write(titles, rows)
    assert [cells for _, cells in instance_csv.read(text.encode(), titles)] == rows
    assert not any(f"r{index},{start}" in text.replace('"', "") for index in range(5) for start in "=+@")


def test_real_time_instances_can_be_deployed_one_by_one(server):
    server.write(".towpath/refs.properties", f"port = {(port := free_port())}")
    server.client.set_secret("token", token := "a token that is long enough")
    steps = [
        {"uses": "listen", "with": {"port": "${refs.port}", "token": "${secrets.token}"}},
        {"uses": "derive", "with": {"columns": {"site": ":site"}}},
        {"uses": "output"},
    ]
    live = {"name": "live", "mode": "realtime", "params": {"site": {}}, "steps": steps}
    server.apply(live, table("lives", "live", [row("a", site="north")]))
    server.cli("deploy", "lives-a")
    answer = httpx2.post(f"http://127.0.0.1:{port}/", json={"n": 1}, headers={"Authorization": f"Bearer {token}"})
    server.cli("stop", "lives-a")
    assert answer.json() == {"n": 1, "site": "north"}


def test_a_table_that_cannot_run_as_a_whole_is_paused_suspended_and_watched_as_one(server):
    taking = base("taking", {"uses": "input"}, own("boom"))
    takers = table("takers", "taking", [row("a", code="1")], triggers=[{"webhook": "take"}])
    alert = {"kind": "alert", "name": "of_takers", "workflows": ["takers"], "webhook": "${secrets.unset}"}
    server.apply(taking, takers, alert)
    server.request("POST", "/hooks/take", json=[{"n": 1}])
    assert eventually(server.client.deliveries)[0].alert == "of_takers"
    server.client.pause("takers")
    assert server.client.triggers("takers-a")[0].paused
    server.client.resume("takers")
    server.apply(takers | {"suspend": [{"until": "2999-01-01T00:00:00"}]})
    assert "Suspended until" in server.client.triggers("takers-a")[0].note


@pytest.mark.parametrize("place", [{"path": "${params.rate}_${run.date}.csv"}, {"resource": "outbox"}])
def test_two_rows_must_not_write_the_same_file(server, place):
    steps = {"uses": "read", "with": {"path": "x.csv"}}, {"uses": "write", "with": place}
    server.apply(resource("outbox", "${params.rate}.csv"), base("writing", *steps))
    with pytest.raises(Invalid, match=r"rows\[1\]: It would replace the file .* that the row 'a' writes"):
        server.apply(table("writers", "writing", [row("a", code="1"), row("b", code="2")]))
    server.apply(table("writers", "writing", [row("a", code="1"), row("b", code="2", rate=2)]))
