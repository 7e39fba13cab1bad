"""Two servers, PostgreSQL, MinIO, a scheduler and three workers, each on a machine of its own."""

import shutil
import subprocess
import time
from contextlib import suppress
from glob import glob

import httpx2
import psycopg
from drill.network import OUTSIDE
from interfaces.harness import INSTALLED, PASSWORD, program
from obstore.store import S3Store
from support import TOWPATH

from towpath.client import Client
from towpath.errors import Unavailable

TOKEN = "a first admin token for the drill"
KEY_ID = "planted-key-id"


def until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"After {seconds} s, still waiting for {what}."
        time.sleep(0.1)
    return result


class Cluster:
    def __init__(self, folder, network, spool):
        self._spool = {"s3": "s3://spool/drill", "folder": str(folder / "spool")}[spool]
        self.shared, self._certificates = folder / "shared", folder / "certificates"
        self.shared.mkdir()
        self.postgres, self.minio, self.scheduler = map(network.machine, ("postgres", "minio", "scheduler"))
        self.servers = [network.machine(f"server{number}") for number in (1, 2)]
        self.workers = [network.machine(f"worker{number}") for number in (1, 2, 3)]
        self.urls = [f"http://{server.address}:8642" for server in self.servers]
        self.endpoint = f"http://{self.minio.address}:9000"
        self.client = Client(",".join(self.urls), TOKEN)
        self._http = httpx2.Client(timeout=1, trust_env=False)

    def start(self):
        self._start_minio()
        self._start_postgres()
        self._start_dask()
        first, second = self.servers
        self._start_server(first)
        until(self.active, "the first server")
        (second.folder / "home/keys").mkdir(parents=True)
        shutil.copy(first.folder / "home/keys/node.key", second.folder / "home/keys")
        self._start_server(second)
        until(self.is_whole, "the standby and the workers")

    def _start_minio(self):
        for bucket in ("spool", "results"):
            (self.minio.folder / "data" / bucket).mkdir(parents=True)
        quiet = dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
        command = (program("minio", INSTALLED / "minio-server" / "bin"), "server", "data", "--certs-dir", ".")
        login = {"MINIO_ROOT_USER": KEY_ID, "MINIO_ROOT_PASSWORD": PASSWORD}
        self.minio.run(*command, "--address", f"{self.minio.address}:9000", env=login | quiet)
        self.bucket = S3Store(
            "results",
            endpoint=self.endpoint,
            access_key_id=KEY_ID,
            secret_access_key=PASSWORD,
            client_options={"allow_http": True, "timeout": "5s"},
            retry_config={"max_retries": 0},
        )
        until(lambda: self._status(f"{self.endpoint}/minio/health/cluster") == 200, "MinIO")

    def _start_postgres(self):
        machine, folders = self.postgres, sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)
        shutil.chown(machine.folder, "nobody")
        options = ("-D", "data", "-E", "UTF8", "-U", "towpath", "--no-sync")
        machine.spawn(program("initdb", *folders), *options, user="nobody").wait()
        (machine.folder / "data/pg_hba.conf").write_text(f"host all all {OUTSIDE}/24 trust\n")
        # A killed postmaster's lock file would make the next one wait for all its children to be reaped.
        start = f"rm -f data/postmaster.pid; exec {program('postgres', *folders)} -D data -h {machine.address} -k ''"
        machine.run("sh", "-c", start, user="nobody")
        until(self._has_database, "PostgreSQL")

    def _start_dask(self):
        subprocess.run([TOWPATH, "cluster", "certificates", self._certificates], check=True, capture_output=True)
        self._dask = {"TOWPATH_CERTIFICATES": str(self._certificates), "TOWPATH_SCHEDULER": self.scheduler.address}
        self.scheduler.run(TOWPATH, "cluster", "scheduler", "--host", self.scheduler.address, env=self._dask)
        for worker in self.workers:
            options = ("--name", worker.name, "--host", worker.address, "--shared", self.shared)
            worker.run(TOWPATH, "cluster", "worker", *options, env=self._dask | {"TMPDIR": str(worker.folder)})

    def _start_server(self, server):
        settings = {
            "TOWPATH_HOME": str(server.folder / "home"),
            "TOWPATH_DATABASE_URL": self._database_url,
            "TOWPATH_ADMIN_TOKEN": TOKEN,
            "TOWPATH_SPOOL": self._spool,
            "TOWPATH_SPOOL_ENDPOINT": self.endpoint,
            "TOWPATH_SPOOL_ACCESS_KEY_ID": KEY_ID,
            "TOWPATH_SPOOL_SECRET_ACCESS_KEY": PASSWORD,
        }
        exposure = ("--host", server.address, "--url", f"https://{server.address}", "--proxy", OUTSIDE)
        options = ("--data-root", self.shared, "--worker", "least_load")
        server.run(TOWPATH, "serve", *exposure, *options, env=settings | self._dask)

    @property
    def _database_url(self):
        return f"postgresql://towpath@{self.postgres.address}/postgres?sslmode=disable"

    def sql(self, statement):
        with psycopg.connect(self._database_url, autocommit=True, connect_timeout=2) as database:
            return found.fetchall() if (found := database.execute(statement)).description else None

    def _has_database(self):
        with suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")

    def _status(self, url):
        with suppress(httpx2.TransportError):
            return self._http.get(url).status_code

    def save_history(self, file):
        with suppress(Unavailable), file.open("w") as text:
            for run in self.client.runs(limit=100):
                print(run.id, run.workflow, run.status, run.reason or "", run.error or "", file=text)
                text.writelines(f"    {line.at:%T} {line.text}\n" for line in self.client.logs(run.id))

    def active(self):
        statuses = [self._status(f"{url}/healthz") for url in self.urls]
        return self.servers[statuses.index(200)] if statuses.count(200) == 1 else None

    def is_whole(self):
        """One server is active, the other stands by, and all workers take work."""
        if {self._status(f"{url}/healthz") for url in self.urls} != {200, 503}:
            return False
        with suppress(Unavailable):
            ready = {each.name for each in self.client.workers().workers if each.state == "ready"}
            return ready >= {worker.name for worker in self.workers}
