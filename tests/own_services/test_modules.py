"""How a function's modules and requirements reach its worker."""

import pytest
from support import own

from towpath.errors import Invalid

TELL = "def tell(*, step: Step) -> None: step.report(value={})"


def told(run):
    assert run.status == "completed", run.error
    return run.steps[0].attributes["value"]


def test_a_stored_service_keeps_the_modules_that_it_was_applied_with(project):
    project.code("import rules.tax\nfrom loose import part\n" + TELL.format("[rules.tax.rate(), part.N]"), "lib/a.py")
    project.write("lib/rules/__init__.py", "")
    project.write("lib/rules/tax.py", "def rate():\n    from .rates import STANDARD\n    return STANDARD")
    project.write("lib/rules/rates.py", "from base import N\nSTANDARD = N + 1")
    project.write("lib/base.py", "N = 20")
    project.write("lib/loose/part.py", "N = 3")
    project.write("lib/unused.py", "")
    sources = """
        {kind: service, name: taxed, python: "lib/a.py:tell"}
        ---
        {kind: workflow, name: taxing, steps: [{uses: taxed}]}
    """
    project.client.apply(project.define(sources))
    assert "lib/unused.py" not in project.client.export("service", "taxed")[0].code
    project.write("lib/base.py", "N = 5")
    assert told(project.client.run("taxing", wait=True)) == [21, 3]
    assert "+N = 5" in project.client.apply(project.define(sources))[0].diff
    assert told(project.client.run("taxing", wait=True)) == [6, 3]
    project.client.rollback("service", "taxed", 1)
    assert told(project.client.run("taxing", wait=True)) == [21, 3]


def test_fused_functions_each_import_their_own_module_late(project):
    for name in "ab":
        body = f"@service(rowwise=True)\ndef mark(rows):\n  import late\n  return rows.with_columns({name}=late.N)"
        project.code(body, f"{name}/steps.py")
        project.write(f"{name}/late.py", f"N = {ord(name)}")
    steps = [{"uses": f"{name}/steps.py:mark", "id": name} for name in "ab"]
    assert project.transform(steps, "x\n1\n") == "x,a,b\n1,97,98\n"


def test_a_file_beside_hides_nothing_that_is_installed(project):
    project.write("wave.py", "raise SystemExit")
    project.code("import wave\n" + TELL.format("hasattr(wave, 'open')"))
    assert told(project.run([own("tell")])) is True


def test_a_failure_names_the_module_s_line_and_no_cell(project):
    project.write("lookup.py", "def find(key):\n    return {}[key]")
    project.code("import lookup\ndef look(rows): return lookup.find(rows['a'][0])")
    error = project.error([own("look")], "a\nprivate\n")
    assert "KeyError in lookup.py, line 2" in error
    assert "private" not in error


@pytest.mark.parametrize(
    ("module", "message"),
    [("def broken(:", "SyntaxError in helper.py, line 1"), ("import absent_one", "'absent_one'. Install it where")],
)
def test_a_broken_module_is_found_on_applying(project, module, message):
    project.write("helper.py", module)
    project.code("import helper\ndef nap() -> None: ...")
    with pytest.raises(Invalid, match=message):
        project.run([own("nap")])


def test_requirements_are_checked_before_the_code_is_imported(project):
    def check(*requirements):
        service = {"kind": "service", "name": "needy", "python": "steps.py:nap", "requirements": requirements}
        return project.client.apply(project.define(service), dry_run=True)

    project.code("open('imported', 'w')\ndef nap() -> None: ...")
    with pytest.raises(
        Invalid, match=r"absent-one>=1 \(not installed\), polars<1 \(2.* pip install 'absent-one>=1' 'po"
    ):
        check("absent-one>=1", "polars<1", "pyyaml")
    with pytest.raises(Invalid, match="not a package's name and versions"):
        check("two words")
    assert not (project.folder / "imported").exists()
    assert check("polars>=2", "absent-one; python_version < '3'")[0].action == "create"
