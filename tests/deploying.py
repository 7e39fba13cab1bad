"""Deploying real-time workflows for tests, and calling them."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from ports import free_port
from support import descendants, eventually

TOKEN = "planted-token-3Zr"
AUTHORISED = {"Authorization": f"Bearer {TOKEN}"}
OUTPUT = {"uses": "output"}


def derive(id=None, **columns):
    return {"uses": "derive", "with": {"columns": columns}} | ({"id": id} if id else {})


def write(id=None, **settings):
    return {"uses": "write", "with": settings} | ({"id": id} if id else {})


def http_request(body, *headers):
    head = ["POST / HTTP/1.1", f"Authorization: Bearer {TOKEN}", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*head, "", ""]).encode() + body


def encoded(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


class Endpoint:
    def __init__(self, server, name):
        self.server, self.name, self.port = server, name, free_port()
        server.client.set_secret("token", TOKEN)

    def apply(self, steps, *others, before=(), source=None, client=None, **settings):
        listen = {"uses": "listen", "with": {"port": self.port, "token": "${secrets.token}"} | settings}
        steps = [*before, listen | (source or {}), *steps]
        self.server.apply({"name": self.name, "mode": "realtime", "steps": steps}, *others, client=client)

    def deploy(self, steps, *others, **options):
        self.apply(steps, *others, **options)
        self.deployment = self.server.client.deploy(self.name, wait=True)
        assert self.deployment.health == "healthy", self.deployment.error
        return self

    @property
    def state(self):
        return self.server.client.deployments(self.name)[-1]

    @property
    def log(self):
        return "\n".join(line.text for line in self.server.client.logs(self.deployment.run))

    def worker(self):
        def listens(process):
            return any(each.laddr.port == self.port for each in process.net_connections("tcp"))

        return eventually(lambda: descendants(self.server.process.pid, listens))[0]

    def connection(self):
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=30))

    def post(self, body, connection=None, headers=AUTHORISED):
        """The status, and the JSON of the answer."""
        if connection is None:
            with self.connection() as connection:
                return self.post(body, connection, headers)
        connection.request("POST", "/", encoded(body), headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read() or "null")

    def post_apart(self, bodies):
        with ThreadPoolExecutor(len(bodies)) as pool:
            return list(pool.map(self.post, bodies))

    def post_together(self, bodies):
        """In one packet, so that they arrive in one micro-batch. The status and the text of each answer."""
        with self.raw() as (client, answers):
            client.sendall(b"".join(http_request(encoded(body)) for body in bodies))
            return [read_answer(answers) for _ in bodies]

    @contextmanager
    def raw(self):
        with socket.create_connection(("127.0.0.1", self.port), 30) as client, client.makefile("rb") as answers:
            yield client, answers


def read_answer(answers):
    status, size = int(answers.readline().split()[1]), 0
    while (line := answers.readline()).strip():
        size = int(line.partition(b":")[2]) if line.startswith(b"content-length") else size
    return status, answers.read(size).decode()
