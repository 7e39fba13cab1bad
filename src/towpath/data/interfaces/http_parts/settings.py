"""What an `http` resource can say, and the URL that follows from it."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import quote, urlencode

from pydantic import model_validator

from towpath.data.formats import ReadSettings, WriteSettings
from towpath.data.interfaces.base.remote import LOOKUPS, CaFile, RemoteSettings
from towpath.definitions.fields import Duration
from towpath.sdk import Field, Secret

_Url = Annotated[str, Field(pattern=r"^https?://[\w.:\[\]-]+([/?][^\s#]*)?$")]
_LookedUp = Annotated[str, Field(json_schema_extra=LOOKUPS)]
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class HttpSettings(ReadSettings, WriteSettings, RemoteSettings):
    url: Annotated[
        _Url, Field(description="It may hold `{NAME}` after the host. With `http://`, nothing is encrypted.")
    ]
    url_values: Annotated[
        dict[str, _LookedUp], Field(description="The text for each `{NAME}` in `url`. It may hold look-ups.")
    ] = {}
    query: Annotated[dict[str, _LookedUp], Field(description="Query parameters. They may hold look-ups.")] = {}
    headers: Annotated[dict[str, str], Field(description="Headers that are no secret, such as `Accept`.")] = {}
    ca_file: CaFile = None

    token: Annotated[Secret | None, Field(description="A bearer token.")] = None
    user: Annotated[str | None, Field(description="For basic authentication.")] = None
    password: Annotated[Secret | None, Field(description="It goes with `user`.")] = None
    secret_headers: Annotated[dict[str, Secret], Field(description="Such as an API key in `X-API-Key`.")] = {}
    secret_query: Annotated[dict[str, Secret], Field(description="Query parameters that are secrets.")] = {}
    secret_url_values: Annotated[
        dict[str, Secret], Field(description="The text for each `{NAME}` in `url` that is a secret, as in a webhook.")
    ] = {}
    token_url: Annotated[_Url | None, Field(description="For OAuth2 client credentials: the token endpoint.")] = None
    client_id: Annotated[str | None, Field(description="It goes with `token_url`.")] = None
    client_secret: Annotated[Secret | None, Field(description="It goes with `token_url`.")] = None
    client_login: Annotated[
        Literal["basic", "form"], Field(description="How the client's id and secret reach `token_url`.")
    ] = "basic"
    token_form: Annotated[
        dict[str, str], Field(description="Further fields for `token_url`, such as `scope` or `audience`.")
    ] = {}

    records: Annotated[
        str | None, Field(description="Where in the JSON the records are, such as `data.items`. Default: at the top.")
    ] = None
    paging: Annotated[
        Literal["link", "next_url", "cursor", "page", "offset"] | None,
        Field(description="How a JSON API leads to its next page. `link` is the Link header."),
    ] = None
    next_field: Annotated[
        str | None,
        Field(description="Where the next URL or cursor is. For `page` and `offset`: whether more follow."),
    ] = None
    page_parameter: Annotated[
        str | None, Field(description="The query parameter for the next page. Default: `cursor`, `page` or `offset`.")
    ] = None
    first_page: Annotated[
        int | None, Field(ge=0, description="Where `page` or `offset` starts. Default: page 1, offset 0.")
    ] = None
    max_pages: Annotated[int, Field(ge=1, description="A read that needs more requests fails.")] = 10_000
    allow_unframed: Annotated[
        bool, Field(description="Read CSV, JSON Lines or an empty body without a length or chunks. A cut is unseen.")
    ] = False

    method: Annotated[
        Literal["POST", "PATCH", "PUT"], Field(description="For writing. `PUT` sends all rows as one file.")
    ] = "POST"
    batch_rows: Annotated[int, Field(ge=0, description="Rows in one `POST` or `PATCH`; 0 for all.")] = 1000
    retries: Annotated[
        int, Field(ge=0, le=20, description="Further tries after 408, 429, 502 to 504 or a lost connection.")
    ] = 4
    max_wait: Annotated[Duration, Field(description="The longest wait before a further try.")] = "5m"

    @model_validator(mode="after")
    def _fills_the_url(self) -> Self:
        if sorted(set(_PLACEHOLDER.findall(self.url))) != sorted([*self.url_values, *self.secret_url_values]):
            raise ValueError("`url_values` must name each {NAME} in `url` once, or else `secret_url_values`")
        for name, text in (self.url_values | self.secret_url_values).items():
            if not text.strip(".") or ".." in re.split(r"[/\\]", text):
                setting = f"{'secret_' * (name in self.secret_url_values)}url_values.{name}"
                raise ValueError(f"`{setting}` is empty or climbs with dots, which would lead to another path")
        return self

    @model_validator(mode="after")
    def _logs_in_one_way(self) -> Self:
        if sum(each is not None for each in (self.token, self.user, self.token_url)) > 1:
            raise ValueError("Give only one of `token`, `user` and `token_url`")
        if self.password is not None and self.user is None:
            raise ValueError("`password` needs `user`")
        if len({each is None for each in (self.token_url, self.client_id, self.client_secret)}) > 1:
            raise ValueError("`token_url`, `client_id` and `client_secret` go together")
        if "authorization" in map(str.lower, self.headers):
            raise ValueError("`Authorization` is a secret. Use `token`, `user` or `secret_headers`")
        for name, text in (self.headers | self.secret_headers | {"Authorization": self.token or ""}).items():
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.A) or not re.fullmatch(r"[ -~]*", text.strip()):
                raise ValueError(f"The header `{name}` must be one line of ASCII, with no space in its name")
        return self

    @model_validator(mode="after")
    def _pages_through_json(self) -> Self:
        if self.paging in ("next_url", "cursor") and not self.next_field:
            raise ValueError(f"`paging: {self.paging}` needs `next_field`, such as meta.next")
        if not self.paging and (self.next_field or self.page_parameter or self.first_page is not None):
            raise ValueError("`next_field`, `page_parameter` and `first_page` need `paging`")
        if self.is_api and (self.format not in (None, "json") or self.encoding or self.compression):
            raise ValueError("`records` and `paging` are for JSON, with no other `format`, `encoding` or `compression`")
        return self

    @property
    def is_api(self) -> bool:
        return bool(self.records or self.paging)

    @property
    def sends_one_file(self) -> bool:
        return self.method == "PUT" or not self.batch_rows

    @property
    def shown_url(self) -> str:
        """For messages: a query may hold a secret, and a look-up a cell."""
        return self.url.partition("?")[0]

    @property
    def url_without_secrets(self) -> str:
        return self._filled({})

    @property
    def filled_url(self) -> str:
        """A secret may span several parts of the path, since no run's caller chooses it."""
        return self._filled({name: quote(text.strip(), safe="/:") for name, text in self.secret_url_values.items()})

    def _filled(self, secrets: dict[str, str]) -> str:
        values = {name: quote(text, safe="") for name, text in self.url_values.items()} | secrets
        return with_query(_PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), self.url), self.query)


def with_query(url: str, parameters: dict[str, str]) -> str:
    """They take the place of any of the same name. The others keep their spelling, which a signature may cover."""
    if not parameters:
        return url
    place, _, query = url.partition("?")
    replaced = {spelling for name in parameters for spelling in (name, quote(name, safe=""))}
    kept = [pair for pair in query.split("&") if pair and pair.partition("=")[0] not in replaced]
    return f"{place}?{'&'.join([*kept, urlencode(parameters, quote_via=quote)])}"
