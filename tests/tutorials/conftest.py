import shutil
from contextlib import closing

import pytest
from support import ROOT
from transcripts import Shell, follow


@pytest.fixture
def shell(tmp_path):
    """In a fresh clone."""
    examples = tmp_path / "clone/examples"
    shutil.copytree(ROOT / "examples", examples, ignore=shutil.ignore_patterns("out", "files", ".*"))
    with closing(Shell(examples.parent)) as shell:
        listener = examples / "realtime/rate.yaml"
        listener.write_text(shell.with_free_ports(listener.read_text()))
        yield shell


@pytest.fixture
def tutorial(shell):
    """`tutorial(name)` carries one out, and gives each command's output."""
    return lambda name: follow(ROOT / f"docs/tutorials/{name}.md", shell)
