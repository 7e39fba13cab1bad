"""Keeping look-ups out of SQL's syntax: the parser sees a mark in the place of each, and the tree gets a value."""

import re
from typing import Any

from towpath.errors import Invalid
from towpath.expressions import lookups

Node = list[Any]

# Unicode reserves these two for a program's own use. To the SQL tokenizer they are letters.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_MARK = re.compile(f"{_OPEN}([0-9]+){_CLOSE}")


class Marked:
    """SQL with its look-ups replaced by marks."""

    def __init__(self, text: str) -> None:
        if re.search(f"[{_OPEN}{_CLOSE}\0\ud800-\udfff]", text):
            raise Invalid("This SQL holds a character that is not text. Remove it.")
        self._names: list[str] = []
        self.used: dict[str, None] = {}
        self.sql = "".join(
            self._mark(piece) if isinstance(piece, lookups.Lookup) else piece for piece in lookups.split(text)
        )

    def _mark(self, name: str) -> str:
        self._names.append(str(name))
        return f"{_OPEN}{len(self._names) - 1}{_CLOSE}"

    def holds_lookup(self, text: str) -> bool:
        return _OPEN in text

    def lookup(self, name: str) -> Node:
        if name.partition(".")[0] == "secrets":
            raise Invalid("A secret cannot be used in SQL, where it could end up in the rows.")
        self.used[name] = None
        return ["lookup", name]

    def word(self, word: str, *, quoted: bool) -> Node | None:
        """The look-up that a word of the SQL stands for, if any."""
        if not self.holds_lookup(word):
            return None
        mark = _MARK.fullmatch(word)
        if quoted or not mark:
            raise Invalid(
                f"{self.restore(word)}: in SQL a look-up is a value, and cannot be a name or part of one."
                " To make text from it, use 'single quotes'."
            )
        return self.lookup(self._names[int(mark[1])])

    def string(self, text: str) -> Node:
        """A quoted string, with the look-ups inside it."""
        if not self.holds_lookup(text):
            return ["text", text]
        pieces = enumerate(_MARK.split(text))
        nodes = [self.lookup(self._names[int(each)]) if odd % 2 else ["text", each] for odd, each in pieces if each]
        return ["call", "concat", *nodes]

    def restore(self, text: str) -> str:
        """A piece of the SQL as the user wrote it, for a message."""
        whole = _MARK.sub(lambda mark: f"${{{self._names[int(mark[1])]}}}", text)
        return re.sub(f"[{_OPEN}{_CLOSE}]", "", whole)
