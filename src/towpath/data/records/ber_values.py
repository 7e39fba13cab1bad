"""Between the values of asn1tools and the text of a cell."""

import json
from datetime import date, datetime, time
from typing import Any

from towpath.definitions.asn1 import Modules, Type

_NESTED = ("SEQUENCE", "SET", "CHOICE", "SEQUENCE OF", "SET OF")
_MOMENTS: dict[str, type[date | time]] = {"DATE": date, "TIME-OF-DAY": time}
_MOMENTS |= dict.fromkeys(("UTCTime", "GeneralizedTime", "DATE-TIME"), datetime)
_TBCD, _HEX = "0123456789*#abc", "0123456789abcde"
_SWAP_NIBBLES = bytes((code << 4 | code >> 4) & 0xFF for code in range(256))
_TO_TBCD, _FROM_TBCD = str.maketrans(_HEX, _TBCD), str.maketrans(_TBCD, _HEX)


def digits_of(octets: bytes, coding: str) -> str:
    nibbles = (octets.translate(_SWAP_NIBBLES) if coding == "tbcd" else octets).hex().rstrip("f")
    if "f" in nibbles or (coding == "bcd" and nibbles.strip("0123456789")):
        raise ValueError
    return nibbles.translate(_TO_TBCD)


def octets_of(digits: str, coding: str) -> bytes:
    if digits.strip(_TBCD if coding == "tbcd" else _TBCD[:10]):
        raise ValueError
    octets = bytes.fromhex(digits.translate(_FROM_TBCD) + "f" * (len(digits) % 2))
    return octets.translate(_SWAP_NIBBLES) if coding == "tbcd" else octets


def to_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    plain = _plain(value)
    return plain if isinstance(plain, str) else json.dumps(plain, separators=(",", ":"), ensure_ascii=False)


def _plain(value: Any) -> Any:
    match value:
        case bytes() | bytearray():
            return value.hex()
        case None:  # NULL, which says something by being there.
            return True
        case dict():
            return {name: _plain(each) for name, each in value.items()}
        case list():
            return list(map(_plain, value))
        case (str(alternative), chosen):
            return {alternative: _plain(chosen)}
        case (octets, int(length)):
            return "".join(f"{octet:08b}" for octet in octets)[:length]
        case tuple():  # An alternative that the schema does not know.
            raise ValueError
        case date() | time():
            return value.isoformat()
    return value


def from_text(text: str, asn1_type: Type, modules: Modules) -> Any:
    """The reverse of `to_text`. It raises ValueError and the like, whose text may hold the value."""
    kind = asn1_type["type"]
    if kind in _NESTED:
        return _nested(json.loads(text), asn1_type, modules)
    match kind:
        case "INTEGER":
            if not (text.isascii() and text.lstrip("+-").isdigit()):
                raise ValueError
            return int(text)
        case "REAL":
            return float(text)
        case "BOOLEAN":
            return {"true": True, "false": False}[text.lower()]
        case "NULL":
            return {"true": None}[text.lower()]
        case "OCTET STRING" | "ANY" | "ANY DEFINED BY":
            return bytes.fromhex(text)
        case "BIT STRING":
            size = (len(text) + 7) // 8
            if text.strip("01"):
                raise ValueError
            return int(text.ljust(8 * size, "0") or "0", 2).to_bytes(size), len(text)
    return _MOMENTS[kind].fromisoformat(text) if kind in _MOMENTS else text


def _nested(value: Any, asn1_type: Type, modules: Modules) -> Any:
    kind = asn1_type["type"]
    if kind not in _NESTED:
        return from_text(value if isinstance(value, str) else json.dumps(value), asn1_type, modules)
    if "element" in asn1_type and isinstance(value, list):
        return [_nested(each, modules.resolved(asn1_type["element"]), modules) for each in value]
    if "element" in asn1_type or not isinstance(value, dict):
        raise ValueError
    present = ((name, each) for name, each in value.items() if each is not None)
    members = {name: _nested(each, modules.member(asn1_type, name), modules) for name, each in present}
    if kind != "CHOICE":
        return members
    (chosen,) = members.items()
    return chosen
