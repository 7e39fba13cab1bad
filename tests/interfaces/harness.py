"""Real servers on loopback. To put an interface under the contract, add servers/NAME.py with a `SERVER` class."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path

import polars as pl
from ports import free_port
from support import paths_in

NAMES = sorted(path.stem for path in Path(__file__).with_name("servers").glob("*.py"))
PASSWORD = "planted-Secret-7Qx"
_IS_ROOT = os.geteuid() == 0
INSTALLED = Path("/var/cache" if _IS_ROOT else Path.home() / ".cache") / "towpath" / "servers"
"""Where tools/servers.sh puts what comes from conda-forge."""


class NotInstalled(Exception):
    pass


def program(name, *folders):
    if not (found := shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"]))):
        raise NotInstalled(f"{name} is not installed. Run tools/servers.sh.")
    return found


def server_for(name):
    return import_module(f"servers.{name}").SERVER()


class RealServer(ABC):
    """A `place` is a plain name, such as t12, for one file, table or topic. Rows are Polars tables of text."""

    secrets = {"server_password": PASSWORD}
    """What `resource` looks up. With other values, the server must refuse."""
    exactly_once = True
    """If not, a cut or a repeated publication may leave some rows, or double them."""
    keeps_empty_text = True
    """In CSV, empty text is read as null."""
    rows_to_cut = 20_000
    """Enough for a write to be cut half-way."""
    exempt = {}
    """By the name of a test of the contract, why it cannot apply here."""
    proxy = None
    """While a test has one. A server that opens further ports relays them through it."""

    def __enter__(self):
        with ExitStack() as self.cleanup:
            # Not under pytest's folder, which only its owner may enter.
            self.folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="towpath-server-")))
            if _IS_ROOT:
                shutil.chown(self.folder, "nobody")
            self.port = free_port()
            self.start()
            self.cleanup = self.cleanup.pop_all()
        return self

    def __exit__(self, *error):
        self.cleanup.close()

    def spawn(self, *command, env=None, stop=signal.SIGKILL, keep_root=False):
        """The process ends with the session. It does not run as root, which several servers refuse."""
        with (self.folder / "server.log").open("ab") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env={"PATH": os.environ["PATH"], "HOME": str(self.folder)} | (env or {}),
                user="nobody" if _IS_ROOT and not keep_root else None,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.send_signal, stop)
        return process

    def wait_until(self, works, seconds=90):
        """Until `works()` no longer raises."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(Exception):
                return works()
            time.sleep(0.05)
        raise TimeoutError((self.folder / "server.log").read_text())

    @abstractmethod
    def start(self):
        """Listen on `self.port`, with all data in `self.folder`. Return when it is ready."""

    @abstractmethod
    def resource(self, place, port):
        """A resource's settings, with `interface`. The port may be a proxy's."""

    @abstractmethod
    def put(self, place, rows):
        """Make these the rows there, without Towpath."""

    @abstractmethod
    def get(self, place):
        """The rows there, without Towpath. None if there is no such place."""

    def with_secrets(self, settings):
        secrets = {f"${{secrets.{name}}}": value for name, value in self.secrets.items()}
        return {key: secrets.get(str(value), value) for key, value in settings.items() if value is not None}

    def dropped(self, place):
        """How many rows a stand-in has thrown away for lack of room."""
        return 0

    def leftovers(self):
        """The names of whatever is staged on the server."""
        return []


class FolderServer(RealServer):
    """It serves the folder `files`, where each place is a CSV file."""

    keeps_empty_text = False

    @property
    def files(self):
        return self.folder / "files"

    def put(self, place, rows):
        rows.write_csv(partial := self.files / ".partial")
        (file := self.files / f"{place}.csv").parent.mkdir(parents=True, exist_ok=True)
        partial.replace(file)

    def get(self, place):
        file = self.files / f"{place}.csv"
        return pl.read_csv(file, infer_schema=False) if file.exists() else None

    def leftovers(self):
        return [path.name for path in paths_in(self.files, "**/.towpath*")]


def authority(folder):
    """The files of a certificate for 127.0.0.1 that signs itself, and of its key."""
    import datetime
    import ipaddress

    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=127.0.0.1"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    pem, files = serialization.Encoding.PEM, (folder / "public.crt", folder / "private.key")
    files[0].write_bytes(builder.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(pem))
    files[1].write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    files[1].chmod(0o600)
    os.chown(files[1], folder.stat().st_uid, -1)
    return files
