"""The settings of `listen` and `subscribe`."""

from ipaddress import ip_network
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from towpath.data.interfaces.base.contract import Types
from towpath.definitions.fields import Duration
from towpath.sdk import Field, FilePath, Resource, Secret, Settings


def _networks(text: str) -> str:
    try:
        for network in text.split(","):
            ip_network(network.strip())
    except ValueError:
        raise ValueError("takes addresses or networks, as in 10.0.0.5 or 10.0.0.0/24") from None
    return text


class SourceSettings(Settings):
    types: Types = None
    example: Annotated[
        dict[str, Any] | None,
        Field(description="One request, for previews and dry runs. A new version must handle it before it takes over."),
    ] = None


class ListenSettings(SourceSettings):
    port: Annotated[int, Field(ge=1024, le=65535, description="The TCP port.")]
    token: Annotated[Secret, Field(description="What each caller gives as its bearer token.")]
    protocol: Annotated[
        Literal["http", "tcp"], Field(description="`http` takes POST /, and `tcp` one JSON object on each line.")
    ] = "http"
    answer_within: Annotated[Duration, Field(description="A request that takes longer gets a 503.")] = "30s"
    send_within: Annotated[
        Duration, Field(description="How long a caller may take to send a request, or to read an answer.")
    ] = "10s"
    max_bytes: Annotated[int, Field(ge=100, le=16_000_000, description="The largest request.")] = 1_000_000
    max_pending: Annotated[
        int, Field(ge=1, le=100_000, description="With this many requests unanswered, further ones get a 503 at once.")
    ] = 1000
    host: Annotated[
        str, Field(description="For admins: the address to listen on. Beyond this machine, give TLS or `proxy`.")
    ] = "127.0.0.1"
    tls_cert: Annotated[FilePath | None, Field(description="For admins: a PEM certificate with its chain.")] = None
    tls_key: Annotated[FilePath | None, Field(description="For admins: the certificate's key, as PEM.")] = None
    proxy: Annotated[
        Annotated[str, AfterValidator(_networks)] | None,
        Field(description="For admins: the addresses or networks of the proxy that does TLS. No others may connect."),
    ] = None


class SubscribeSettings(SourceSettings):
    resource: Annotated[Resource, Field(description="A `kafka` resource.")]
    start: Annotated[
        Literal["oldest", "newest"], Field(description="Where to begin in a partition that has no committed offset.")
    ] = "oldest"
