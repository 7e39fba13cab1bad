"""Helpers for tests that run real workflows."""

import glob
import io
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import psutil
import warm_start

from towpath.client import read_sources
from towpath.views.runs import FilePlace

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
TOWPATH = str(Path(sys.executable).with_name("towpath"))


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never came true."
        time.sleep(0.01)
    return result


def paths_in(folder, pattern):
    """For a folder that is in use: Python 3.11's `Path.glob` fails if a part of it goes during the search."""
    return [folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True)]


def files_in(folder, pattern="**"):
    return [path for path in paths_in(folder, pattern) if path.is_file()]


def contents_in(folder, pattern="**"):
    contents = {}
    for path in files_in(folder, pattern):
        with suppress(FileNotFoundError):
            contents[path] = path.read_bytes()
    return contents


def statuses(run):
    return {step.id: step.status for step in run.steps}


def step_of(run, name):
    return next(step for step in run.steps if step.id == name)


class Project:
    """A folder with definitions and data."""

    def __init__(self, folder, client):
        self.folder, self.client = folder, client

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def code(self, text, name="steps.py"):
        return self.write(name, "import os, time\nimport polars as pl\nfrom towpath.sdk import *\n" + dedent(text))

    def read(self, name):
        return (self.folder / name).read_bytes().decode()

    def define(self, definition, name="workflow.yaml"):
        """From YAML text, a workflow's keys, or a list of steps."""
        if isinstance(definition, list):
            definition = {"steps": definition}
        if isinstance(definition, dict):
            definition = json.dumps({"kind": "workflow", "name": "test"} | definition)
        return read_sources([self.write(name, dedent(definition))])

    def run(self, definition, params=None, *, input=None, output=None, wait=True, **options):
        """`input` and `output` are file names in the folder. Mistakes in the definition raise `Invalid`."""
        inputs = {"": FilePlace(path=str(self.folder / input))} if input else {}
        outputs = {"": FilePlace(path=str(self.folder / output))} if output else {}
        sources = self.define(definition)
        return self.client.run(None, params, inputs=inputs, outputs=outputs, sources=sources, wait=wait, **options)

    def attempt(self, steps, data, *, input="in.csv", output="out.csv"):
        """The run of `steps` between an input and an output, however it ends."""
        self.write(input, data)
        return self.run([{"uses": "input"}, *steps, {"uses": "output"}], input=input, output=output)

    def transform(self, steps, data, *, input="in.csv", output="out.csv"):
        run = self.attempt(steps, data, input=input, output=output)
        assert run.status == "completed", run.error
        return self.read(output)

    def error(self, steps, data, **names):
        run = self.attempt(steps, data, **names)
        assert run.status == "failed"
        return run.error

    def rejects(self, run):
        self.client.rejects(run.id, buffer := io.BytesIO())
        return [json.loads(line) for line in buffer.getvalue().splitlines()]

    def log(self, run):
        return "\n".join(line.text for line in self.client.logs(run.id))

    def start(self, *arguments, env=None, **options):
        """The installed command, in this folder, with a home of its own."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TOWPATH_")}
        environment |= {"TOWPATH_HOME": str(self.folder / ".towpath")} | (env or {})
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [TOWPATH, *map(str, arguments)]
        return warm_start.start(command, cwd=self.folder, env=environment, text=True, **streams)

    def cli(self, *arguments, status=0, stdin="", **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(stdin, timeout=120)
        assert process.returncode == status, stderr
        assert "Traceback" not in stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)


def own(function, id=None, settings=None, **keys):
    """A step that uses a function of steps.py."""
    return {"uses": f"steps.py:{function}", "id": id or function, "with": settings or {}} | keys


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def descendants(pid, is_wanted):
    """Others may end while they are being looked at."""
    found = []
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if is_wanted(process):
                found.append(process)
    return found


def hanging(project):
    """The ids of the processes of the step `hang`, once it has started them."""
    eventually((project.folder / "pids").exists)
    return project.read("pids").split()
