"""Which calls an offering takes: with which key, and under which contracts."""

import hmac
from collections.abc import Mapping
from hashlib import sha256

from towpath.access.secrets import Secrets
from towpath.dataspace.directory import Library
from towpath.definitions.alert import secret_name
from towpath.definitions.sharing import Offering, PrometheusX
from towpath.errors import Forbidden, TowpathError, Unauthenticated
from towpath.store import Store, StoreError, restoring
from towpath.store.prometheus import Call

SHORTEST_KEY = 32


class Stranger(Unauthenticated):
    """The caller learns nothing, not even whether there is such an offering. `why` is for the audit trail."""

    def __init__(self, why: str) -> None:
        super().__init__("This address needs the API key of a Prometheus-X connector. The node's audit trail has more.")
        self.why = why


class Admission:
    def __init__(self, store: Store, library: Library, secrets: Secrets) -> None:
        self._store, self._library, self._secrets = store, library, secrets

    def enabled(self, name: str) -> tuple[Offering, PrometheusX] | None:
        self._library.refresh()
        offering = document.model if (document := self._library.find("offering", name)) else None
        return (offering, offering.prometheus_x) if isinstance(offering, Offering) and offering.prometheus_x else None

    def authenticate(self, name: str, headers: Mapping[str, str]) -> PrometheusX:
        if not (found := self.enabled(name)):
            raise Stranger("No offering of that name has `prometheus_x`.")
        settings = found[1]
        try:
            key = self._secrets.get(secret_name(settings.key) or "")
        except StoreError:
            raise
        except TowpathError as error:
            raise Stranger(str(error)) from None
        if len(key) < SHORTEST_KEY:
            raise Stranger(f"{settings.key} has fewer than {SHORTEST_KEY} characters. Set a longer, random one.")
        # Hashed first, so that the time taken does not tell the key's length either.
        given = headers.get(settings.header, "")
        if not hmac.compare_digest(sha256(given.encode("latin-1")).digest(), sha256(key.encode()).digest()):
            raise Stranger(f"The header {settings.header} {'holds another key' if given else 'is missing'}.")
        return settings

    def permit(self, name: str, call: Call) -> PrometheusX:
        """Asked when a call comes in, and again before rows leave, since an admin may have changed the offering."""
        if not (found := self.enabled(name)):
            raise Forbidden(f"The offering '{name}' no longer has `prometheus_x`.")
        if restoring.is_held(self._store.database, "offering", name):
            raise Forbidden(f"The offering '{name}' is held back since a restore, until the node's admin releases it.")
        offering, settings = found
        if offering.infrastructure == (call.role == "source"):
            takes = "POST" if offering.infrastructure else "GET"
            raise Forbidden(f"The offering '{name}' is no {call.role}. It takes a {takes}.")
        if call.contract not in settings.contracts:
            raise Forbidden(f"The offering '{name}' does not list {call.contract} in its `contracts`.")
        if call.role == "service" and not settings.connector:
            raise Forbidden(f"The offering '{name}' names no `connector` to resume at, so it can only end a chain.")
        return settings
