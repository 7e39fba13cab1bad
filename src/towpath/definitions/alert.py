"""`kind: alert`: whom to tell when something goes wrong."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from towpath.definitions.fields import Definition, Model, Name, OneOrMore, Text


def secret_name(text: str) -> str | None:
    match = re.fullmatch(r"\$\{secrets\.([\w-]+)\}", text)
    return match[1] if match else None


def _secret(text: str) -> str:
    if not secret_name(text):
        raise ValueError("A secret does not belong in a definition. Write ${secrets.NAME} here")
    return text


def _address(text: str) -> str:
    if not (secret_name(text) or (text.startswith(("http://", "https://")) and "${" not in text)):
        raise ValueError("This must start with https:// or http://, or be ${secrets.NAME}")
    return text


SecretLookUp = Annotated[Text, AfterValidator(_secret)]
Mailbox = Annotated[Text, Field(pattern=r"^[^\s@,;<>]+@[^\s@,;<>]+$")]


class Email(Model):
    to: OneOrMore[Mailbox] = Field(min_length=1)
    sender: Mailbox = Field(alias="from")
    host: Text = Field(description="The SMTP server.")
    port: int | None = Field(None, ge=1, le=65535, description="Default: 465 with `tls`, and else 587.")
    security: Literal["starttls", "tls", "none"] = "starttls"
    user: Text | None = None
    password: SecretLookUp | None = None

    @model_validator(mode="after")
    def _protects_its_password(self) -> Self:
        if (self.user is None) != (self.password is None):
            raise ValueError("`user` and `password` go together")
        if self.password and self.security == "none":
            raise ValueError("A password needs `security: starttls` or `tls`")
        return self


class Alert(Definition):
    kind: Literal["alert"]
    on: OneOrMore[Literal["failed", "late", "silent", "unhealthy", "approval", "duplicate", "gap", "set_aside"]] = (
        Field(
            ["failed", "late", "silent", "unhealthy", "duplicate", "gap", "set_aside"],
            description="A run failed or missed its `deadline`, `expect_every` passed, a deployment or a queue of"
            " files is in trouble, a run awaits approval, or `collect` met a duplicate, a gap or a bad file.",
        )
    )
    workflows: OneOrMore[Name] = Field([], description="Default: all.")
    message: Annotated[Text, Field(max_length=10_000)] | None = Field(
        None, description="Your own text, with look-ups such as ${alert.text}, ${run.id} or ${batch.name}."
    )
    webhook: Annotated[Text, AfterValidator(_address)] | None = Field(None, description="Gets a JSON POST.")
    email: Email | None = None

    @model_validator(mode="after")
    def _goes_somewhere(self) -> Self:
        if not (self.webhook or self.email):
            raise ValueError("An alert needs a `webhook`, an `email` or both")
        return self
