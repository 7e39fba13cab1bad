"""A real PostgreSQL for stores. Each home gets a schema of its own in it."""

import atexit
import signal
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import psutil
import pytest
from harness import PASSWORD
from servers.postgres import PostgresServer
from support import Project

ON_POSTGRES = pytest.mark.xdist_group("postgresql")
"""So that only one process starts it."""
DATABASES = ["sqlite", pytest.param("postgresql", marks=ON_POSTGRES)]
_until_exit = ExitStack()


class StoreServer(PostgresServer):
    def url(self, home, port=None):
        schema = "home_" + sha256(bytes(Path(home).resolve())).hexdigest()[:16]
        return f"postgresql://towpath:{PASSWORD}@127.0.0.1:{port or self.port}/postgres?schema={schema}"

    def spawn(self, *command, **options):
        self._last_spawned = command, options
        self.process = super().spawn(*command, **options)
        return self.process

    @contextmanager
    def crashed(self):
        """It stops without a checkpoint, and recovers from its log afterwards."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()
        try:
            yield
        finally:
            self.spawn(*self._last_spawned[0], **self._last_spawned[1])
            self.database = self.cleanup.enter_context(self.wait_until(self.connect))

    @contextmanager
    def frozen(self):
        (main := psutil.Process(self.process.pid)).suspend()
        with ExitStack() as thaw:
            thaw.callback(main.resume)
            for child in main.children():
                with suppress(psutil.NoSuchProcess):
                    child.suspend()
                    thaw.enter_context(suppress(psutil.NoSuchProcess))
                    thaw.callback(child.resume)
            yield


@cache
def shared_server():
    """One for each process. Its tests run in turn, so each may restart it."""
    atexit.register(_until_exit.close)
    return _until_exit.enter_context(StoreServer())


@contextmanager
def commands_on_postgres():
    """The commands and servers that tests start keep their stores there."""
    start = Project.start

    def start_there(project, *arguments, env=None, **options):
        home = (env or {}).get("TOWPATH_HOME", project.folder / ".towpath")
        return start(
            project, *arguments, env={"TOWPATH_DATABASE_URL": shared_server().url(home)} | (env or {}), **options
        )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Project, "start", start_there)
        yield
