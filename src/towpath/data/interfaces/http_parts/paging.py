"""From one page of a JSON API to the next."""

import re
from collections.abc import Iterator

import httpx2

from towpath.data.interfaces.base.remote import digest
from towpath.data.interfaces.http_parts.checksum import Checksum
from towpath.data.interfaces.http_parts.page import Page
from towpath.data.interfaces.http_parts.session import Session
from towpath.data.interfaces.http_parts.settings import with_query
from towpath.errors import StepError
from towpath.sdk import Step

_LINK = re.compile(r'<([^>]*)>((?:"[^"]*"|[^,"])*)')
_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*(?:"([^"]*)"|([^;\s]*))')


class Pager:
    def __init__(self, session: Session, step: Step | None = None) -> None:
        self._session, self._settings, self._step = session, session.settings, step
        self._counts = self._settings.paging in ("page", "offset")
        first = self._settings.first_page
        self._position = int(self._settings.paging == "page") if first is None else first
        self._seen: set[str] = set()

    def __iter__(self) -> Iterator[Page]:
        own = self._settings
        url = self._asking_for(str(self._position)) if self._counts else own.filled_url
        for number in range(1, own.max_pages + 1):
            self._note(digest(url), number)
            page = Page(own, number)
            response = self._session.get(url, page.receive)
            if self._counts and page.records:
                # A server that ignores the parameter sends page 1 for ever.
                self._note(digest((page.records[:256], str(Checksum([page.records])))), number)
            yield page
            if not (url := self._after(page, response, number)):
                return
        what = f"{own.shown_url} has more than {own.max_pages:,} pages."
        raise StepError(f"{what} Ask for larger ones in `query`, or raise `max_pages`.")

    def _note(self, mark: str, number: int) -> None:
        if mark in self._seen:
            what = f"Page {number:,} of {self._settings.shown_url} repeats an earlier one, so paging would never end."
            raise StepError(f"{what} Check `paging`, `next_field` and `page_parameter`.")
        self._seen.add(mark)

    def _after(self, page: Page, response: httpx2.Response, number: int) -> str:
        """Empty after the last page."""
        own = self._settings
        if self._counts:
            if not page.records or (own.next_field and page.field(own.next_field) == ""):
                return ""
            self._position += page.count if own.paging == "offset" else 1
            return self._asking_for(str(self._position))
        lead = _next_link(response.headers) if own.paging == "link" else page.field(own.next_field or "")
        if self._step and lead is None and number == 1 and page.records and own.paging != "link":
            doubt = f"Page 1 has no `{own.next_field}`, so it is taken for the last. If it is not, check `next_field`."
            self._step.log(doubt, level="warning")
        if not lead:
            return ""
        if own.paging == "cursor":
            # Some APIs mark their end by an empty page that gives back the cursor it was asked with.
            url = self._asking_for(lead)
            return url if page.records or digest(url) not in self._seen else ""
        return self._session.next_url(response, lead, "a next page")

    def _asking_for(self, position: str) -> str:
        own = self._settings
        return with_query(own.filled_url, {own.page_parameter or str(own.paging): position})


def _next_link(headers: httpx2.Headers) -> str | None:
    """httpx2's `links` cuts a URL at a semicolon, and misses `rel="next last"`."""
    for url, parameters in _LINK.findall(headers.get("link", "")):
        for name, quoted, bare in _PARAMETER.findall(parameters.lower()):
            if name == "rel" and "next" in (quoted or bare).split():
                return str(url)
    return None
