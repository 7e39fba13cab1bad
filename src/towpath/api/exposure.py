"""Where a server listens, and which names and origins it answers to."""

import socket
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.parse import urlsplit

from towpath.errors import Invalid, TowpathError


@dataclass(eq=False)
class Exposure:
    host: str
    port: int
    url: str | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    proxy: str | None = None

    def __post_init__(self) -> None:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise Invalid("--tls-cert and --tls-key go together.")
        if self.is_public and not (self.tls_cert or self.proxy):
            raise Invalid(
                "Beyond this machine, tokens and rows must not travel in the clear."
                " Give --tls-cert and --tls-key, or name the proxy that does TLS with --proxy."
            )
        if self.is_public and not (self.url or "").startswith("https://"):
            raise Invalid("Say where users reach it, as in --url https://towpath.example.org.")
        if self.url and not _is_origin(self.url):
            raise Invalid("--url is http:// or https://, a host and perhaps a port, with no path.")
        try:
            for network in self.proxy.split(",") if self.proxy else ():
                ip_network(network.strip())
        except ValueError:
            raise Invalid("--proxy takes addresses or networks, as in 10.0.0.5 or 10.0.0.0/24.") from None
        self.url = self.url and self.url.rstrip("/")

    @property
    def is_public(self) -> bool:
        return bool(self.proxy) or not (self.host == "localhost" or _is_address(self.host, loopback=True))

    @property
    def local_url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"{'https' if self.tls_cert else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def public_url(self) -> str:
        return self.url or self.local_url

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family, backlog=2048)
        except OSError as error:
            raise TowpathError(
                f"Port {self.port} of {self.host} cannot be used: {error.strerror}. Try --port."
            ) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        return listener

    def answers_to(self, host: str) -> bool:
        """A page can point its own name at this machine, so only known names and plain addresses pass."""
        name = _name_in(host)
        return name in (
            "localhost",
            self.host,
            _name_in(urlsplit(self.url or "").netloc) or "localhost",
        ) or _is_address(name)

    def is_own_origin(self, origin: str, host: str) -> bool:
        return origin.lower() in (self.public_url.lower(), f"{'https' if self.tls_cert else 'http'}://{host.lower()}")


def _is_origin(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_reachable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return is_reachable and url.rstrip("/").partition("//")[2] == parts.netloc


@lru_cache(maxsize=64)
def _name_in(authority: str) -> str:
    name = authority if authority.endswith("]") or ":" not in authority else authority.rpartition(":")[0]
    return name.strip("[]").lower()


@lru_cache(maxsize=64)
def _is_address(name: str, *, loopback: bool = False) -> bool:
    try:
        return ip_address(name).is_loopback or not loopback
    except ValueError:
        return False
