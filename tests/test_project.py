"""The project as a whole: generated files, and installing it elsewhere."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

from towpath.definitions import testing
from towpath.definitions.alert import Alert, Email
from towpath.definitions.command import DIRECTIONS
from towpath.definitions.kinds import Pool, Resource
from towpath.definitions.service import Http, Service
from towpath.definitions.triggers import Trigger, Window
from towpath.definitions.workflow import Param, Step, Workflow
from towpath.planning.catalog import builtin_services

pytestmark = pytest.mark.xdist_group("project")  # Large groups start first, and the installs take longest.

UV = Path(sys.executable).with_name("uv")
RESOURCES = """
{kind: resource, name: index, interface: elasticsearch, index: logs, url: "https://a.invalid",
 kibana_url: "https://b.invalid"}
---
{kind: resource, name: warehouse, interface: duckdb, path: a.duckdb}
---
{kind: resource, name: calls, interface: kafka, brokers: a.invalid, topic: calls, group: towpath}
---
{kind: workflow, name: rate, mode: realtime, steps: [{uses: subscribe, with: {resource: calls}}]}
"""


def test_generated_files_are_current():
    generated = runpy.run_path(str(ROOT / "tools" / "generate.py"))["generated"]()
    assert [path.name for path, text in generated.items() if path.read_text() != text] == [], "Run `make generate`."


@pytest.mark.parametrize("spec", builtin_services().values(), ids=lambda spec: spec.name)
def test_a_service_is_documented_and_its_example_is_valid(project, spec):
    assert all(description for _, _, _, description in spec.describe_settings())
    reads = [{"id": f"r{n}", "uses": "read", "with": {"path": "a.csv"}} for n in range(len(spec.inputs))]
    step = {"id": "it", "uses": spec.name, "with": spec.example, "from": [each["id"] for each in reads]}
    step |= {key: ["index"] for key in DIRECTIONS if key in spec.settings.get("required", ())}
    if spec.name == "sessions":
        reads[0] |= {"uses": "collect", "with": builtin_services()["collect"].example}
    workflow = {"steps": [*reads, step | {"from": []} if spec.name == "workflow" else step]}
    workflow["params"] = {"minimum": {"type": "number", "default": 0}}
    workflow |= {"mode": "realtime"} if spec.name in ("listen", "subscribe") else {}
    sources = project.define(workflow) + project.define(RESOURCES, "resources.yaml")
    sources += project.define((ROOT / "examples/prepare/prepare.yaml").read_text(), "prepare.yaml")
    assert len(project.client.apply(sources, dry_run=True)) == 6


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installed_elsewhere_it_runs_the_example(tmp_path, route):
    def run(*command):
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr

    if route == "wheel":
        run(UV, "build", "--wheel", "--out-dir", "dist", ROOT)
    package = next(tmp_path.glob("dist/*.whl")) if route == "wheel" else f"git+{ROOT.as_uri()}"
    run(UV, "venv", "--python", sys.executable, "env")
    run(UV, "pip", "install", "--python", "env", "--constraints", ROOT / "requirements.lock", package)
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("out", ".towpath"))
    run("env/bin/towpath", "run", "examples/report/report.yaml")
    assert (tmp_path / "examples/report/out/by_country.csv").read_text().startswith("country,orders,total,percent\n")
    run("env/bin/towpath", "init", "new")
    run("env/bin/towpath", "run", "new/prepare.yaml")


def test_the_tests_in_the_docs_pass(project):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "testing.md").read_text(), re.DOTALL)
    results = project.client.run_tests([project.write("all.yaml", "---\n".join(blocks))])
    assert [each.passed for each in results] == [True, True]


def test_every_key_and_setting_is_documented():
    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    models = (
        Workflow,
        Step,
        Param,
        Trigger,
        Window,
        Alert,
        Email,
        Pool,
        Resource,
        Service,
        Http,
        testing.Test,
        testing.Expectation,
    )
    keys = {field.alias or name for model in models for name, field in model.model_fields.items()}
    source = "".join(file.read_text() for file in (ROOT / "src").rglob("*.py"))
    variables = set(re.findall(r"TOWPATH_[A-Z_]+[A-Z]", source))
    assert [word for word in sorted(keys | variables) if not re.search(rf"`{word}|\b{word}:", docs)] == []
