"""The files on an FTP server, with the listings of RFC 3659 or without them."""

import posixpath
from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from towpath.data.interfaces.base.folder_tree import FolderTree, Refused, is_child
from towpath.data.interfaces.base.read_ahead import PIECE_BYTES
from towpath.data.interfaces.base.store import Entry
from towpath.data.interfaces.ftp_parts.connection import Connection, Reply

if TYPE_CHECKING:
    from towpath.data.interfaces.ftp import FtpSettings

_UNAVAILABLE = "550"


class FtpStore(FolderTree):
    def __init__(self, settings: "FtpSettings", server: str) -> None:
        self._settings, self._server = settings, server
        self._connection = Connection(settings, server)

    @property
    def _ftp(self) -> Connection:
        if not self._connection.is_open:
            self._connection = Connection(self._settings, self._server)
        return self._connection

    def close(self) -> None:
        self._connection.close()

    @cached_property
    def _lists_facts(self) -> bool:
        with suppress(Reply):
            return " MLST" in self._ftp.sendcmd("FEAT").upper()
        return False

    def stat(self, path: str) -> Entry | None:
        if self._lists_facts:
            with suppress(Reply, IndexError):
                found = self._described(path, self._ftp.sendcmd(f"MLST {path}").split("\n")[1].split()[0])
                return found if isinstance(found, Entry) else None
        return self._asked_about(path)

    def _described(self, path: str, text: str) -> Entry | str | None:
        facts = dict(fact.partition("=")[::2] for fact in text.lower().split(";"))
        if facts.get("type") in ("cdir", "pdir"):
            return None
        if facts.get("type") == "dir":
            return path
        if facts.get("type") == "file" and facts.get("size", "").isdecimal():
            return Entry(path, int(facts["size"]), _time(facts.get("modify", "")))
        return self._asked_about(path)

    def _asked_about(self, path: str) -> Entry | None:
        if {"\r", "\n"} & set(path):
            return Entry(path, 0, 0)  # Such a name fails a read that it matches, but no other.
        try:
            size, modified = self._ftp.size(path), ""
        except Reply as reply:
            if reply.code == _UNAVAILABLE:
                return None
            if not reply.is_unknown_command:
                raise
            size = None
        if size is None:
            raise Refused("it has neither SIZE nor MLST, without which a part could pass for the whole file")
        with suppress(Reply):
            modified = self._ftp.sendcmd(f"MDTM {path}")[4:]
        return Entry(path, size, _time(modified))

    def children(self, folder: str) -> Iterator[Entry | str]:
        for line in self._listing(folder):
            facts, _, name = line.partition(" ") if self._lists_facts else ("", "", line.removeprefix("./"))
            if is_child(name):
                path = posixpath.join(folder, name)
                # A bare name that has no size may be a folder.
                if child := self._described(path, facts) if self._lists_facts else self._asked_about(path) or path:
                    yield child

    def _listing(self, folder: str) -> list[str]:
        """From inside the folder, since servers take an argument of NLST for a glob or for options."""
        home = self._ftp.pwd().encode("latin-1").decode(errors="replace")
        try:
            self._ftp.cwd(folder)
        except Reply as reply:
            if reply.code != _UNAVAILABLE:
                raise
            if self._is_listed(folder):
                raise Refused("the glob leads into a folder that the user may not enter") from None
            return []
        try:
            text = b"".join(self._received("MLSD" if self._lists_facts else "NLST")).decode(errors="replace")
        except Reply as reply:
            self._ftp.cwd(home)
            if self._lists_facts or not reply.finds_no_files:  # MLSD has no error for an empty folder.
                raise
            return []
        self._ftp.cwd(home)
        return text.split("\r\n" if "\r\n" in text else "\n")

    def _is_listed(self, folder: str) -> bool:
        """Only its parent tells a closed folder from a missing one."""
        parent, name = posixpath.split(folder.rstrip("/"))
        with suppress(Reply):
            return is_child(name) and posixpath.join(parent, name) in self.children(parent)
        return False

    def open(self, entry: Entry) -> Generator[bytes]:
        return self._received(f"RETR {entry.path}")

    def _received(self, command: str) -> Generator[bytes]:
        with self._ftp.transfer(command) as data, data.makefile("rb") as file:
            yield from iter(lambda: file.read(PIECE_BYTES), b"")

    def make_folder(self, path: str) -> None:
        self._ftp.voidcmd(f"MKD {path}")

    def send(self, file: Path, path: str) -> None:
        with file.open("rb") as source, self._ftp.transfer(f"STOR {path}") as data:
            while piece := source.read(PIECE_BYTES):
                data.sendall(piece)

    def move(self, path: str, new_path: str) -> None:
        self._ftp.rename(path, new_path)

    def delete(self, path: str) -> None:
        if self.stat(path):
            self._ftp.delete(path)


def _time(text: str) -> float:
    try:
        whole = datetime.strptime(text[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
        return whole.timestamp() + float(f"0{text[14:].strip()}")
    except ValueError:
        return 0
