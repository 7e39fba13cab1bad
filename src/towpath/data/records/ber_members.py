"""At a member that it does not know, asn1tools silently skips the rest of a SEQUENCE or SET. This makes that an error.

Only what ASN.1 allows is still skipped: unknown members at the end of a type that has an extension marker.
"""

from functools import lru_cache, partial
from typing import Any

from asn1tools.codecs import ber  # type: ignore[import-untyped]

from towpath.data.records.ber_framing import Malformed, end_of
from towpath.definitions.asn1 import Modules


@lru_cache(maxsize=16)
def strict_modules(text: str) -> Modules:
    modules, seen = Modules(text), set[int]()
    waiting: list[Any] = [each.type for each in modules.codec.types.values()]
    while waiting:
        if id(part := waiting.pop()) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, list):
            waiting += part
        elif isinstance(part, ber.Type):
            waiting += vars(part).values()
        if isinstance(part, ber.MembersType):
            part.decode_members = partial(_decode_members, part)
    return modules


def _decode_members(
    holder: Any, members: Any, data: bytes, values: Any, offset: int, end: int, ignore_missing: bool = False
) -> tuple[int, bool]:
    """Lengths are definite here. `ignore_missing` is set for the additions, which come last."""
    offset, at_end = ber.MembersType.decode_members(holder, members, data, values, offset, end, ignore_missing)
    if not at_end and (ignore_missing or not holder.additions):
        known, at = [*holder.root_members, *ber.flatten(holder.additions or [])], offset
        while at < end:
            if holder.additions is None or any(each.decode(data, at)[0] != ber.TAG_MISMATCH for each in known):
                raise Malformed("it has a member that the schema does not allow there")
            at = end_of(data, at, 1)
    return offset, at_end
