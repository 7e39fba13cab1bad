"""A real `towpath serve` for tests."""

import json
import signal
import subprocess

import httpx2
from ports import free_port
from support import Project, eventually

from towpath.client import Client

ADMIN_TOKEN = "a first admin token for the tests"
_AUTHORITIES = httpx2.create_ssl_context()  # Slow to load for each client.
CODE = """
from pathlib import Path

def note(*, text: str = "", file: str = "notes", step: Step) -> None:
    with open(file, "a") as notes:
        notes.write(text + "\\n")

def gate(*, name: str = "gate", step: Step) -> None:
    Path(f"{name}.reached").touch()
    while not os.path.exists(name):
        time.sleep(0.01)

def boom() -> None:
    raise ValueError("on purpose")
"""


class Server(Project):
    """Definitions in its folder are applied with that folder as the data root."""

    def __init__(self, folder, *options, env=None):
        super().__init__(folder, None)
        self._options, self._env = options, {"TOWPATH_ADMIN_TOKEN": ADMIN_TOKEN} | (env or {})
        self._port = free_port()  # It keeps it through a restart.
        self._tokens = {}
        self.process = None
        self.code(CODE)

    def up(self):
        note = self.folder / ".towpath" / "keys" / "server.json"
        note.unlink(missing_ok=True)
        with (self.folder / "server.log").open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = self.start("serve", "--port", self._port, *self._options, env=self._env, **streams)
        eventually(lambda: note.exists() or self.process.poll() is not None)
        assert note.exists(), self.read("server.log")
        self.url = json.loads(note.read_text())["url"]
        self.client = self.client or Client(self.url, ADMIN_TOKEN)
        if not hasattr(self, "http"):
            self.http = httpx2.Client(base_url=self.url + "/api/v1", timeout=60, verify=_AUTHORITIES)
        return self

    def down(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def close(self):
        if self.process:
            self.down(signal.SIGKILL)
            self.http.close()
            self.client.transport.close()
            assert "Traceback" not in self.read("server.log"), self.read("server.log")

    def token(self, role):
        if role not in self._tokens:
            self._tokens[role] = self.client.create_token(role, role)
        return self._tokens[role]

    def as_role(self, role):
        return Client(self.url, self.token(role))

    def request(self, method, path, role=None, headers=None, **options):
        token = self.token(role) if role else ADMIN_TOKEN
        return self.http.request(
            method, path, headers={"Authorization": f"Bearer {token}"} | (headers or {}), **options
        )

    def apply(self, *documents, client=None):
        text = "\n---\n".join(json.dumps({"kind": "workflow"} | each) for each in documents)
        return (client or self.client).apply(self.define(text))

    def ended(self, workflow, count=1):
        """The workflow's runs, oldest first, once that many have ended."""

        def enough():
            runs = [run for run in self.client.runs(workflow, limit=1000) if run.finished_at]
            return runs[::-1] if len(runs) >= count else None

        return eventually(enough)

    def reached(self, gate="gate"):
        eventually((self.folder / f"{gate}.reached").exists)
