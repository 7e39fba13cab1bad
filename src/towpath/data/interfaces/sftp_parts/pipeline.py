"""Transfers that keep a bounded number of requests under way, on paramiko's request layer.

Its own files will not do: `prefetch` holds all that is not yet read, and pipelined writes ignore the server's last
answers, so a full disk passes for success.
"""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import Any, BinaryIO

import paramiko
from paramiko import sftp

from towpath.data.interfaces.base.folder_tree import Refused

_BYTES_UNDER_WAY = 4 << 20
_USUAL_REQUEST_BYTES, _MOST_REQUEST_BYTES = 32 << 10, 255 << 10
_REASONS = {
    sftp.SFTP_PERMISSION_DENIED: "permission denied. Check what `user` may do there",
    sftp.SFTP_OP_UNSUPPORTED: "it does not support the operation",
}


class Missing(Refused):
    def __init__(self) -> None:
        super().__init__("there is no such file or folder, and it could not be made. Check `path`")


class Client(paramiko.SFTPClient):
    _async_request: Any
    _read_packet: Any
    _read_response: Any
    _request: Any
    _send_packet: Any

    def __init__(self, channel: paramiko.Channel) -> None:
        self.extensions: set[bytes] = set()
        self._answers: dict[int, tuple[int, paramiko.Message]] = {}
        super().__init__(channel)

    def _send_version(self) -> int:
        """As paramiko's, but it keeps the extensions that the server names."""
        self._send_packet(sftp.CMD_INIT, paramiko.Message().add_int(3))
        kind, data = self._read_packet()
        if kind != sftp.CMD_VERSION:
            raise paramiko.SFTPError("Expected a version")
        version = (message := paramiko.Message(data)).get_int()
        while message.get_remainder():
            self.extensions.add(message.get_binary())
            message.get_binary()
        return version

    def _convert_status(self, message: paramiko.Message) -> None:
        """paramiko raises OSError, which would not tell the server's refusal from a lost connection."""
        code = message.get_int()
        if code == sftp.SFTP_EOF:
            raise EOFError
        if code == sftp.SFTP_NO_SUCH_FILE:
            raise Missing
        if code != sftp.SFTP_OK:
            raise Refused(_REASONS.get(code, "it gave no reason. Check `path`, and whether the disk or quota is full"))

    def _async_response(self, kind: int, message: paramiko.Message, number: int) -> None:
        self._answers[number] = kind, message

    @cached_property
    def _request_bytes(self) -> int:
        if b"limits@openssh.com" in self.extensions:
            with suppress(Refused):
                limits = self._request(sftp.CMD_EXTENDED, "limits@openssh.com")[1]
                _packet, read, write = (int(limits.get_int64()) for _ in range(3))
                return min(read, write, _MOST_REQUEST_BYTES) or _USUAL_REQUEST_BYTES
        return _USUAL_REQUEST_BYTES

    def download(self, path: str, size: int) -> Generator[bytes]:
        step = self._request_bytes
        with self.open(path, "rb") as file:
            offsets = range(0, size, step)
            requests = ((file.handle, sftp.int64(offset), min(step, size - offset)) for offset in offsets)
            with suppress(_EndOfFile):
                for offset, answer in zip(offsets, self._pipelined(sftp.CMD_READ, requests), strict=True):
                    yield (data := answer.get_binary())
                    end, offset = min(offset + step, size), offset + len(data)
                    while data and offset < end:  # A server may send less than it was asked for.
                        [rest] = self._pipelined(sftp.CMD_READ, [(file.handle, sftp.int64(offset), end - offset)])
                        yield (data := rest.get_binary())
                        offset += len(data)

    def upload(self, source: BinaryIO, path: str) -> None:
        step, flags = self._request_bytes, sftp.SFTP_FLAG_WRITE | sftp.SFTP_FLAG_CREATE | sftp.SFTP_FLAG_TRUNC
        handle = self._request(sftp.CMD_OPEN, path, flags, paramiko.SFTPAttributes())[1].get_binary()
        pieces = zip(count(0, step), iter(lambda: source.read(step), b""))
        deque(self._pipelined(sftp.CMD_WRITE, ((handle, sftp.int64(at), data) for at, data in pieces)), maxlen=0)
        if b"fsync@openssh.com" in self.extensions:
            self._request(sftp.CMD_EXTENDED, "fsync@openssh.com", handle)
        self._request(sftp.CMD_CLOSE, handle)

    def _pipelined(self, command: int, requests: Iterable[tuple[object, ...]]) -> Iterator[paramiko.Message]:
        """The answers in the order of the requests, which need not be the server's."""
        waiting: deque[int] = deque()
        for request in requests:
            waiting.append(self._async_request(self, command, *request))
            if len(waiting) * self._request_bytes >= _BYTES_UNDER_WAY:
                yield self._answer(waiting.popleft())
        yield from map(self._answer, waiting)

    def _answer(self, number: int) -> paramiko.Message:
        while number not in self._answers:
            self._read_response()
        kind, message = self._answers.pop(number)
        if kind == sftp.CMD_STATUS:
            try:
                self._convert_status(message)
            except EOFError:
                raise _EndOfFile from None
        return message


class _EndOfFile(Refused):
    """paramiko's EOFError also stands for a lost connection."""

    def __init__(self) -> None:
        super().__init__("the file ended early")
