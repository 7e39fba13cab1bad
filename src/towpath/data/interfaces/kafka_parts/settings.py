"""Where a topic is, and what its messages hold."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from towpath.data.interfaces.base.remote import CaFile, RemoteSettings
from towpath.sdk import Field, FilePath, Secret


class KafkaSettings(RemoteSettings):
    brokers: Annotated[
        str, Field(pattern=r"^[^\s/@]+(, *[^\s/@]+)*$", description="Some brokers as `host:port`, with commas between.")
    ]
    topic: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$", description="The topic's name.")]
    messages: Annotated[
        Literal["json", "text"], Field(description="What a message holds: a JSON object, or the text of one column.")
    ] = "json"
    text_column: Annotated[str, Field(min_length=1, description="For `messages: text`: that column.")] = "value"
    key_column: Annotated[str | None, Field(description="The column that holds each message's key, as text.")] = None
    metadata: Annotated[
        bool, Field(description="For reading: add `kafka_partition`, `kafka_offset` and `kafka_timestamp`.")
    ] = False
    tls: Annotated[bool, Field(description="Encrypt, and verify each broker's certificate and name.")] = True
    ca_file: CaFile = None
    certificate_file: Annotated[FilePath | None, Field(description="A PEM certificate to log in with.")] = None
    private_key: Annotated[Secret | None, Field(description="The key of `certificate_file`, as PEM.")] = None
    user: Annotated[str | None, Field(description="Who logs in, through SASL.")] = None
    password: Annotated[Secret | None, Field(description="The user's password.")] = None
    mechanism: Annotated[
        Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"], Field(description="The SASL mechanism.")
    ] = "SCRAM-SHA-512"
    group: Annotated[
        str, Field(min_length=1, description="The consumer group that is named. A read neither joins it nor commits.")
    ] = "towpath"
    max_message_bytes: Annotated[
        int, Field(ge=1000, le=100_000_000, description="For writing: the largest message that the topic takes.")
    ] = 1_000_000

    @model_validator(mode="after")
    def _has_whole_logins(self) -> Self:
        if bool(self.user) != bool(self.password):
            raise ValueError("Give both `user` and `password`, or neither")
        if bool(self.certificate_file) != bool(self.private_key):
            raise ValueError("Give both `certificate_file` and `private_key`, or neither")
        if not self.tls and (self.certificate_file or self.ca_file):
            raise ValueError("`ca_file` and `certificate_file` need `tls`")
        return self
