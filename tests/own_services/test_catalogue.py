"""Services from packages and from other nodes."""

import json
import shutil
from contextlib import closing

import pytest
from serving import Server

from towpath.errors import Conflict, Forbidden, Invalid
from towpath.jobs import RunStage, StepJob
from towpath.planning.services import package_code
from towpath.runner.context import Workplace
from towpath.runner.stage import run_stage
from towpath.spool import FolderSpool

SHOUT = """
import os, polars as pl
from towpath.sdk import service
with open(os.environ["IMPORTERS"], "a") as importers:
    print(os.getpid(), file=importers)

@service(rowwise=True, limitations=["It is loud."])
def shout(rows, *, mark: str = "!"):
    "Raise the voice."
    return rows.with_columns(pl.all().str.to_uppercase() + mark)
"""
LOUD = {"name": "loud", "steps": [{"uses": "read", "with": {"path": "a.csv"}}, {"uses": "shout"}]}


def install(project, name, version, entries, code=""):
    for old in project.folder.glob(f"site/{name}-*.dist-info"):
        shutil.rmtree(old)
    info = f"site/{name}-{version}.dist-info"
    project.write(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    project.write(f"{info}/entry_points.txt", "[towpath.services]\n" + entries)
    project.write(f"site/{name}.py", code)


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    with closing(Server(folder, env={"PYTHONPATH": str(folder / "site"), "IMPORTERS": str(folder / "pids")})) as node:
        install(node, "acme", "1.0", "shout = acme:shout\nfilter = acme:shout\ntwice = acme:shout", SHOUT)
        install(node, "faulty", "2.0", "lacking = faulty:f\ntwice = faulty:f", "import absent_one")
        install(node, "fatal", "3.0", "fatal = fatal:f", "import os\nos._exit(3)")
        node.write("a.csv", "word\nhi\n")
        yield node.up()


def test_packages_are_listed_and_a_broken_one_fails_alone(node):
    found = {each.name: each for each in node.as_role("viewer").service_catalogue() if each.origin == "package"}
    assert (found["shout"].source, found["shout"].limitations) == ("acme==1.0", ["It is loud."])
    assert [name for name, each in found.items() if not each.problem] == ["shout"]
    assert found.keys() == {"shout", "filter", "twice", "lacking", "fatal"}
    assert str(node.process.pid) not in node.read("pids").split()
    with pytest.raises(Invalid, match=r"'lacking' of faulty==2.0 is unusable.*absent_one"):
        node.apply({"name": "lacks", "steps": [{"uses": "lacking"}]})
    with pytest.raises(Invalid, match="Did you mean 'mark'"):
        node.apply({"name": "typo", "steps": [LOUD["steps"][0], {"uses": "shout", "with": {"marc": "?"}}]})


def test_a_run_records_the_package_s_version(node):
    node.apply(LOUD, client=node.as_role("designer"))
    assert node.client.preview("loud").rows == [["HI!"]]
    assert node.client.run("loud", wait=True).steps[1].attributes == {"package": "acme==1.0"}
    node.down()
    install(node, "acme", "1.1", "shout = acme:shout", SHOUT)
    run = node.up().client.run("loud", wait=True)
    assert run.steps[1].attributes == {"package": "acme==1.1"}
    assert "applied with acme==1.0" in node.log(run)
    assert node.apply(LOUD)[0].action == "update"


def test_a_release_under_a_contract_runs_the_pinned_version_only(project, monkeypatch):
    install(project, "pinned_one", "2.0", "nap = pinned_one:nap", "def nap() -> None: ...")
    install(project, "garbled", "1.0", "no entry point")
    monkeypatch.syspath_prepend(project.folder / "site")
    monkeypatch.chdir(project.folder)

    def error(package):
        step = StepJob("nap", "nap", str(project.folder), package_code("nap", package))
        workplace = Workplace(project.folder, FolderSpool(project.folder), lambda message: None)
        return run_stage(RunStage("run", "run", "nap", 1, [step], "key", pinned=True), workplace).error

    assert error("pinned_one==2.0") is None
    assert "move the offering's pin" in error("pinned_one==1.0")
    assert "pip install 'gone==1.0'" in error("gone==1.0")


def test_a_service_moves_to_another_node_and_runs_only_once_confirmed(project, node):
    marker = node.folder / "ran"
    project.write("lib/words.py", f"open({str(marker)!r}, 'w')\nGREETING = 'hello '")
    code = """
        import words
        @service(limitations=["English."])
        def greet(rows): return rows.select(words.GREETING + pl.all())
    """
    project.code(code, "lib/steps.py")
    service = {"kind": "service", "name": "greet", "python": "lib/steps.py:greet", "requirements": ["polars"]}
    project.client.apply(project.define(service))
    file = project.client.export_service("greet")
    assert (file.code.keys(), file.limitations) == ({"steps.py", "words.py"}, ["English."])
    marker.unlink()
    node.write("greet.json", file.model_dump_json())
    shown = node.cli("services", "import", "greet.json", status=1).stderr
    assert all(text in shown for text in ("GREETING = 'hello '", "- English.", "- polars", "Nothing was imported"))
    with pytest.raises(Forbidden):
        node.as_role("designer").import_service(file)
    altered = file.model_copy(update={"code": file.code | {"more.py": ""}})
    with pytest.raises(Conflict, match="not what was confirmed"):
        node.client.import_service(altered, confirm=node.client.import_service(file).digest)
    assert not marker.exists()
    assert node.json("services", "import", "greet.json", "--yes")["version"] == 1
    node.apply({"name": "greeting", "steps": [LOUD["steps"][0], {"uses": "greet"}]})
    assert node.client.preview("greeting").rows == [["hello hi"]]
    assert node.client.import_service(file).replaces == 1
    assert f"imported: {file.exported_by}" in node.cli("services").stdout


def test_an_export_names_secrets_and_holds_none(node):
    node.client.set_secret("scoring", "a planted secret")
    node.apply(
        {"kind": "service", "name": "score", "http": {"url": "https://127.0.0.1:1", "token": "${secrets.scoring}"}}
    )
    text = node.cli("services", "export", "score").stdout
    assert "planted" not in text
    assert json.loads(text)["definition"]["http"]["token"] == "${secrets.scoring}"
    assert node.client.import_service(node.client.export_service("score"), name="other").secrets == ["scoring"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"code": {"../up.py": ""}}, "not the relative path"),
        ({"definition": {"kind": "pool", "name": "p", "slots": 1}}, "Only a service"),
        ({"definition": {"kind": "service", "name": "filter", "python": "a.py:f"}}, "built-in service has this name"),
    ],
)
def test_an_unsound_file_is_refused(node, change, message):
    file = {
        "towpath_service": 1,
        "exported_by": "x",
        "definition": {"kind": "service", "name": "s", "python": "a.py:f"},
    }
    answer = node.request("POST", "/service-catalogue/imports", json={"file": file | change})
    assert answer.status_code == 422
    assert message in answer.text
