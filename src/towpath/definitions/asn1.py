"""The ASN.1 modules of a format, compiled by asn1tools, and the type that a field's path leads to."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from towpath.errors import Invalid, suggest

NEEDS_EXTRA = "BER needs an extra. Install it: pip install 'towpath[asn1]'"

Type = dict[str, Any]
"""As asn1tools parses it, with `type` and perhaps `members` or `element`."""


class Modules:
    def __init__(self, text: str) -> None:
        try:
            import asn1tools  # type: ignore[import-untyped]
        except ImportError:
            raise Invalid(NEEDS_EXTRA) from None
        try:
            parsed = asn1tools.parse_string(text)
            self.codec = asn1tools.compile_dict(parsed, "ber")
        except Exception as error:  # On some mistakes it raises KeyError, RecursionError and the like.
            raise Invalid(f"This ASN.1 cannot be used: {str(error)[:300].rstrip('.')}.") from None
        self._types = {name: each for module in parsed.values() for name, each in module["types"].items()}

    def root(self, name: str) -> Type:
        if name not in self.codec.types:
            raise Invalid(f"There is no type '{name}'.{suggest(name, self.codec.types, noun='types')}")
        return self.resolved({"type": name})

    def resolved(self, asn1_type: Type) -> Type:
        for _ in range(len(self._types) + 1):
            if asn1_type["type"] not in self._types:
                return asn1_type
            asn1_type = self._types[asn1_type["type"]]
        raise Invalid("A type of this ASN.1 is defined as itself.")

    def member(self, holder: Type, name: str) -> Type:
        members = {each["name"]: each for each in _flat(holder.get("members", ()))}
        if name not in members:
            raise Invalid(f"The {holder['type']} has no member '{name}'.{suggest(name, members, noun='members')}")
        return self.resolved(members[name])

    def along(self, start: Type, path: Sequence[str]) -> list[Type]:
        """`start`, and the type of each member of the path."""
        types = [start]
        for name in path:
            types.append(self.member(types[-1], name))
        return types


@lru_cache(maxsize=16)
def compiled(text: str) -> Modules:
    return Modules(text)


def _flat(members: Sequence[Any]) -> Iterator[Type]:
    """Without extension markers, and with groups of additions opened."""
    for member in filter(None, members):
        yield from _flat(member) if isinstance(member, list) else [member]
