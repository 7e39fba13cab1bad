from collections.abc import Mapping
from typing import Any, BinaryIO

from towpath.client.calls import Calls
from towpath.views.sharing import (
    Catalogue,
    ContractStatus,
    NewIdentity,
    NewPullAddress,
    Pin,
    PinMove,
    PullAddress,
    Signing,
    TermsToSign,
)
from towpath.views.transfers import Release, Transfer, TransferRequest


class SharingCalls(Calls):
    def identity(self) -> dict[str, Any] | None:
        document: Any = self._call("GET /identity", object)
        return document or None

    def set_identity(self, name: str, url: str, certificate: str | None = None) -> dict[str, Any]:
        body = NewIdentity(name=name, url=url, certificate=certificate)
        return self._call("PUT /identity", dict[str, Any], body=body)

    def catalogues(self, participant: str | None = None) -> list[Catalogue]:
        return self._call("GET /catalogues", list[Catalogue], participant=participant)

    def pin(self, offering: str) -> Pin:
        return self._call("GET /offerings/{name}/pin", Pin, name=offering)

    def move_pin(self, shown: Pin) -> Pin:
        return self._call("POST /offerings/{name}/pin", Pin, name=shown.offering, body=PinMove(versions=shown.current))

    def contracts(self) -> list[ContractStatus]:
        return self._call("GET /contracts", list[ContractStatus])

    def contract(self, name: str) -> ContractStatus:
        return self._call("GET /contracts/{name}", ContractStatus, name=name)

    def terms(self, contract: str, proposed_by: str | None = None) -> TermsToSign:
        return self._call("GET /contracts/{name}/terms", TermsToSign, name=contract, proposed_by=proposed_by)

    def sign(self, shown: TermsToSign) -> ContractStatus:
        body = Signing(digest=shown.digest, proposed_by=shown.proposed_by)
        return self._call("POST /contracts/{name}/sign", ContractStatus, name=shown.contract.name, body=body)

    def revoke(self, contract: str) -> list[str]:
        """Return the parties that have not heard of it yet."""
        return self._call("POST /contracts/{name}/revoke", list[str], name=contract)

    def dismiss(self, contract: str, proposed_by: str) -> None:
        self._call("DELETE /contracts/{name}/proposals/{participant}", object, name=contract, participant=proposed_by)

    def pull_address(self, contract: str, name: str | None = None, expires: str | None = "90d") -> PullAddress:
        body = NewPullAddress(name=name, expires=expires)
        return self._call("POST /contracts/{name}/pull-addresses", PullAddress, name=contract, body=body)

    def consume(
        self,
        contract: str,
        *,
        format: str | None = None,
        workflow: str | None = None,
        params: Mapping[str, Any] | None = None,
        save_to: str | None = None,
        wait: bool = False,
    ) -> Transfer:
        body = TransferRequest(format=format, workflow=workflow, params=dict(params or {}), save_to=save_to)
        return self._call("POST /contracts/{name}/transfers", Transfer, name=contract, body=body, wait=wait)

    def transfers(self, contract: str | None = None, *, before: str | None = None, limit: int = 50) -> list[Transfer]:
        return self._call("GET /transfers", list[Transfer], contract=contract, before=before, limit=limit)

    def transfer(self, transfer: str, *, wait: bool = False, after: int | None = None) -> Transfer:
        return self._call("GET /transfers/{id}", Transfer, id=transfer, wait=wait, after=after)

    def cancel_transfer(self, transfer: str) -> Transfer:
        return self._call("POST /transfers/{id}/cancel", Transfer, id=transfer)

    def download_transfer(self, transfer: str, file: BinaryIO) -> None:
        self.transport.download("GET /transfers/{id}/file", file, id=transfer)

    def receipt(self, transfer: str) -> dict[str, Any]:
        return self._call("GET /transfers/{id}/receipt", dict[str, Any], id=transfer)

    def releases(self, contract: str | None = None) -> list[Release]:
        return self._call("GET /releases", list[Release], contract=contract)

    def releases_as_csv(self, contract: str | None = None) -> str:
        return self._call("GET /releases/csv", str, contract=contract)
