"""`kind: participant`, `kind: offering` and `kind: contract`."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from towpath.definitions.alert import secret_name
from towpath.definitions.fields import Definition, Duration, Model, Name, Text, is_loopback

MAX_HOPS = 20


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not url.isprintable():
        raise ValueError("An address is like https://towpath.example.org")
    return url.rstrip("/")


def _is_exposed(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "http" and not is_loopback(parts.hostname or "")


def _has_extras(url: str) -> bool:
    return "@" in urlsplit(url).netloc or any(mark in url for mark in "?# ")


def _address(url: str) -> str:
    if urlsplit(url := _web_address(url)).path or _has_extras(url):
        raise ValueError("An address is a scheme, a host and perhaps a port, with nothing else")
    if _is_exposed(url):
        raise ValueError("Beyond this machine, rows must not travel in the clear. Use https")
    return url


def _key(text: str) -> str:
    if not re.fullmatch(r"ed25519:[0-9a-f]{64}", text):
        raise ValueError("This is not a key as `towpath identity` prints it")
    return text


def _offering_reference(text: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,199}/\w[\w-]{0,199}", text):
        raise ValueError("Name a participant and its offering, as in hospital/customers")
    return text


def _moment(text: str) -> str:
    try:
        datetime.fromisoformat(text).astimezone(UTC) + timedelta(days=2)
    except (ValueError, OverflowError):
        raise ValueError("Write a day as 2027-01-31, or a time as 2027-01-31T09:00+01:00") from None
    return text


Address = Annotated[Text, AfterValidator(_address)]
WebAddress = Annotated[Text, AfterValidator(_web_address)]
OfferingReference = Annotated[Text, AfterValidator(_offering_reference)]
Moment = Annotated[Text, AfterValidator(_moment)]


class Participant(Definition):
    kind: Literal["participant"]
    url: Address = Field(description="Where its node is reached.")
    key: Annotated[Text, AfterValidator(_key)] = Field(description="The public key that its signatures are checked by.")
    certificate: Text | None = Field(None, description="A PEM certificate to trust for it, in place of public ones.")


class PrometheusX(Model):
    key: Text = Field(description="The API key that the connector sends, as ${secrets.NAME}.")
    header: Text = Field("x-api-key", pattern=r"^[A-Za-z0-9_-]{1,100}$", description="The header that holds the key.")
    contracts: list[WebAddress] = Field(description="The URLs of the contracts served. Any other is refused.")
    connector: WebAddress | None = Field(None, description="Where chains are resumed. Without it, they can only end.")
    allow_http: bool = Field(False, description="Whether `connector` may be plain http beyond this machine.")
    max_bytes: int = Field(
        2_000_000, ge=100_000, le=100_000_000, description="The smallest body limit among the chain's connectors."
    )
    deadline: Duration = Field("1h", description="How long after the connector's call a result may still leave.")

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if not secret_name(self.key):
            raise ValueError("A secret does not belong in a definition. Write ${secrets.NAME} as the `key`")
        if self.connector and _has_extras(self.connector):
            raise ValueError("`connector` is a scheme, a host and perhaps a port and a path, with nothing else")
        if self.connector and _is_exposed(self.connector) and not self.allow_http:
            raise ValueError("Rows would travel to `connector` in the clear. Use https, or say `allow_http: true`")
        return self


class Offering(Definition):
    kind: Literal["offering"]
    resource: Name | None = Field(None, description="The source. Each consumption takes a snapshot of it.")
    workflow: Name | None = Field(None, description="What prepares the rows. Its version is pinned.")
    params: dict[str, Any] = Field({}, description="Parameters for the workflow that no contract can change.")
    columns: Annotated[list[Text], Field(min_length=1)] | Literal["all"] | None = Field(
        None, description="All that may leave. `all` has to be said."
    )
    linkable: bool = Field(False, description="Whether every contract gets the same pseudonyms.")
    latest: bool = Field(False, description="Serve the workflow's latest result, instead of running it on request.")
    max_age: Duration | None = Field(None, description="With `latest`: an older result is not released.")
    pseudonyms: list[Text] | None = Field(
        None, description="With `latest`: the columns that are pseudonymised afresh for each contract."
    )
    infrastructure: bool = Field(False, description="It processes others' rows, as a hop in their chains.")
    input: dict[Text, Text] = Field({}, description="The columns that it needs, and their types.")
    output: dict[Text, Text] = Field({}, description="The columns that it promises, and their types.")
    prometheus_x: PrometheusX | None = Field(None, description="Opens it to a Prometheus-X connector.")

    @model_validator(mode="after")
    def _is_one_sort(self) -> Self:
        if self.infrastructure and (self.resource or self.latest or not self.workflow):
            raise ValueError("An infrastructure offering has a `workflow`, and neither `resource` nor `latest`")
        if not self.infrastructure and self.columns is None:
            raise ValueError("Say which `columns` may leave, or `columns: all`")
        if not self.infrastructure and (self.input or not (self.resource or self.workflow)):
            raise ValueError("An offering of data has a `resource` or a `workflow`, and no `input`")
        if self.latest and (self.resource or self.params or not self.workflow):
            raise ValueError("With `latest`, name only the `workflow`: its triggers say what it runs on")
        if not self.latest and (self.max_age or self.pseudonyms is not None):
            raise ValueError("`max_age` and `pseudonyms` go with `latest: true`")
        if self.prometheus_x and self.prometheus_x.connector and not self.infrastructure:
            raise ValueError("An offering of data only answers the connector, so leave out `connector`")
        return self


class Hop(Model):
    offering: OfferingReference = Field(description="An infrastructure offering, as PARTICIPANT/NAME.")
    config: dict[str, Any] = Field({}, description="Its configuration.")


class Contract(Definition):
    kind: Literal["contract"]
    provider: OfferingReference = Field(description="The offering of data, as PARTICIPANT/NAME.")
    consumer: Name = Field(description="The participant that gets the result.")
    chain: list[Hop] = Field([], max_length=MAX_HOPS, description="What the rows pass through on their way, in order.")
    purpose: Text = Field("", max_length=5000, description="What the consumer may use them for.")
    valid_from: Moment | None = Field(None, description="A day or a time. Without an offset, UTC.")
    valid_until: Moment | None = Field(None, description="Its last day, or a time.")
    max_uses: int | None = Field(None, ge=1, le=10**9, description="How often rows may leave the provider.")
    warn_after: Duration = Field("1m", description="When a hop counts as late.")
    deadline: Duration = Field("3d", description="How long each hop may take before the transfer fails.")

    @property
    def route(self) -> list[str]:
        """The offerings that the rows pass through. A hop's position is its index here."""
        return [self.provider, *(hop.offering for hop in self.chain)]

    @property
    def parties(self) -> list[str]:
        return list(dict.fromkeys([*map(owner_of, self.route), self.consumer]))

    @property
    def period(self) -> tuple[float, float]:
        whole_day = self.valid_until and len(self.valid_until) <= len("2027-01-31")
        return (
            _timestamp(self.valid_from) if self.valid_from else 0.0,
            _timestamp(self.valid_until) + 86400 * bool(whole_day) if self.valid_until else float("inf"),
        )

    def canonical(self) -> dict[str, Any]:
        """The same for every party, however each has spelled it."""
        return self.model_dump(mode="json", exclude_defaults=True)

    @model_validator(mode="after")
    def _has_a_period(self) -> Self:
        if self.period[0] >= self.period[1]:
            raise ValueError("`valid_until` must come after `valid_from`")
        return self


def owner_of(offering: str) -> str:
    return offering.partition("/")[0]


def _timestamp(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


SHARING_KINDS = ("participant", "offering", "contract")
