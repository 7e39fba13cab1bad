"""A file or a JSON API behind a URL."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from towpath.data.formats import ReadSettings
from towpath.data.interfaces.base.remote import Remote, State, digest
from towpath.data.interfaces.http_parts.settings import HttpSettings
from towpath.sdk import Rows, Step
from towpath.sdk.step import Intent

if TYPE_CHECKING:
    from towpath.data.interfaces.http_parts.session import Session


class Http(Remote[HttpSettings]):
    """A file or a JSON API behind a URL."""

    model = HttpSettings
    step_settings = ("types", *ReadSettings.model_fields)
    example = {
        "url": "https://api.example.org/v1/orders",
        "token": "${secrets.api_token}",
        "records": "data",
        "paging": "cursor",
        "next_field": "meta.next_cursor",
    }
    guarantee = (
        "At least once. Requests wait in the spool and are sent in order when the run publishes. Each has an"
        " `Idempotency-Key` that stays the same in a retry of the same rows, so a server that honours it gets them"
        " once. If one fails, the batches before it stay delivered."
    )
    limitations = [
        "Pages are no snapshot: if the data changes between two, a record may be missed or read twice.",
        "Redirects and next pages are followed only on the scheme, host and port of `url`.",
        "JSON is read to its last page before the first row goes on, since any record may bring a new column. A"
        " preview takes only the first pages, and has their columns.",
        "With `records` or `paging`, one answer may have 256 MB.",
        "An answer without records has only the columns that `types` names.",
        "With `paging`, or without ETag and Last-Modified, each look of a `change` trigger fetches everything.",
        "Reading uses `GET`. A write goes by the answer's status alone, and its body is never shown.",
        "The login comes only from the resource: never from `.netrc`. There are no proxies or client certificates.",
        "It is tested against a stand-in for APIs and OAuth2 servers, not against any provider's own.",
    ]

    @property
    def address(self) -> str:
        shown, filled = self.settings.shown_url, self.settings.url_without_secrets
        return shown + f"#{digest(filled)[:8]}" * (filled != shown)

    @property
    def replaces(self) -> bool:
        return self.settings.method == "PUT"

    @contextmanager
    def _session(self, **changes: object) -> Iterator["Session"]:
        from towpath.data.interfaces.http_parts.session import Session

        with closing(Session(self.settings.model_copy(update=changes))) as session, session.explaining():
            yield session

    def ping(self) -> str:
        from towpath.data.interfaces.http_parts.failures import BadStatus
        from towpath.data.interfaces.http_parts.paging import Pager

        own = self.settings
        with self._session(retries=0) as session:
            try:
                if own.is_api:
                    return f"Records in the first answer of {own.shown_url}: {next(iter(Pager(session))).count:,}."
                with closing(session.get(own.filled_url)) as response:
                    return f"{own.shown_url} answered {response.status_code}."
            except BadStatus as error:
                if error.status not in (404, 405):
                    raise
                return f"There is nothing to read at {own.shown_url}: it answered {error.status}. It may take writes."

    def look(self) -> State:
        from towpath.data.interfaces.http_parts.failures import BadStatus
        from towpath.data.interfaces.http_parts.reading import fetch

        try:
            with self._session() as session, fetch(session) as content:
                return State(content.version(), {self.address: 0})
        except BadStatus as error:
            if error.status != 404:
                raise
            return State()

    def read(self, step: Step) -> Rows:
        from towpath.data.interfaces.http_parts.reading import read

        with self._session() as session:
            yield from read(session, self.address, step)

    def stage(self, rows: Rows, intent: Intent, step: Step) -> None:
        from towpath.data.interfaces.http_parts.writing import stage

        stage(rows, self.settings, intent, step)

    def publish(self, intent: Intent) -> None:
        from towpath.data.interfaces.http_parts.writing import send

        with self._session() as session:
            send(session, intent)


INTERFACE = Http
