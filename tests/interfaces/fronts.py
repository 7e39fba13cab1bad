"""Stand-ins for what the test servers lack: TLS, logins and faults on demand."""

import select
import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import authority


def _tls(folder):
    context, (certificate, key) = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), authority(folder)
    context.load_cert_chain(certificate, key)
    return context, certificate


class HttpsFront(ThreadingHTTPServer):
    """It passes requests on to `client` if they have the header `authorization`. `meddle` may answer in its place."""

    def __init__(self, client, folder, authorization):
        super().__init__(("127.0.0.1", 0), _Relay)
        context, self.certificate = _tls(folder)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.client, self.authorization = client, authorization
        self.meddle = lambda path, body, forward: forward(body)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Relay(BaseHTTPRequestHandler):
    def relay(self):
        def forward(body):
            headers = {"Content-Type": self.headers["Content-Type"]}
            answer = self.server.client.request(self.command, self.path, content=body, headers=headers)
            return answer.status_code, answer.content

        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        allowed = self.headers["Authorization"] == self.server.authorization
        status, content = self.server.meddle(self.path, body, forward) if allowed else (401, b"Unauthorized")
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *arguments):
        pass


class TlsFront:
    """TLS before any TCP port. One thread serves each connection, as an SSL socket cannot be shared."""

    def __init__(self, port, folder):
        self._context, self.certificate = _tls(folder)
        self._target, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, plain):
        with (
            suppress(OSError),
            self._context.wrap_socket(plain, server_side=True) as client,
            socket.create_connection(("127.0.0.1", self._target)) as server,
        ):
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                (server if source is client else client).sendall(data)
