"""Java `DateTimeFormatter` patterns as tokens. A pattern that Java would follow to a wrong date is refused."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from towpath.errors import Invalid


@dataclass(frozen=True)
class Field:
    """A run of one letter, such as `yyyy`."""

    letter: str
    width: int

    def __str__(self) -> str:
        return self.letter * self.width


@dataclass(frozen=True)
class Section:
    """An optional part, in square brackets."""

    tokens: "Pattern"


Token = str | Field | Section
"""A `str` is literal text."""

Pattern = tuple[Token, ...]

_PIECE = re.compile(r"(?P<quoted>'(?:[^']|'')*+')|(?P<letter>[A-Za-z])(?P=letter)*|.", re.DOTALL)
_SAME_AS = {"u": "y", "L": "M", "q": "Q"}
_WIDEST = {"a": 1, "S": 9} | dict.fromkeys("dwHhKkms", 2) | dict.fromkeys("DXxZ", 3) | dict.fromkeys("yYMEQ", 4)
_HOURS = frozenset("HhKk")
_DEEPEST = 8

_ZONE = "Zone names are ambiguous: use XXX for an offset such as +01:00, or put a fixed name in quotes, as in 'GMT'."
_FRACTION = "Fractions of a second are SSS."
_MARKER = "AM or PM is a."
_WEEKDAY = "The day of the week is EEE or EEEE."
_INSTEAD = (
    dict.fromkeys("zvVO", _ZONE)
    | dict.fromkeys("fnNs", _FRACTION)
    | dict.fromkeys("AtaB", _MARKER)
    | dict.fromkeys("ecd", _WEEKDAY)
)


@lru_cache(maxsize=256)
def parse(pattern: str) -> Pattern:
    """The tokens of a pattern. Raises `Invalid`, with the reason, if it cannot be followed or holds a classic slip."""
    if re.search(r"%-?[A-Za-z].*%-?[A-Za-z]", re.sub(r"'[^']*'", "", pattern)):
        raise Invalid("This looks like a strftime format. Write a Java pattern: yyyy-MM-dd for %Y-%m-%d.")
    tokens = _tokenise(pattern)
    if not fields(tokens):
        raise Invalid("A date pattern needs at least one field, as in yyyy-MM-dd.")
    _refuse_slips(pattern, fields(tokens))
    return tokens


def flatten(tokens: Sequence[Token]) -> Iterator[str | Field]:
    for token in tokens:
        if isinstance(token, Section):
            yield from flatten(token.tokens)
        else:
            yield token


def fields(tokens: Sequence[Token]) -> list[Field]:
    """Every field in order, those of optional sections too."""
    return [token for token in flatten(tokens) if isinstance(token, Field)]


def _tokenise(pattern: str) -> Pattern:
    open_sections: list[list[Token]] = [[]]
    for piece in _PIECE.finditer(pattern):
        text, tokens = piece[0], open_sections[-1]
        if piece["letter"]:
            tokens.append(_field(text))
        elif text == "[":
            if len(open_sections) > _DEEPEST:
                raise Invalid(f"Optional sections can be nested at most {_DEEPEST} deep.")
            open_sections.append([])
        elif text == "]":
            if len(open_sections) == 1:
                raise Invalid("There is a ] without a [. Put it in quotes if it is plain text.")
            open_sections.pop()
            open_sections[-1].append(Section(tuple(tokens)))
        elif text == "'":
            raise Invalid("A quote is not closed. Write '' for a plain quote.")
        elif text in "{}#":
            raise Invalid(f"{text} is reserved in a date pattern. Put it in quotes: '{text}'.")
        else:
            literal = (text[1:-1].replace("''", "'") or "'") if piece["quoted"] else text
            if tokens and isinstance(tokens[-1], str):
                tokens[-1] += literal
            else:
                tokens.append(literal)
    if len(open_sections) > 1:
        raise Invalid("There is a [ without a ]. Put it in quotes if it is plain text.")
    return tuple(open_sections[0])


def _field(run: str) -> Field:
    if run == "ZZZZZ":
        return Field("X", 3)
    letter = _SAME_AS.get(run[0], run[0])
    instead = f" {_INSTEAD[letter]}" if letter in _INSTEAD else ""
    if letter not in _WIDEST:
        quoting = f" Put plain text in quotes, as in '{run}'."
        raise Invalid(f"The pattern letter {run[0]} is not supported.{instead or quoting}")
    if len(run) > _WIDEST[letter]:
        raise Invalid(f"{run} is too long: the longest form is {run[0] * _WIDEST[letter]}.{instead}")
    return Field(letter, len(run))


def _refuse_slips(pattern: str, found: list[Field]) -> None:
    """Name every slip at once, since DD/MM/YYYY has two, and offer the pattern that was meant."""
    letters = [field.letter for field in found]
    reasons: dict[str, None] = {}
    while slip := _first_slip(letters):
        position, meant, reason = slip
        reasons[f"{found[position]} {reason}."] = None
        letters[position] = meant
    if not reasons:
        return
    corrections = (new if new != old.letter else None for old, new in zip(found, letters, strict=True))
    corrected = _PIECE.sub(
        lambda piece: (next(corrections) or piece["letter"]) * len(piece[0]) if piece["letter"] else piece[0], pattern
    )
    raise Invalid(f"{' '.join(reasons)} Did you mean {corrected}?")


def _first_slip(letters: list[str]) -> tuple[int, str, str] | None:
    """Where a letter is wrong, the letter that was meant, and why. No correction undoes another."""
    present = set(letters)
    for position, letter in enumerate(letters):
        before = letters[position - 1] if position else ""
        after = letters[position + 1] if position + 1 < len(letters) else ""
        beside = {before, after}
        if letter == "m" and beside & set("yYdD") and before not in _HOURS and not beside & set("sS"):
            return position, "M", "is the minute, not the month"
        if letter == "M" and before in _HOURS and not (after in set("yYdD") and letters.count("M") == 1):
            return position, "m", "is the month, not the minute"
        if letter == "D" and "M" in present:
            return position, "d", "is the day of the year, not of the month"
        if letter == "Y" and ("w" not in present or ("M" in present and "y" not in present)):
            return position, "y", "is the year that the week belongs to, which is wrong around New Year"
        if letter == "y" and "w" in present and not present & set("YMD"):
            return position, "Y", "is the calendar year, which does not fit the week around New Year"
        if letter in "hK" and "a" not in present:
            return position, "H", "counts hours to 12 and needs a, for AM or PM, beside it"
        if letter == "S" and before == "m" and "s" not in present:
            return position, "s", "is a fraction of a second, not the second"
    return None
