"""The `rate` workflow beside the same job in Node-RED: 64 connections, each request's token checked.

npm install --prefix .bench/node-red node-red@4    # and wrk, from the system's packages
python benchmarks/realtime.py [SECONDS [ROUNDS]]
"""

import json
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
from measure import WORK, verdict
from served import fresh_folder, serve

TOKEN = "a-token-for-rating"
CALL = {"id": "000123", "caller": "+3225550101", "callee": "+3225550199", "seconds": 30}
ANSWER = CALL | {"charge": 60}
RATE = f"""
if (msg.req.headers.authorization !== "Bearer {TOKEN}") {{
    msg.statusCode = 401;
    msg.payload = {{}};
}} else msg.payload.charge = msg.payload.seconds * 2;
return msg;
"""
FLOW = [
    {"id": "tab", "type": "tab"},
    {"id": "in", "z": "tab", "type": "http in", "url": "/", "method": "post", "wires": [["rate"]]},
    {"id": "rate", "z": "tab", "type": "function", "func": RATE, "outputs": 1, "wires": [["out"]]},
    {"id": "out", "z": "tab", "type": "http response", "wires": []},
]
SCRIPT = f"""
wrk.method, wrk.body = "POST", [[{json.dumps(CALL)}]]
wrk.headers["Content-Type"], wrk.headers["Authorization"] = "application/json", "Bearer {TOKEN}"
function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print("result", summary.requests, summary.duration, latency:percentile(99), failed)
end
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def node_red(folder: Path) -> Iterator[str]:
    settings = {"uiHost": "127.0.0.1", "uiPort": (port := free_port()), "httpAdminRoot": False}
    settings |= {"flowFile": "flows.json", "credentialSecret": False, "telemetry": {"enabled": False}}
    (folder / "settings.js").write_text(f"module.exports = {json.dumps(settings)}")
    (folder / "flows.json").write_text(json.dumps(FLOW))
    program = WORK / "node-red/node_modules/node-red/red.js"
    if not program.exists():
        raise SystemExit(__doc__)
    command = ["env", "NODE_ENV=production", "node", program, "--no-telemetry", "--userDir", folder]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and not _answers(url := f"http://127.0.0.1:{port}/"):
                time.sleep(0.2)
            yield url
        finally:
            process.terminate()


def _answers(url: str) -> bool:
    with suppress(httpx2.TransportError):
        return httpx2.post(url, json=CALL).status_code == 401
    return False


@contextmanager
def towpath(folder: Path) -> Iterator[str]:
    with serve(folder) as served:
        served.client.set_secret("rate_token", TOKEN)
        steps = [
            {"uses": "listen", "with": {"port": (port := free_port()), "token": "${secrets.rate_token}"}},
            {"uses": "derive", "with": {"columns": {"charge": "seconds * 2"}}},
            {"uses": "output"},
        ]
        served.apply({"name": "rate", "mode": "realtime", "steps": steps})
        served.client.deploy("rate", wait=True)
        yield f"http://127.0.0.1:{port}/"


def load(url: str, script: Path, seconds: int, connections: int) -> tuple[float, float]:
    """Requests a second, and the 99th percentile of latency in milliseconds."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script, url]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    requests, microseconds, p99, failed = map(float, re.findall(r"^result(.*)", printed, re.M)[0].split())
    answer = httpx2.post(url, json=CALL, headers={"Authorization": f"Bearer {TOKEN}"}).json()
    if failed or answer != ANSWER or not _answers(url):
        raise SystemExit(f"{url} failed {failed:.0f} requests, and answers {answer}.")
    return requests / microseconds * 1e6, p99 / 1000


def main(seconds: int = 10, rounds: int = 3) -> None:
    (script := fresh_folder("realtime") / "post.lua").write_text(SCRIPT)
    with node_red(fresh_folder("realtime/peer")) as peer, towpath(fresh_folder("realtime/own")) as own:
        urls = {"Node-RED": peer, "Towpath": own}
        for url in urls.values():
            load(url, script, min(seconds, 5), 64)  # Node compiles what is hot only after a while.
        for connections in (1, 64):
            runs = [[load(url, script, seconds, connections) for url in urls.values()] for _ in range(rounds)]
            medians = [[*map(statistics.median, zip(*each, strict=True))] for each in zip(*runs, strict=True)]
            for name, (rate, p99) in zip(urls, medians, strict=True):
                print(f"{name}, {connections} connections: {rate:,.0f} requests/s, p99 {p99:.2f} ms", flush=True)
    (their_rate, their_p99), (our_rate, our_p99) = medians
    verdict("requests/s against Node-RED's", our_rate / their_rate, at_least=2)
    verdict("p99 against Node-RED's", our_p99 / their_p99, at_most=1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
