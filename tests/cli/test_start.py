"""What a plain run need not import, since every command would wait for it."""

import re

UNNEEDED = r"towpath\.(api|dataspace|triggers|client\.client|views\.sharing|definitions\.sharing|cli\.history)\b"
UNNEEDED += r"|(cryptography|duckdb|fastapi|httpx2|numpy|polars|psutil|pyarrow|rich|sqlglot)\b"


def test_a_plain_run_imports_only_what_it_uses(project):
    project.write("in.csv", "a\n1\n")
    project.define([{"uses": "read", "with": {"path": "in.csv"}}, {"uses": "write", "with": {"path": "out.csv"}}])
    # Python reads this file as it starts. The command ends without its usual farewells.
    project.write(
        "site/sitecustomize.py",
        "import os, sys\n"
        "end = os._exit\n"
        "if 'run' in sys.orig_argv:\n"
        "    os._exit = lambda status: (print(*sys.modules, flush=True), end(status))\n",
    )
    modules = project.cli("run", "workflow.yaml", env={"PYTHONPATH": "site"}).stdout.split()
    assert "towpath.engine.engine" in modules
    assert [name for name in modules if re.match(UNNEEDED, name)] == []
