"""Runs the commands of a docs page in one bash, as a reader would.

In a `console` block, the lines under `$ command` must occur in its output, in order; `…` stands for anything, and
blanks for any blanks. A command must succeed, unless it ends in `# fails`. One that ends in `# until …` is repeated
until its lines occur, and one that ends in `&` is waited for until they do.
"""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import warm_start
from ports import free_port
from support import TOWPATH

PATIENCE = 60
_PORT = re.compile(r"\b(?:86\d\d|9000)\b(?![,.]\d)")
# The shell's `towpath`. It hands its streams and signals to a warm start, which saves most of a command's time.
_RELAY = """
import json, os, signal, socket, sys
line = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
line.connect(sys.argv[0] + ".socket")
socket.send_fds(line, [json.dumps([sys.argv[1:], os.getcwd(), dict(os.environ)]).encode()], [0, 1, 2])
signal.signal(signal.SIGTERM, lambda *_: line.send(b"terminate"))
sys.exit(int(line.recv(16)))
"""


class Shell:
    """Variables, the folder and background jobs last from command to command. Closing it ends the jobs."""

    def __init__(self, folder, env=None):
        self._own = tempfile.TemporaryDirectory()
        self._ports, self._started = defaultdict(lambda: str(free_port())), []
        relay = Path(self._own.name, "towpath")
        relay.write_text(f"#!{sys.executable} -IS{_RELAY}")
        relay.chmod(0o700)
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(f"{relay}.socket")
        self._listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TOWPATH_")}
        environment |= {"PATH": f"{relay.parent}:{Path(TOWPATH).parent}:{os.environ['PATH']}"} | (env or {})
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._bash = subprocess.Popen(["bash"], cwd=folder, env=environment, text=True, process_group=0, **streams)

    def with_free_ports(self, text):
        """The ports that the docs print may be taken here."""
        return _PORT.sub(lambda port: self._ports[port[0]], text)

    def run(self, command):
        """Its status and its output."""
        status, output = self.start(command)
        return status, output.read_text()

    def start(self, command):
        """Its status, and the file that it writes to, also from the background."""
        output = Path(self._own.name, f"{time.monotonic_ns()}.out")
        line = f"{{ {self.with_free_ports(command)}\n}} </dev/null >>{output} 2>&1; echo $?"
        print(line, file=self._bash.stdin, flush=True)
        return int(self._bash.stdout.readline()), output

    def close(self):
        os.killpg(self._bash.pid, signal.SIGKILL)
        self._bash.communicate()
        for process in self._started:
            process.kill()
            process.wait()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._own.cleanup()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self._listener.accept()[0]], daemon=True).start()

    def _relay(self, line):
        request, streams, _, _ = socket.recv_fds(line, 2**17, 3)
        arguments, folder, environment = json.loads(request)
        named = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
        process = warm_start.start([TOWPATH, *arguments], cwd=folder, env=environment, **named)
        self._started.append(process)
        for stream in streams:
            os.close(stream)

        def report():
            with suppress(OSError):
                line.send(b"%d" % process.wait())

        threading.Thread(target=report, daemon=True).start()
        with line, suppress(OSError):
            while line.recv(16):
                process.terminate()
        process.kill()


def commands(page):
    """Each command of the `console` blocks, with the lines under it."""
    for block in re.findall(r"^```console\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = re.split(r"(?<!\\)\n", entry.rstrip())
            yield command, shown


def _shows(output, lines):
    rest = " ".join(output.split())
    for part in (" ".join(part.split()) for line in lines for part in line.split("…")):
        _, found, rest = rest.partition(part) if part else ("", True, rest)
        if not found:
            return False
    return True


def carry_out(shell, command, shown):
    """The output, once it is what the page shows."""
    shown, deadline = [shell.with_free_ports(line) for line in shown], time.monotonic() + PATIENCE
    repeats, in_background = "# until" in command, command.endswith("&")
    status, file = shell.start(command)
    while not _shows(output := file.read_text(), shown) and (repeats or in_background) and time.monotonic() < deadline:
        time.sleep(0.2 if repeats else 0.02)
        if repeats:
            status, file = shell.start(command)
    assert (status != 0) == command.endswith("# fails"), f"$ {command}\n{output}It ended with {status}."
    assert _shows(output, shown), f"$ {command}\n{output}The page shows:\n" + "\n".join(shown)
    return output


def follow(page, shell):
    """The output of each command of the page, the last where one comes twice."""
    return {command: carry_out(shell, command, shown) for command, shown in commands(page)}
