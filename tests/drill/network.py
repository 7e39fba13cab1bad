"""Machines as network namespaces on one bridge, which leads nowhere else."""

import os
import signal
import subprocess
from contextlib import suppress

OUTSIDE = "10.77.0.1"
"""The drill's own address, as a user's."""


def ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout


class Network:
    """For a process that has a network namespace of its own."""

    def __init__(self, folder, cleanup):
        self._folder, self._cleanup, self._size = folder, cleanup, 1
        ip("link", "set", "lo", "up")
        ip("link", "add", "bridge0", "up", "type", "bridge")
        ip("address", "add", f"{OUTSIDE}/24", "dev", "bridge0")

    def machine(self, name):
        self._size += 1
        machine = Machine(name, f"10.77.0.{self._size}", self._folder / name)
        ip("netns", "add", machine.namespace)
        self._cleanup.callback(ip, "netns", "delete", machine.namespace)
        self._cleanup.callback(machine.kill)
        ip("link", "add", name, "up", "type", "veth", "peer", "name", "eth0", "netns", machine.namespace)
        for command in (f"address add {machine.address}/24 dev eth0", "link set eth0 up", "link set lo up"):
            ip("-n", machine.namespace, *command.split())
        machine.reconnect()
        return machine


class Machine:
    def __init__(self, name, address, folder):
        self.name, self.address, self.folder = name, address, folder
        self.namespace = f"towpath-{os.getpid()}-{name}"
        self.process = None
        folder.mkdir()

    def spawn(self, *command, env=None, user=None):
        as_user = ("setpriv", "--reuid", user, "--regid", "nogroup", "--clear-groups") if user else ()
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                ["ip", "netns", "exec", self.namespace, *as_user, *map(str, command)],
                cwd=self.folder,
                env={"PATH": os.environ["PATH"], "HOME": str(self.folder), "MACHINE": self.name} | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def run(self, *command, **options):
        """What the machine is for. It runs again after each `restart`."""
        self._command, self._options = command, options
        self.restart()

    def restart(self):
        self.process = self.spawn(*self._command, **self._options)

    def kill(self):
        while self._signal_all(signal.SIGKILL):
            pass
        if self.process:
            self.process.wait()

    def partition(self):
        """Its packets vanish, and no connection is told."""
        ip("link", "set", self.name, "nomaster")

    def reconnect(self):
        ip("link", "set", self.name, "master", "bridge0")

    def freeze(self):
        """Only the main process: those that run its stages must be stopped by someone else."""
        self.process.send_signal(signal.SIGSTOP)

    def pause(self):
        """All its processes, as when a virtual machine is paused."""
        self._signal_all(signal.SIGSTOP)

    def thaw(self):
        self._signal_all(signal.SIGCONT)

    def _signal_all(self, number):
        for pid in (pids := ip("netns", "pids", self.namespace).split()):
            with suppress(ProcessLookupError):
                os.kill(int(pid), number)
        return pids
