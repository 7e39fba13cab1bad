"""What a connector sends and is sent. Rows stay the bytes that they were, so that no number is rounded here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from towpath.definitions import yaml_text
from towpath.errors import Invalid
from towpath.store.prometheus import Call

ACKNOWLEDGEMENT = b'{"acknowledged":true,"note":"This acknowledges a delivery. It is not the result."}'
"""A connector that is resumed too early passes this on as the data, so it says what it is."""
ENVELOPE_BYTES = 64_000
"""Left for what a connector wraps rows in: ids, addresses, and the next hop's params at 12 bytes a character."""

_URL = r"https?://[!-~]{1,1000}"
_ID = r"[ -~]{1,1000}"
_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_params = msgspec.json.Decoder(float_hook=yaml_text.plain_value).decode


@dataclass(frozen=True)
class Delivery:
    rows: bytes
    config: dict[str, Any]
    additional_bytes: int
    """The size of what the hop's `pre` sources gave."""


def read_call(headers: Mapping[str, str], *, delivers: bool) -> Call:
    def header(name: str, pattern: str) -> str:
        if not re.fullmatch(pattern, value := headers.get(name, "")):
            raise Invalid(f"The header {name} is {'not as a connector sends it' if value else 'missing'}.")
        return value

    # The record's id becomes part of an address.
    call = Call(header("x-ptx-contractURL", _URL).rstrip("/"), header("x-ptx-dataExchangeId", "[0-9a-fA-F]{24}"))
    if delivers:
        call.chain, call.target = header("x-ptx-service-chain-id", _ID), header("x-ptx-target-id", _ID)
        if (following := "x-ptx-service-chain-next-target") in headers:
            call.next_target = header(following, _ID)
    return call


def read_delivery(body: bytes, call: Call) -> Delivery:
    try:
        data, config = bytes(msgspec.json.decode(body, type=msgspec.Raw)), None
        # With `skipBodyProcessing` the body is the bare data, which may be an object too.
        if _is_envelope(members := _members(data), call):
            data, config = bytes(members["data"]), _decode_params(members.get("params", b"null"))
        additional = 0
        if (members := _members(data)).keys() == {"origin", "additionalData"}:
            data, additional = bytes(members["origin"]), len(members["additionalData"])
            # The connector unwraps a `data` key only at the top.
            data = bytes(_members(data).get("data", data))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise Invalid("The body is not JSON, or is nested too deeply.") from None
    if not data.startswith((b"[", b"{")):
        raise Invalid("The data must be a JSON array of objects, or one object.")
    if config not in (None, "") and not isinstance(config, dict):
        raise Invalid("`params` is no object. In the contract, write it as a string that holds a JSON object.")
    return Delivery(data, config or {}, additional)


def _members(value: bytes) -> dict[str, msgspec.Raw]:
    return _decode_members(value) if value.startswith(b"{") else {}


def _is_envelope(members: dict[str, msgspec.Raw], call: Call) -> bool:
    if not members.keys() >= {"data", "contract"}:
        return False
    return "params" in members or str(_decode_params(members["contract"])).rstrip("/") == call.contract


def resumption(call: Call, rows: bytes) -> bytes:
    """The rows are an array, so no connector takes a column named `data` for a wrapper."""
    return msgspec.json.encode({"chainId": call.chain, "targetId": call.target, "data": msgspec.Raw(rows)})
