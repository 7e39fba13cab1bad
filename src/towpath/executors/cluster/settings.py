"""How a cluster is reached."""

import logging
import re
import ssl
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from towpath.errors import Invalid

if TYPE_CHECKING:
    from distributed import Security

Part = Literal["server", "scheduler", "worker"]
AUTHORITY = "ca.pem"
SCHEDULER_PORT = 8786
_DASK_ROLES = {"server": "client", "scheduler": "scheduler", "worker": "worker"}


@dataclass(frozen=True)
class ClusterSettings:
    scheduler: str
    """HOST, HOST:PORT or tls://HOST:PORT."""
    certificates: Path | None = None
    """Without a folder, Dask's own TLS settings count."""

    def __post_init__(self) -> None:
        if not find_spec("distributed"):
            raise Invalid('A cluster needs an extra. Install it with `pip install ".[cluster]"` in a clone of Towpath.')
        if self.scheduler.startswith("tcp://"):
            raise Invalid("Secrets travel to the workers, so the cluster must use mutual TLS: tls://HOST:PORT.")
        if not re.fullmatch(r"(tls://)?([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?/?", self.scheduler):
            raise Invalid(f"A scheduler's address is HOST or HOST:PORT, not '{self.scheduler}'.")

    @property
    def address(self) -> str:
        place = self.scheduler.removeprefix("tls://").rstrip("/")
        return f"tls://{place}" if re.search(r":\d+$", place) else f"tls://{place}:{SCHEDULER_PORT}"

    def security(self, part: Part) -> "Security":
        from distributed import Security

        role, files = _DASK_ROLES[part], {}
        if folder := self.certificates:
            files = {"tls_ca_file": folder / AUTHORITY, f"tls_{role}_cert": folder / f"{part}.pem"}
        for file in (file for file in files.values() if not file.is_file()):
            raise Invalid(f"There is no {file}. `towpath cluster certificates` makes it.")
        security = Security(require_encryption=True, **{key: str(file) for key, file in files.items()})  # type: ignore[no-untyped-call]
        try:
            context = security.get_connection_args(role)["ssl_context"]  # type: ignore[no-untyped-call]
        except OSError as error:
            why = "it is not a certificate with its key" if isinstance(error, ssl.SSLError) else error.strerror
            raise Invalid(f"The {part}'s certificate cannot be used: {why}.") from None
        if context is None:
            raise Invalid("Name the folder of the cluster's certificates with --certificates or TOWPATH_CERTIFICATES.")
        return security


def quieten_dask() -> None:
    """It prints a traceback for each lost connection. Towpath says what that means, in its own log."""
    for logger in map(logging.getLogger, ("distributed", "distributed.client", "tornado", "tornado.application")):
        logger.handlers, logger.propagate = [], True
        logger.setLevel(logging.CRITICAL)
