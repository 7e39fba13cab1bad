"""SQL so plain that a pattern tells all about it. sqlglot takes longer to import than thousands of these to match."""

import re

BARE_SELECT = re.compile(r"\s*select\s[\w\s,.*+=<>]*", re.IGNORECASE | re.ASCII)
"""Without quotes, comments, brackets or look-ups, there is nothing that tokens could tell."""

_WORD = r"(?!(?:from|select|as|where|into|table|only|lateral)\b)[a-z_]\w*"
_VALUE = rf"(?:{_WORD}(?:\.{_WORD})?|\d+(?:\.\d+)?)"
_COLUMN = rf"(?:\*|{_VALUE}(?:\s*[-+*]\s*{_VALUE})*(?:\s+as\s+{_WORD})?)"
_PROJECTION = re.compile(
    rf"\s*select\s+{_COLUMN}(?:\s*,\s*{_COLUMN})*(?:\s+from\s+(?:(?P<schema>{_WORD})\.)?(?P<table>{_WORD}))?\s*",
    re.IGNORECASE | re.ASCII,
)


def tables_of_projection(text: str) -> list[tuple[str, str]] | None:
    """Of a SELECT that only picks, renames and adds up the columns of one table. None for any other SQL."""
    if not (found := _PROJECTION.fullmatch(text)):
        return None
    return [(found["schema"] or "", found["table"])] if found["table"] else []
