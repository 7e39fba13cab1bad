"""A TCP proxy on loopback that cuts connections."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, port):
        self._listeners = []
        self.mend()
        self.port = self.relay(port)

    def relay(self, target):
        """A further port of the proxy, which leads to this one and is cut with the others."""
        self._listeners.append(listener := socket.create_server(("127.0.0.1", 0)))
        threading.Thread(target=self._accept, args=[listener, target], daemon=True).start()
        return listener.getsockname()[1]

    def mend(self):
        self._direction, self._allowed, self._last_words, self.cuts = None, 0, None, 0

    def cut_after(self, size, direction):
        """Once so many bytes have gone "up" or "down", cut every connection that carries more, until it is mended."""
        self._direction, self._allowed = direction, size

    def lose_answers_to(self, words):
        """The server gets a request that holds these bytes, but its answer is cut."""
        self._last_words = words

    def close(self):
        for listener in self._listeners:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            listener.close()

    def _accept(self, listener, target):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[listener.accept()[0], target], daemon=True).start()

    def _serve(self, client, target):
        with client, socket.create_connection(("127.0.0.1", target)) as server:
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
