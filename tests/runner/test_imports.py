"""Steps import in threads of their own."""

import subprocess
import sys

from support import own

FILES = {
    "knot/__init__.py": "from knot.end import VALUE",
    "knot/end.py": "VALUE = 1",
    "waiter.py": "import threading\n(t := threading.Thread(target=__import__, args=['knot.end'])).start()\nt.join()",
}
CODE = """
import sys, threading, time
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import PathFinder

class Slow(threading.Event):
    def find_spec(self, name, *_):
        if name == "knot":
            spec = PathFinder.find_spec(name)
            spec.loader.create_module = lambda _: self.set() or time.sleep(0.2)
            return spec

def both(*, folder: str) -> None:
    sys.path.append(folder)
    sys.meta_path.insert(0, entered := Slow())
    with ThreadPoolExecutor(2) as threads:
        whole = threads.submit(__import__, "knot")
        entered.wait()
        threads.submit(__import__, "knot.end").result()
        assert whole.result().VALUE == 1
"""


def test_a_package_entered_from_both_ends_at_once_is_whole(project):
    for name, text in FILES.items():
        project.write(f"site/{name}", text)
    project.code(CODE)
    run = project.run({"name": "knot", "steps": [own("both", settings={"folder": str(project.folder / "site")})]})
    assert run.status == "completed", run.error


def test_a_module_may_wait_for_a_thread_that_imports(project):
    for name, text in FILES.items():
        project.write(name, text)
    code = (
        "import sys; from towpath import imports; imports._PATIENCE_SECONDS = 0.1;"
        " imports.take_turns(); import waiter; print(sys.modules['knot'].VALUE)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=project.folder, timeout=60) == b"1\n"


BOTH_MEET_NUMPY = """
import importlib, threading
from concurrent.futures import ThreadPoolExecutor
import polars as pl
from towpath.runner import lazy_numpy

lazy_numpy.mend()
import numpy

together = threading.Barrier(2, timeout=30)

def import_together(name):
    together.wait()
    return importlib.import_module(name)

pl._dependencies.import_module = import_together
with ThreadPoolExecutor(2) as threads:
    print(*threads.map(lambda _: pl.Series(numpy.arange(4)).sum(), "ab"))
"""


def test_two_threads_may_hand_polars_their_first_array_at_once():
    assert subprocess.check_output([sys.executable, "-c", BOTH_MEET_NUMPY], timeout=60) == b"6 6\n"
