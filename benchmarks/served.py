"""A `towpath serve` to measure, and a client light enough to leave it the cores."""

import asyncio
import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from measure import ENVIRONMENT, TOWPATH, WORK

from towpath.client import Client
from towpath.views.definitions import Source

TOKEN = "a token for the benchmark"
CODE = """
import time
from towpath.sdk import Step

def nothing() -> None: ...

def now(*, step: Step) -> None:
    step.report(at=time.time())
"""


def fresh_folder(name: str) -> Path:
    shutil.rmtree(folder := WORK / name, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


class Served:
    def __init__(self, process: subprocess.Popen[bytes], url: str) -> None:
        self.process, self.url, self.client = process, url, Client(url, TOKEN)
        self._port = int(url.rpartition(":")[2])
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    def apply(self, *workflows: dict[str, Any]) -> None:
        text = "\n---\n".join(json.dumps({"kind": "workflow"} | each) for each in workflows)
        self.client.apply([Source(text=text, code={"steps.py": CODE})])

    async def request(self, method: str, path: str) -> Any:
        while self._idle and self._idle[-1][0].at_eof():
            self._idle.pop()[1].close()
        reader, writer = self._idle.pop() if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
        writer.write(
            f"{method} /api/v1{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))
        self._idle.append((reader, writer))
        if not head.startswith(b"HTTP/1.1 20"):
            raise SystemExit(body.decode())
        return json.loads(body)

    async def run(self, workflow: str) -> Any:
        run = await self.request("POST", f"/workflows/{workflow}/runs?wait=true")
        if run["status"] != "completed":
            raise SystemExit(run["error"])
        return run

    def disconnect(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()


@contextmanager
def serve(folder: Path, **variables: str) -> Iterator[Served]:
    environment = ENVIRONMENT | variables | {"TOWPATH_HOME": str(folder / "home"), "TOWPATH_ADMIN_TOKEN": TOKEN}
    process = subprocess.Popen(
        [TOWPATH, "serve", "--port", "0"], cwd=folder, env=environment, stderr=subprocess.DEVNULL
    )
    try:
        note = folder / "home" / "keys" / "server.json"
        while not note.exists() and process.poll() is None:
            time.sleep(0.02)
        yield Served(process, json.loads(note.read_text())["url"])
    finally:
        process.terminate()
        process.wait()
