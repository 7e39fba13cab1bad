"""Finding e-mail addresses, IBANs and phone numbers in what people write. In doubt, it hides too much."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import polars as pl

Findable = Literal["email", "iban", "phone"]

_UNSEEN = r"\xad\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"
"""Soft hyphens, spaces without width and marks of direction, which come along when text is pasted."""
_SPACE = rf" \t\xa0\u2000-\u200a\u202f\u3000{_UNSEEN}"
_DASH = r"\-\u2010-\u2015\u2212\u30fc\uff0d"

_MARKS = r"\u0300-\u036f\u0900-\u0963\u0966-\u0eff"
"""Accents, and the scripts of South Asia, whose vowel signs are no letters to Python."""
_LOCAL = rf"[\w{_MARKS}{_UNSEEN}.%+&=#$'\u2019-]"
_AT = r"(?:[ \xa0]?[@\uff20][ \xa0]?|%40|&\#0?64;|[ ]?[\[({<][ ]?at[ ]?[\])}>][ ]?)"
_DOT = r"(?:[.\uff0e]|[ ]?[\[({<][ ]?dot[ ]?[\])}>][ ]?)"
_IN_WORD = rf"[\w{_MARKS}{_UNSEEN}-]"
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
"""Chinese and Japanese put no space before an address."""
# Bounded repeats keep a long text without spaces from taking quadratic time.
_MAILBOX = rf"\w(?:{_LOCAL}|{_DOT}(?<!\.)){{0,127}}"
_SIGNS = r"@\uff20%&\[({<"
_LEADS_TO_A_SIGN = rf"(?<![^\W{_UNSPACED}])(?=[^ \xa0{_SIGNS}]{{1,128}}+[ \xa0]?[{_SIGNS}])"
"""It rules out most words at a fraction of the cost of the rest."""
_EMAIL = rf"{_LEADS_TO_A_SIGN}{_MAILBOX}{_AT}(?:{_IN_WORD}++{_DOT}){{1,9}}[^\W\d_]{_IN_WORD}+"

_GAP = rf"[{_SPACE}{_DASH}.\r\n]{{0,3}}"
_IBAN_START = rf"(?:(?<![^\W_{_UNSPACED}])|(?<=iban))[a-z]{{2}}[{_SPACE}]?[0-9]{{2}}"
_IBAN = rf"(?i:{_IBAN_START}(?:{_GAP}[a-z0-9]){{11,30}})"
_MISTYPED_IBAN = rf"[a-z]{{2}}[0-9]{{2}}(?:{_GAP}[a-z]{{4}})?(?:{_GAP}[a-z]{{0,3}}[0-9][a-z0-9]*+){{1,9}}"

_DAY, _YEAR = r"(?:[0-2]?\d|3[01])", r"(?:19|20)\d\d"
_TIME = r"(?:[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?)?"
_DATE = rf"(?:{_YEAR}[-/.]{_DAY}[-/.]{_DAY}|{_DAY}[-/.]{_DAY}[-/.](?:{_YEAR}|\d\d(?= \d\d?:))){_TIME}"
_YEARS = rf"{_YEAR} ?[{_DASH}/] ?{_YEAR}(?! \d)"
_AMOUNT = rf"[1-9](?:\d{{0,6}}|\d{{0,2}}(?:[{_SPACE}.,]\d{{3}}){{1,2}})[.,]\d\d(?! \d)"
_BETWEEN_DIGITS = rf"[{_SPACE}{_DASH}()/.\xb7\uff08\uff09]{{0,5}}"
_DIGITS = rf"(?:\(?\+[{_SPACE}]?)?[(\uff08]?\d(?:{_BETWEEN_DIGITS}\d)+"
_PHONE = rf"(?<!\d)(?:(?P<other>{_DATE}|{_YEARS}|{_AMOUNT})(?![-/.]?\d)|{_DIGITS})"
_FEWEST_PHONE_DIGITS = 7


def hide(text: pl.Series, wanted: Collection[Findable]) -> pl.Series:
    """The text with [email], [iban] and [phone] in the place of each. Phones go last, as the others hold digits."""
    for kind, finder in _FINDERS.items():
        # Python's patterns can look around and count, but only Polars' are quick enough for every row.
        if kind in wanted and (suspects := text.str.contains(finder.clue).arg_true()).len():
            found = text.gather(suspects).to_list()
            hidden = {each: finder.hide_in(each) for each in set(found)}
            text = text.clone().scatter(suspects, pl.Series(list(map(hidden.get, found)), dtype=pl.String))
    return text


@dataclass
class _Finder:
    clue: str
    """For Polars. Text without it holds nothing to hide."""
    anchor: str
    """Python finds it ten times as fast as it tries `pattern`, which starts at most `reach` characters before one."""
    reach: int
    pattern: str
    settle: Callable[[re.Match[str]], tuple[int, str]]
    """How many characters of the group `it` to replace, and with what."""

    @cached_property
    def _compiled(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        return re.compile(self.anchor), re.compile(rf"(?s:.){{0,{self.reach}}}?(?P<it>{self.pattern})")

    def hide_in(self, text: str) -> str:
        anchor, within_reach = self._compiled
        pieces, done, at = [], 0, 0
        while near := anchor.search(text, at):
            at = max(at, near.start() - self.reach)
            if not (found := within_reach.match(text, at)):
                at += self.reach + 1
                continue
            length, replacement = self.settle(found)
            pieces += [text[done : found.start("it")], replacement]
            done = found.start("it") + length
            at = done if length else done + 1
        return "".join([*pieces, text[done:]])


def _email(found: re.Match[str]) -> tuple[int, str]:
    return len(found["it"]), "[email]"


def _iban(found: re.Match[str]) -> tuple[int, str]:
    """Check digits may fit by chance up to a word of the next IBAN. The rest of that one must go as well."""
    start, pattern = found.start("it"), re.compile(_IBAN)
    end = start + _iban_length(found["it"])
    for at in range(start + 15, end):
        if other := pattern.match(found.string, at):
            end = max(end, at + _iban_length(other[0]))
    return end - start, "[iban]" if end > start else ""


def _iban_length(candidate: str) -> int:
    """Where the IBAN ends and the sentence goes on: where the check digits fit, or else where the digits stop."""
    for end in reversed([word.end() for word in re.finditer(r"\w+", candidate)]):
        compact = re.sub(r"\W", "", candidate[:end])
        if len(compact) >= 15 and _count_digits(compact) >= 8 and compact.isascii():
            as_number = "".join(str(int(character, 36)) for character in compact[4:] + compact[:4])
            if int(as_number) % 97 == 1:
                return end
    mistyped = re.match(_MISTYPED_IBAN, candidate, re.IGNORECASE)
    return mistyped.end() if mistyped and _count_digits(mistyped[0]) >= 11 else 0


def _phone(found: re.Match[str]) -> tuple[int, str]:
    it = found["it"]
    if found["other"] or _count_digits(it) < _FEWEST_PHONE_DIGITS:
        return len(it), it
    return len(it), "([phone]" if it.startswith("(") and it.count("(") > it.count(")") else "[phone]"


def _count_digits(text: str) -> int:
    return sum(map(str.isdigit, text))


_EMAIL_CLUE = r"(?i)[@\uff20]|%40|&#0?64;|[\[({<] ?at ?[\])}>]"
_IBAN_CLUE = rf"(?i)[a-z]{{2}}[{_SPACE}]?[0-9]{{2}}(?:{_GAP}[a-z0-9]){{11}}"
_PHONE_CLUE = rf"\d(?:{_BETWEEN_DIGITS}\d){{{_FEWEST_PHONE_DIGITS - 1}}}"
_FINDERS: dict[Findable, _Finder] = {
    "email": _Finder(_EMAIL_CLUE, f"[{_SIGNS}]", 129, f"(?i:{_EMAIL})", _email),
    "iban": _Finder(_IBAN_CLUE, "[0-9][0-9]", 3, _IBAN, _iban),
    "phone": _Finder(_PHONE_CLUE, r"\d", 4, _PHONE, _phone),
}
