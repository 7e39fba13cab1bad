"""A stand-in for a Prometheus-X Dataspace Connector 1.10.2, with the faults that were seen in the real one."""

import json
import os
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import msgspec

KEY = "an API key of more than thirty-two characters"
CONTRACT = "https://contracts.example/contracts/c1"
PROVIDER, CONSUMER = (f"https://cat.example/serviceofferings/{name}" for name in ("provider", "consumer"))
SERVICE = "https://cat.example/infrastructureservices/cleaner"
LIMIT = 2_000_000
SUSPENDING_SECONDS = 0.03
"""Between marking a hop as completed and suspending the chain."""


@dataclass
class Chain:
    record: str = field(default_factory=lambda: os.urandom(12).hex())
    id: str = field(default_factory=lambda: f"@supervisor:{os.urandom(74).hex()}")
    acknowledgement: bytes = b""
    completed_at: float | None = None
    state: str = "calling"
    polls: int = 0
    resumes: int = 0
    delivered: list[bytes] = field(default_factory=list)
    """What the consumer gets."""


class Connector:
    def __init__(self):
        self.chains, self.requests = {}, []
        self.died, self.redirect, self.answers_to_drop = False, None, 0
        self._port, self._server, self._http = 0, None, httpx2.Client(timeout=60, trust_env=False)
        self.up()
        self.url = f"http://127.0.0.1:{self._port}/"

    def up(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), _Handler)
        self._server.connector, self._port = self, self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def down(self):
        if server := self._server:
            self._server = None
            server.shutdown()
            server.server_close()

    def restart(self):
        """Exchange records are in its database, and the state of chains only in memory."""
        self.down()
        for chain in self.chains.values():
            chain.state = "forgotten"
        self.up()

    def close(self):
        self.down()
        self._http.close()

    def _headers(self, chain, contract, changes):
        headers = {
            "x-api-key": KEY,
            "x-ptx-incomingDataspaceConnectorURI": "https://provider.example/",
            "x-ptx-dataExchangeId": chain.record,
            "x-ptx-contractId": contract.rpartition("/")[2],
            "x-ptx-contractURL": contract,
        }
        return {name: value for name, value in (headers | changes).items() if value is not None}

    def fetch(self, url, contract=CONTRACT, headers=None, **options):
        """Call 6. Rows that it gets go on to the next connector."""
        response = self._http.get(url, headers=self._headers(chain := Chain(), contract, headers or {}), **options)
        if response.is_success:
            self._pass_on(chain, response.content)
        return response

    def deliver(self, url, data, params="", *, chain=None, last=False, bare=False, suspend=True, headers=None):
        """Call 11, and then 12 unless that is left to the test; or call 15."""
        chain = chain or Chain()
        self.chains[chain.record] = chain
        own = {
            "content-type": "application/json",
            "x-ptx-service-chain-id": chain.id,
            "x-ptx-target-id": CONSUMER if last else SERVICE,
            "x-ptx-service-chain-next-target": None if last else CONSUMER,
        }
        envelope = {"data": msgspec.Raw(data), "contract": CONTRACT, "params": params}
        body = data if bare else msgspec.json.encode(envelope | ({"previousNodeParams": {"rows": 1}} if last else {}))
        response = self._http.post(url, content=body, headers=self._headers(chain, CONTRACT, own | (headers or {})))
        chain.acknowledgement = response.content
        if response.is_success and suspend:
            self.suspend(chain)
        return chain, response

    def suspend(self, chain):
        if chain.state == "resumed early":
            self._pass_on(chain, chain.acknowledgement)
        elif chain.state == "calling":
            chain.completed_at, chain.state = time.monotonic(), "suspended"

    def _pass_on(self, chain, data):
        chain.state = "passed on"
        params = dict(enumerate(json.dumps({"columns": ["a column's name"] * 100})))
        meta = {"resolver": "https://consumer.example/", "configuration": {"params": params}}
        run = {"chainId": chain.id, "targetId": CONSUMER, "meta": meta, "data": {"data": msgspec.Raw(data)}}
        if len(msgspec.json.encode(run)) > LIMIT:
            self.died = True
            self.down()
        else:
            wrapper = msgspec.json.decode(data, type=dict[str, msgspec.Raw]) if data.startswith(b"{") else {}
            chain.delivered.append(bytes(wrapper.get("data", data)))

    def record(self, record):
        if not (chain := self.chains.get(record)):
            return 404, {}
        chain.polls += 1
        done = {PROVIDER: True, SERVICE: chain.completed_at is not None, CONSUMER: False}
        services = [{"service": service, "pre": [], "completed": completed} for service, completed in done.items()]
        content = {"_id": record, "status": "PENDING", "serviceChain": {"catalogId": "chain1", "services": services}}
        return 200, {"timestamp": int(time.time() * 1000), "code": 200, "content": content}

    def resume(self, body):
        if len(body) > LIMIT:
            return 500, {}
        message = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        ids = json.loads(bytes(message["chainId"])), json.loads(bytes(message["targetId"]))
        for chain in (chain for chain in list(self.chains.values()) if (chain.id, SERVICE) == ids):
            chain.resumes += 1
            if chain.state == "calling":
                chain.state = "resumed early"
            elif chain.state == "suspended":
                early = time.monotonic() < chain.completed_at + SUSPENDING_SECONDS
                self._pass_on(chain, chain.acknowledgement if early else bytes(message["data"]))
        return 200, {"message": "ok"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(*self.server.connector.record(self.path.removeprefix("/dataexchanges/")))

    def do_POST(self):
        connector, body = self.server.connector, self.rfile.read(int(self.headers["content-length"]))
        if self.path != "/service-chain/resume" or self.headers["content-type"] != "application/json":
            self._answer(404, {})
        elif connector.redirect:
            self._answer(307, {}, connector.redirect)
        elif connector.answers_to_drop:
            connector.answers_to_drop -= 1
            connector.resume(body)
        else:
            self._answer(*connector.resume(body))

    def _answer(self, status, content, location=None):
        self.server.connector.requests.append((self.command, self.path, dict(self.headers)))
        self.send_response(status)
        self.send_header("content-length", str(len(body := json.dumps(content).encode())))
        if location:
            self.send_header("location", location)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
