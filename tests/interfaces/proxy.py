"""A TCP proxy on loopback that cuts connections."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, port):
        self._target, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.mend()
        threading.Thread(target=self._accept, daemon=True).start()

    def mend(self):
        self._direction, self._allowed, self._last_words, self.cuts = None, 0, None, 0

    def cut_after(self, size, direction):
        """Once so many bytes have gone "up" or "down", cut every connection that carries more, until it is mended."""
        self._direction, self._allowed = direction, size

    def lose_answers_to(self, words):
        """The server gets a request that holds these bytes, but its answer is cut."""
        self._last_words = words

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with client, socket.create_connection(("127.0.0.1", self._target)) as server:
            doomed = threading.Event()
            up = threading.Thread(target=self._carry, args=[client, server, "up", doomed], daemon=True)
            up.start()
            self._carry(server, client, "down", doomed)
            up.join()

    def _carry(self, source, target, direction, doomed):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 14):
                if direction == self._direction:
                    self._allowed -= len(data)
                if (direction == self._direction and self._allowed < 0) or (direction == "down" and doomed.is_set()):
                    self.cuts += 1
                    break
                if direction == "up" and self._last_words and self._last_words in data:
                    doomed.set()
                target.sendall(data)
        for each in (source, target):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
