import os
import shutil
import socket
import threading
from contextlib import closing, suppress

import paramiko
import polars as pl
import pytest
from harness import PASSWORD
from servers.sftp import OpenSshServer
from site_under_test import Site, completed, failure
from support import own

from towpath.data.interfaces.sftp_parts.pipeline import Client
from towpath.errors import StepError

INTERFACES = ["sftp"]
ROWS = pl.DataFrame({"id": ["007", "8"]})


def logins(remote):
    return (remote.folder / "server.log").read_text().count("Accepted")


def test_a_missing_or_changed_host_key_is_shown_and_no_login_is_sent(site):
    remote, before = site.remote, logins(site.remote)
    other = remote.new_key("other", "ed25519")
    keys = {None: "without", remote.fingerprint("other"): "posing", other.with_suffix(".pub").read_text(): "posing"}
    for site.settings["host_key"], words in keys.items():
        refusal = site.refusal()
        assert words in refusal
        assert f"presented {remote.host_key} (ssh-ed25519)" in refusal
    assert logins(remote) == before


def test_any_key_of_the_server_may_be_named_in_either_form(site):
    line = f"[127.0.0.1]:{site.remote.port} {(site.remote.folder / 'host_ecdsa.pub').read_text()}"
    forms = line, f"# two\nSHA256:{'A' * 43}\n{line}", site.remote.fingerprint("host_ecdsa")
    for site.settings["host_key"] in forms:
        assert site.reach().ping().endswith(": 0.")
    for site.settings["host_key"] in (f"@revoked {line}", "MD5:12:34"):
        with pytest.raises(StepError, match="`host_key`"):
            site.reach()


def test_the_accounts_own_keys_and_known_hosts_are_not_used(site, tmp_path, monkeypatch):
    (ssh := tmp_path / ".ssh").mkdir()
    shutil.copy(site.remote.folder / "user", ssh / "id_ed25519")
    key = (site.remote.folder / "host_ed25519.pub").read_text()
    (ssh / "known_hosts").write_text(f"[127.0.0.1]:{site.remote.port} {key}")
    monkeypatch.setenv("HOME", str(tmp_path))
    site.settings |= {"private_key": None, "password": "wrong"}
    with pytest.raises(StepError, match="refused the login"):
        site.reach().ping()
    site.settings["host_key"] = None
    with pytest.raises(StepError, match="without `host_key`"):
        site.reach().ping()


@pytest.mark.parametrize("kind", ["ed25519 -a 1", "ecdsa -m PKCS8", "rsa -b 2048 -m PEM"])
def test_encrypted_keys(site, kind):
    key = site.remote.new_key(site.place, *kind.split(), "-N", PASSWORD)
    with (site.remote.folder / "user.pub").open("a") as allowed:
        allowed.write(key.with_suffix(".pub").read_text())
    site.settings |= {"private_key": key.read_text().strip(), "passphrase": PASSWORD}
    assert site.reach().ping().endswith(": 0.")
    for site.settings["passphrase"] in (None, "wrong"):
        with pytest.raises(StepError, match="`passphrase`"):
            site.reach().ping()


class PasswordOnly(paramiko.ServerInterface):
    """OpenSSH takes passwords only from the system's accounts."""

    def check_auth_password(self, user, password):
        return paramiko.AUTH_SUCCESSFUL if password == PASSWORD else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, number):
        return paramiko.OPEN_SUCCEEDED


class NoFiles(paramiko.SFTPServerInterface):
    def stat(self, path):
        return paramiko.SFTP_NO_SUCH_FILE


def test_a_password(site):
    def serve():
        with suppress(OSError):
            while transport := paramiko.Transport(listener.accept()[0]):
                transport.add_server_key(paramiko.PKey.from_path(site.remote.folder / "host_ed25519"))
                transport.set_subsystem_handler("sftp", paramiko.SFTPServer, NoFiles)
                transport.start_server(server=PasswordOnly())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        site.settings |= {"port": listener.getsockname()[1], "private_key": None, "password": PASSWORD}
        assert site.reach().ping().endswith(": 0.")
        site.settings["password"] = "wrong"
        with pytest.raises(StepError, match="refused the login"):
            site.reach().ping()


def test_a_silent_server_is_given_up(site):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        site.settings |= {"port": listener.getsockname()[1], "timeout": "200ms"}
        assert "connection" in site.refusal()


def test_a_replaced_file_keeps_its_permissions_and_the_log_stays_quiet(site):
    site.put(ROWS)
    (file := site.remote.files / f"{site.place}.csv").chmod(0o400)
    site.project.code(f"""
        def check(rows: pl.DataFrame) -> None:
            for entry in os.scandir("{site.remote.files}"):
                if entry.name.startswith(".towpath") and entry.stat().st_size == len("id\\n007\\n"):
                    print(f"staged as {{entry.stat().st_mode:o}}")
    """)
    run = completed(site.run([*site.writing(ROWS.head(1)), own("check")]))
    assert "staged as 100600" in site.project.log(run)
    assert file.stat().st_mode & 0o777 == 0o400
    assert "paramiko" not in site.project.log(run)


def test_a_server_may_send_less_than_it_is_asked_for(site, monkeypatch):
    (site.remote.files / site.place).write_bytes(content := os.urandom(9_000_001))
    monkeypatch.setattr(Client, "_request_bytes", 1 << 20)
    with closing(site.reach().connect()) as store:
        assert b"".join(store.open(store.stat(site.place))) == content


class WithoutPosixRename(OpenSshServer):
    sftp_options = "-P posix-rename,limits,fsync"


def test_without_posix_rename_a_file_is_still_replaced(project):
    with WithoutPosixRename() as remote:
        site = Site(remote, project)
        for rows in (ROWS, ROWS.head(1)):
            completed(site.write(rows))
            assert site.result(site.read()).equals(rows)
        assert remote.leftovers() == []


class WithLittleRoom(OpenSshServer):
    launcher = ("sh", "-c", 'trap "" XFSZ; ulimit -f 64; exec "$@"', "sh")


def test_a_full_disk_keeps_the_old_file(project):
    with WithLittleRoom() as remote:
        (site := Site(remote, project)).put(ROWS)
        assert "disk or quota" in failure(site.write(pl.DataFrame({"id": range(100_000)})))
        assert site.get().equals(ROWS)
        assert remote.leftovers() == []
