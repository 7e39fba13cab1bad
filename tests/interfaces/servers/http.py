"""A web server whose places are CSV files, written by PUT. A test may answer for any path itself."""

import shutil
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from harness import PASSWORD, FolderServer


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes = b""

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *message):
        pass

    def do_GET(self):
        remote, size = self.server.remote, int(self.headers.get("Content-Length", 0))
        request = Request(self.command, self.path, self.headers, self.rfile.read(size))
        place = urlsplit(self.path).path.split("/")[1]
        if len(request.body) < size:
            self.close_connection = True
        elif place in remote.scripts:
            self.reply(*remote.scripts[place](request))
        elif self.headers["Authorization"] != f"Bearer {PASSWORD}":
            self.reply(401)
        else:
            self.reply(*remote.answer(place, request))

    do_HEAD = do_PUT = do_POST = do_PATCH = do_GET

    def reply(self, status, body=b"", headers=None):
        """A header that is None is left out. The body may be a file."""
        size = len(body) if isinstance(body, bytes) else body.stat().st_size
        self.send_response_only(status)
        for name, value in ({"Content-Length": size} | (headers or {})).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if isinstance(body, bytes):
            self.wfile.write(body)
        else:
            with body.open("rb") as file:
                shutil.copyfileobj(file, self.wfile, 1 << 20)


class WebServer(FolderServer):
    scheme = "http"

    def start(self):
        self.files.mkdir()
        self.scripts = {}
        self.listener = self.cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", self.port), Handler))
        self.listener.remote = self
        self.secure()
        threading.Thread(target=self.listener.serve_forever, args=[0.02], daemon=True).start()
        self.cleanup.callback(self.listener.shutdown)

    def secure(self):
        pass

    def answer(self, place, request):
        file = self.files / place
        if request.method == "PUT":
            (partial := self.files / ".partial").write_bytes(request.body)
            partial.replace(file)
            return (204,)
        return (200, file, {"ETag": f'"{file.stat().st_mtime_ns}"'}) if file.exists() else (404,)

    def resource(self, place, port):
        url = f"{self.scheme}://127.0.0.1:{port}/{place}.csv"
        return {"interface": "http", "url": url, "token": "${secrets.server_password}", "method": "PUT", "retries": 0}


SERVER = WebServer
