import ftplib
import io
import os
import socket
import threading
from contextlib import closing

import polars as pl
import pytest
from pyftpdlib.filesystems import AbstractedFS
from servers.ftp import Handler, PyftpdlibServer
from site_under_test import READ, Site, completed, failure

from towpath.data.interfaces.ftp_parts import connection
from towpath.errors import StepError

INTERFACES = ["ftp"]
ROWS = pl.DataFrame({"id": ["007", "8"]})


@pytest.fixture
def site_with(project):
    """Gives a site on a server of its own, whose handler has these attributes."""
    remote = PyftpdlibServer()

    def start(*lacking, **attributes):
        commands = {name: each for name, each in Handler.proto_cmds.items() if name not in lacking}
        remote.handler = type("Changed", (Handler,), attributes | {"proto_cmds": commands})
        return Site(remote.__enter__(), project)

    yield start
    remote.__exit__()


def test_the_certificate_and_its_name_are_verified_before_the_login(site):
    site.remote.commands.clear()
    for change in ({"host": "localhost"}, {"host": "127.0.0.1", "ca_file": None}):
        site.settings |= change
        assert "not trusted" in site.refusal()
    assert set(site.remote.commands) == {"AUTH"}


def test_plain_ftp_only_when_the_resource_says_so(site_with):
    site = site_with("AUTH", tls_control_required=False, tls_data_required=False)
    assert "`tls: false`" in site.refusal()
    assert site.remote.commands == ["AUTH"]
    site.settings["tls"] = False
    completed(site.write(ROWS))
    assert site.result(site.read()).equals(ROWS)


def test_data_never_falls_back_to_plain(site_with):
    site = site_with("PROT", tls_data_required=False)
    assert "no TLS for the data" in failure(site.write(ROWS))
    assert "STOR" not in site.remote.commands


@pytest.mark.parametrize("lacking", [(), ("MLSD", "MLST"), ("MLSD", "MLST", "MDTM", "FEAT", "OPTS")])
def test_listings(site_with, lacking):
    site = site_with(*lacking)
    for name in ("in/a", "in/-l é", "in/deep/c", "in/two\nlines"):
        site.remote.put(name, ROWS)
    (site.remote.files / "in" / "empty.csv").mkdir()
    site.settings["path"] = "/in/**/[!t]*.csv"
    assert site.result(site.read()).height == 6
    assert ("NLST" in site.remote.commands) == bool(lacking)


def test_a_server_that_tells_no_size_is_refused(site_with):
    assert "neither SIZE nor MLST" in site_with("MLSD", "MLST", "SIZE").refusal()


def test_the_address_in_a_passive_reply_is_ignored(site_with):
    decoys = []

    def respond(self, reply, **options):
        if reply.startswith("227"):
            decoys.append(socket.create_server(ftplib.parse227(reply)))
        Handler.respond(self, reply, **options)

    site = site_with(masquerade_address="127.0.0.2", respond=respond)
    site.settings["timeout"] = "5s"
    completed(site.write(ROWS))
    with decoys.pop() as decoy, pytest.raises(BlockingIOError):  # noqa: PT012
        decoy.setblocking(False)
        decoy.accept()


def test_a_line_break_never_becomes_a_command(site):
    site.put(ROWS)
    site.remote.commands.clear()
    name = f"a\r\nDELE {site.place}"
    site.settings["path"] = "${params.name}.csv"
    assert "line break" in failure(site.run([READ], {"name": name}, {"name": {}}))
    site.remote.put(f"{site.place}/a\nDELE b", ROWS)
    site.settings["path"] = f"{site.place}/*.csv"
    assert "line break" in failure(site.read())
    site.settings["password"] = name
    with pytest.raises(StepError, match="line break"):
        site.reach().ping()
    assert "DELE" not in site.remote.commands


class Forgetful(AbstractedFS):
    """It loses the last line of each transfer, and the server reports success."""

    def open(self, name, mode):
        if "r" in mode:
            (part := io.BytesIO(ROWS.head(1).write_csv().encode())).name = name
            return part
        file = super().open(name, mode)
        close = file.close
        file.close = lambda: (close(), os.truncate(name, len("id\n007\n")))
        return file


def test_a_short_transfer_that_the_server_calls_complete_fails(site_with):
    (site := site_with(abstracted_fs=Forgetful)).put(ROWS)
    assert "connection was cut" in failure(site.read())
    assert "connection" in failure(site.write(ROWS))
    assert site.get().equals(ROWS)
    assert site.remote.leftovers() == []


class NeverReplacing(AbstractedFS):
    def rename(self, old, new):
        if os.path.exists(new) or (old.endswith(".tmp") and new.endswith("locked.csv")):
            raise FileExistsError(17, "File exists")
        super().rename(old, new)


def test_where_a_rename_cannot_replace_the_old_file_makes_way_or_comes_back(site_with):
    site = site_with(abstracted_fs=NeverReplacing)
    site.put(ROWS)
    completed(site.write(ROWS.head(1)))
    assert site.get().equals(ROWS.head(1))
    site.remote.put("locked", ROWS)
    site.settings["path"] = "locked.csv"
    assert "answered 550" in failure(site.write(ROWS.head(1)))
    assert site.remote.get("locked").equals(ROWS)
    assert site.remote.leftovers() == []


def test_an_abandoned_download_leaves_the_store_usable(site):
    (site.remote.files / site.place).write_bytes(bytes(20 << 20))
    with closing(site.reach().connect()) as store:
        with closing(store.open(entry := store.stat(site.place))) as pieces:
            next(pieces)
        assert store.stat(site.place) == entry


def test_the_old_file_comes_back_after_a_lasting_cut_between_the_moves(site_with):
    def rename_to(self, path):
        if self._rnfr.endswith(".tmp") and not os.path.exists(path):
            return self.close()
        return Handler.ftp_RNTO(self, path)

    (site := site_with(abstracted_fs=NeverReplacing, ftp_RNTO=rename_to)).put(ROWS)
    assert "connection" in failure(site.write(ROWS.head(1)))
    assert site.get().equals(ROWS)
    assert site.remote.leftovers() == []


class Closed(AbstractedFS):
    def chdir(self, path):
        if path.endswith("closed"):
            raise PermissionError(13, "Permission denied")
        super().chdir(path)


@pytest.mark.parametrize("lacking", [(), ("MLSD", "MLST")])
def test_a_glob_fails_at_a_closed_folder_that_could_hold_a_match(site_with, lacking):
    site = site_with(*lacking, abstracted_fs=Closed)
    for name in ("in/open/a", "in/open/.closed/b", "in/closed/c"):
        site.remote.put(name, ROWS)
    for site.settings["path"] in ("in/**/*.csv", "in/*/*.csv", "in/closed/*.csv"):
        assert "may not enter" in failure(site.read())
    for site.settings["path"] in ("in/o*/*.csv", "in/open/**"):
        assert site.result(site.read()).equals(ROWS)


def test_a_listing_that_the_server_has_cut_short_fails(site_with):
    def respond(self, reply, **options):
        cut = "226-Options: -a -l\r\n226 Output truncated to 10000 matches"
        Handler.respond(self, cut if reply.startswith("226") else reply, **options)

    (site := site_with(respond=respond)).put(ROWS)
    site.settings["path"] = "*.csv"
    assert "only a part" in failure(site.read())


def test_a_session_that_the_server_ended_as_idle_is_opened_anew(site_with, monkeypatch):
    idle, ended = threading.Event(), threading.Event()

    def on_connect(self):
        """A short `timeout` could also end a slow login."""
        if not idle.is_set():
            self.call_later(0.01, on_connect, self)
        elif not ended.is_set():
            self.handle_timeout()

    site = site_with(on_connect=on_connect, on_disconnect=lambda self: ended.set())
    site.put(ROWS)
    with closing(site.reach().connect()) as store:
        idle.set()
        assert ended.wait(30)
        monkeypatch.setattr(connection, "_IDLE_SECONDS", 0)
        assert store.stat(f"{site.place}.csv")
