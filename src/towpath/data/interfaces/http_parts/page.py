"""One answer of a JSON API. Values stay the text that the server sent."""

import codecs
from contextlib import closing
from functools import cached_property
from typing import Any

import httpx2
import msgspec

from towpath.data.interfaces.http_parts.failures import check_framed
from towpath.data.interfaces.http_parts.settings import HttpSettings
from towpath.errors import StepError

MOST_PAGE_BYTES = 256 << 20


class Page:
    def __init__(self, settings: HttpSettings, number: int) -> None:
        self._settings, self._place = settings, f"Page {number:,} of {settings.shown_url}"
        self._body = b""

    def receive(self, response: httpx2.Response) -> None:
        pieces, size = [], 0
        with closing(response):
            for piece in response.iter_bytes():
                if (size := size + len(piece)) > MOST_PAGE_BYTES:
                    what = f"{self._place} is larger than {MOST_PAGE_BYTES >> 20} MB, which is the limit."
                    raise StepError(f"{what} Ask for smaller pages in `query`.")
                pieces.append(piece)
        self._body = b"".join(pieces).removeprefix(codecs.BOM_UTF8).strip()
        if not self._body:
            check_framed(response, self._settings)

    @cached_property
    def _top(self) -> Any:
        return self._parts(self._body or b"{}")

    def _parts(self, text: bytes | msgspec.Raw) -> Any:
        """One level of an object or an array; None for any other value."""
        try:
            if (opening := bytes(memoryview(text)[:1])) in (b"{", b"["):
                return msgspec.json.decode(text, type=dict[str, msgspec.Raw] if opening == b"{" else list[msgspec.Raw])
            msgspec.json.decode(text, type=msgspec.Raw)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise StepError(f"{self._place} is not valid JSON, or is cut short. Check `url` and `headers`.") from None
        return None

    def _at(self, path: str) -> msgspec.Raw | None:
        parts, names = self._top, path.split(".")
        while names:
            # A key may have dots of its own, as @odata.nextLink does.
            ends = range(len(names), 0, -1) if isinstance(parts, dict) else ()
            if end := next((end for end in ends if ".".join(names[:end]) in parts), 0):
                found: msgspec.Raw = parts[".".join(names[:end])]
            elif isinstance(parts, list) and names[0] in ("0", "-1") and parts:
                found, end = parts[int(names[0])], 1
            else:
                return None
            if names := names[end:]:
                parts = self._parts(found)
        return found

    @cached_property
    def records(self) -> bytes:
        """With commas between them, and no brackets around. A single object is one record."""
        if self._top == {}:
            return b""
        path = self._settings.records
        if (found := self._at(path) if path else self._body) is None:
            raise StepError(f"{self._place} has no `{path}`. Check `records`.")
        text = bytes(found)
        if text.startswith(b"["):
            return text[1:-1].strip()
        if text == b"null" or (text.startswith(b"{") and not self._settings.paging):
            return text.removeprefix(b"null")
        raise StepError(f"{self._place} has no array {f'at `{path}`' if path else 'at its top'}. Check `records`.")

    @cached_property
    def count(self) -> int:
        return len(self._parts(b"".join((b"[", self.records, b"]"))))

    def field(self, path: str) -> str | None:
        """None if it is missing, and empty for null and false."""
        if (found := self._at(path)) is None:
            return None
        text = bytes(found).decode(errors="replace")
        if text.startswith(("{", "[")):
            raise StepError(f"{self._place} has an object or an array at `{path}`. Check `next_field`.")
        return (
            msgspec.json.decode(text, type=str) if text.startswith('"') else "" if text in ("null", "false") else text
        )
