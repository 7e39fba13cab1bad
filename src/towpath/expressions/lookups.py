"""`${…}` look-ups. They name a value and nothing more: no filters, no defaults, no nesting."""

import re
from collections.abc import Callable

from towpath.errors import Invalid

_LOOKUP = re.compile(r"\$\$\{|\$\{([^}]*)(\}?)")
_NAME = re.compile(r"[\w-]+(\.[\w-]+)*")


class Lookup(str):
    """The dotted name between the braces."""

    __slots__ = ()


def split(text: str) -> list[str]:
    """Cut text into plain pieces and `Lookup` pieces. `$${` stands for a plain `${`."""
    pieces: list[str] = []
    plain, position = "", 0
    for match in _LOOKUP.finditer(text):
        plain += text[position : match.start()]
        position = match.end()
        if match[0] == "$${":
            plain += "${"
            continue
        name = match[1].strip()
        if not match[2] or not _NAME.fullmatch(name):
            raise Invalid("A look-up is a dotted name in braces, such as ${params.minimum}. Write $${ for a plain ${.")
        pieces += [plain, Lookup(name)] if plain else [Lookup(name)]
        plain = ""
    plain += text[position:]
    return [*pieces, plain] if plain else pieces


def names(text: str) -> list[str]:
    return [str(piece) for piece in split(text) if isinstance(piece, Lookup)]


def whole(text: str) -> str | None:
    """The name, if the text is one look-up and nothing else. Such a setting takes the value with its type."""
    pieces = split(text)
    return str(pieces[0]) if len(pieces) == 1 and isinstance(pieces[0], Lookup) else None


def fill(text: str, look_up: Callable[[str], str]) -> str:
    return "".join(look_up(str(piece)) if isinstance(piece, Lookup) else piece for piece in split(text))
