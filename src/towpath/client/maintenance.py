from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

from towpath.client.calls import Calls
from towpath.errors import TowpathError

if TYPE_CHECKING:  # A plain run needs none of these.
    from towpath.views.maintenance import BackupContents, Check, HeldBack, KeyState


class MaintenanceCalls(Calls):
    def backup(self, file: BinaryIO, passphrase: str, *, key_proof: str | None = None) -> "BackupContents":
        from towpath.views.maintenance import Backup, BackupRequest

        made = self._call("POST /backups", Backup, body=BackupRequest(passphrase=passphrase, key_proof=key_proof))
        try:
            self.transport.download("GET /backups/{id}", file, id=made.id)
        finally:
            with suppress(TowpathError):
                self._call("DELETE /backups/{id}", type(None), id=made.id)
        return made.contents

    def holds(self) -> "list[HeldBack]":
        from towpath.views.maintenance import HeldBack

        return self._call("GET /holds", list[HeldBack])

    def release_hold(self, kind: str, name: str, last_sequence: int | None = None) -> None:
        from towpath.views.maintenance import HoldRelease

        body = HoldRelease(last_sequence=last_sequence)
        self._call("POST /holds/{kind}/{name}/release", type(None), kind=kind, name=name, body=body)

    def drop_hold(self, kind: str, name: str) -> None:
        self._call("DELETE /holds/{kind}/{name}", type(None), kind=kind, name=name)

    def key(self) -> "KeyState":
        return self._key("GET /key")

    def prepare_key(self) -> "KeyState":
        return self._key("POST /key/next")

    def rotate_key(self) -> "KeyState":
        return self._key("POST /key/rotation")

    def doctor(self) -> "list[Check]":
        from towpath.views.maintenance import Check

        return self._call("GET /doctor", list[Check])

    def _key(self, route: str) -> "KeyState":
        from towpath.views.maintenance import KeyState

        return self._call(route, KeyState)
