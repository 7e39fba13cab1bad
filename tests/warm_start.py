"""Starts `towpath` by forking a process that has done the imports, which are most of what a short command costs.

The command is a true child of the test, with its own arguments, folder, environment and streams. With COLD_STARTS=1,
and wherever a fork would differ from a new interpreter, the installed program is started instead.
"""

import atexit
import ctypes
import gc
import json
import os
import posix
import re
import runpy
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module
from pkgutil import walk_packages

_READ_AT_START = re.compile(r"PYTHON|LANG|LC_|TZ$|LD_|POLARS_|HOME$|TMPDIR$")
_WHAT_A_FORK_HONOURS = {"cwd", "env", "text", "stdin", "stdout", "stderr"}
_PACKAGES = ("cli", "client", "node", "api", "triggers", "dataspace", "engine", "planning", "views", "services")
_MODULES = ("towpath.__main__", "towpath.runner.worker", "towpath.data.formats.csv", "towpath.expressions.sql_scalar")
_MODULES += ("httpcore2", "polars_hash", "psutil")
_FORKER = "towpath.runner.zygote"
_PR_SET_CHILD_SUBREAPER = 36
_USUAL_ENVIRONMENT = dict(os.environ)
_one_at_a_time = threading.Lock()


def start(command, **options):
    """Like `subprocess.Popen`, for a command line of `towpath`."""
    differing = {name for name, _ in options["env"].items() ^ _USUAL_ENVIRONMENT.items()}
    cold = (
        sys.platform != "linux"
        or options["env"].get("COLD_STARTS")
        or any(map(_READ_AT_START.match, differing))
        or options.keys() - _WHAT_A_FORK_HONOURS
        or any(isinstance(each, int) and each > 2 and os.isatty(each) for each in options.values())
    )
    return (subprocess.Popen if cold else _Forked)(command, **options)


class _Forked(subprocess.Popen):
    def _execute_child(self, args, _executable, _preexec, _close, _pass, cwd, env, _info, _flags, _shell, *rest):
        streams = [usual if given == -1 else given for usual, given in enumerate((rest[0], rest[3], rest[5]))]
        with _one_at_a_time:
            # Its parent ends at once, and the orphan falls to this process, which can then wait for it.
            _adopt_orphans(True)
            try:
                socket.send_fds(_template(), [json.dumps([args, str(cwd), env], default=str).encode()], streams)
                self.pid = int(_template().recv(16))
            finally:
                _adopt_orphans(False)
        self._child_created = True
        self._close_pipe_fds(*rest[:6])


def _adopt_orphans(wanted):
    assert ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(wanted), 0, 0, 0) == 0


@cache
def _template():
    from towpath.executors.zygote import _SETTINGS

    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__, str(theirs.fileno())],
            env={name: value for name, value in _USUAL_ENVIRONMENT.items() if "TOWPATH_" not in name} | _SETTINGS,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _import_everything():
    from pydantic import BaseModel

    for package in (import_module(f"towpath.{name}") for name in _PACKAGES):
        for module in walk_packages(package.__path__, f"{package.__name__}."):
            with suppress(ModuleNotFoundError):  # Some are templates for other programs.
                import_module(module.name)
    for name in _MODULES:
        import_module(name)
    models = [BaseModel]
    for model in models:
        models += model.__subclasses__()
        if model.__module__.startswith("towpath."):
            model.model_rebuild(raise_errors=False)


def _wait_to_be_forked(requests):
    """Returns only in a new process, with what that is to run."""
    while True:
        request, streams, _, _ = socket.recv_fds(requests, 2**17, 3)
        if not request:
            os._exit(0)
        told, tell = os.pipe()
        if (between := os.fork()) == 0:
            if pid := os.fork():
                os.write(tell, b"%d" % pid)
                os._exit(0)
            requests.close()
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
        else:
            os.waitpid(between, 0)
            requests.send(os.read(told, 16))
        for descriptor in (told, tell, *streams):
            os.close(descriptor)
        if between == 0:
            return json.loads(request)


def _set_environment(variables):
    os.environ.clear()
    os.environ.update(variables)


def _fork_the_forker(path, arguments, environment, *, file_actions, setsid):
    """Stands in for the `posix_spawn` with which a command starts its workers' forker, before it has any thread."""
    os.posix_spawn = posix.posix_spawn
    if pid := os.fork():
        return pid
    try:
        if setsid:
            os.setsid()
        for _, number, file, flags, mode in file_actions:
            os.dup2(os.open(file, flags, mode), number)
        for number in map(int, os.listdir("/proc/self/fd")):
            if os.path.lexists(f"/proc/self/fd/{number}") and not os.get_inheritable(number):
                os.close(number)
        _set_environment(environment)
        sys.argv = arguments[arguments.index(_FORKER) :]
        runpy.run_module(_FORKER, run_name="__main__")
    finally:
        os._exit(1)


def _run(arguments, folder, environment):
    from towpath.__main__ import main
    from towpath.executors import zygote

    def start_early(start=zygote.start_early):
        os.posix_spawn = _fork_the_forker
        start()

    os.chdir(folder)
    _set_environment(environment)
    sys.argv, zygote.start_early = arguments, start_early
    main()


if __name__ == "__main__":
    gc.disable()
    _import_everything()
    gc.freeze()
    _run(*_wait_to_be_forked(socket.socket(fileno=int(sys.argv[1]))))
