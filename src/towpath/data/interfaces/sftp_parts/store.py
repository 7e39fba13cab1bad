"""The files of one SFTP connection."""

import io
import posixpath
import stat
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import paramiko

from towpath.data.interfaces.base.folder_tree import FolderTree, Refused, is_child
from towpath.data.interfaces.base.network import keep_out_of_logs
from towpath.data.interfaces.base.store import Entry
from towpath.data.interfaces.sftp_parts.login import log_in, verified_transport
from towpath.data.interfaces.sftp_parts.pipeline import Client, Missing
from towpath.definitions.fields import seconds

if TYPE_CHECKING:
    from towpath.data.interfaces.sftp import SftpSettings


class SftpStore(FolderTree):
    def __init__(self, settings: "SftpSettings", server: str) -> None:
        keep_out_of_logs("paramiko")
        self._transport, patience = verified_transport(settings, server), seconds(settings.timeout)
        # paramiko would wait for ever for the subsystem.
        (watchdog := threading.Timer(patience, self.close)).start()
        try:
            log_in(self._transport, settings, server)
            channel = self._transport.open_session()
            channel.settimeout(patience)
            channel.invoke_subsystem("sftp")
            self._client = Client(channel)
        except BaseException:
            self.close()
            raise
        finally:
            watchdog.cancel()
        self.replaces_by_moving = b"posix-rename@openssh.com" in self._client.extensions

    def close(self) -> None:
        self._transport.close()

    def stat(self, path: str) -> Entry | None:
        try:
            return _entry(path, self._client.stat(path))
        except Missing:
            return None

    def children(self, folder: str) -> Iterator[Entry | str]:
        try:
            listed = self._client.listdir_attr(folder or ".")
        except Missing:
            return
        except UnicodeDecodeError:
            raise Refused("a name in the folder is not UTF-8. Rename that file") from None
        for each in (each for each in listed if is_child(each.filename)):
            path, mode = posixpath.join(folder, each.filename), each.st_mode or 0
            if stat.S_ISDIR(mode):
                yield path
            elif entry := _entry(path, each) if stat.S_ISREG(mode) else self.stat(path):
                yield entry

    def open(self, entry: Entry) -> Generator[bytes]:
        return self._client.download(entry.path, entry.size)

    def make_folder(self, path: str) -> None:
        self._client.mkdir(path)

    def send(self, file: Path, path: str) -> None:
        with file.open("rb") as source:
            self._client.upload(source, path)

    def reserve(self, path: str, place: str) -> None:
        if self.stat(place):
            self._client.upload(io.BytesIO(), path)
            self._copy_permissions(place, path, adding=stat.S_IWUSR)

    def rename(self, path: str, new_path: str) -> None:
        self._copy_permissions(new_path, path)
        super().rename(path, new_path)

    def _copy_permissions(self, source: str, target: str, *, adding: int = 0) -> None:
        # Not every server has permissions, or lets them be set.
        with suppress(Refused):
            if stat.S_ISREG(mode := self._client.stat(source).st_mode or 0):
                self._client.chmod(target, mode & 0o777 | adding)

    def move(self, path: str, new_path: str) -> None:
        (self._client.posix_rename if self.replaces_by_moving else self._client.rename)(path, new_path)

    def delete(self, path: str) -> None:
        if self.stat(path):
            self._client.remove(path)


def _entry(path: str, found: paramiko.SFTPAttributes) -> Entry | None:
    if stat.S_IFMT(found.st_mode or 0) not in (stat.S_IFREG, 0):
        return None
    if found.st_size is None:
        raise Refused("it does not tell a file's size, without which a part could pass for the whole")
    return Entry(path, found.st_size, found.st_mtime or 0)
