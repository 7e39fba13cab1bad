"""A real scheduler, workers and a server for tests. The server's folder `shared` is the one that workers share."""

import re
import signal
import subprocess

from ports import free_port
from serving import Server
from support import Project, eventually

from towpath.executors.cluster.certificates import make_certificates


class Cluster:
    def __init__(self, folder, *options, lease=8):
        (folder / "shared").mkdir()
        make_certificates(certificates := folder / "certificates", 1)
        self.address, self.processes = f"127.0.0.1:{free_port()}", {}
        self.env = {"TOWPATH_CERTIFICATES": str(certificates), "TOWPATH_WORKER_LEASE": str(lease)}
        self.server = Server(folder, "--scheduler", self.address, *options, env=self.env)
        self._machine = Project(folder / "elsewhere", None)
        self._machine.folder.mkdir()

    def start(self, name, *arguments, env=None):
        with (self._machine.folder / f"{name}.log").open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.processes[name] = self._machine.start("cluster", *arguments, env=self.env | (env or {}), **streams)

    def adopt(self, name, process):
        self.processes[name] = process
        self._machine.write(f"{name}.log", "")

    def start_scheduler(self):
        self.start("scheduler", "scheduler", "--port", re.sub(".*:", "", self.address))

    def start_worker(self, name, *options):
        self.start(name, "worker", self.address, "--name", name, *options)

    def log(self, name):
        return self._machine.read(f"{name}.log")

    def workers(self):
        return {each.name: each for each in self.server.client.workers().workers}

    def await_ready(self, *names):
        eventually(lambda: {name for name, each in self.workers().items() if each.state == "ready"} >= set(names), 60)

    def end(self, name, how=signal.SIGKILL):
        (process := self.processes.pop(name)).send_signal(how)
        return process.wait(60)

    def close(self):
        names = list(self.processes)
        for name in names:
            self.end(name)
        self.server.close()
        assert not [self.log(name) for name in names if "Traceback" in self.log(name)]
