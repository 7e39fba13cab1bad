from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from towpath.definitions.fields import Duration, Model, Name


class Role(StrEnum):
    """Each may do all that those before it may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    DESIGNER = "designer"
    ADMIN = "admin"


AccountName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.@+-]{0,199}$")]
Password = Annotated[str, Field(min_length=12, max_length=1024)]


class Login(Model):
    name: str = Field(max_length=200)
    password: str = Field(max_length=1024)


class Redemption(Model):
    code: str = Field(max_length=200, description="What follows # in a one-time link.")
    password: Password = Field(description="The user's new password.")


class Identity(Model):
    name: str
    role: Role


class Session(Identity):
    token: str = Field(description="Also set as a cookie.")
    expires_at: datetime


class LoginProvider(Model):
    name: str
    label: str
    url: str = Field(description="Where a browser begins. `?next=` names the page to end on.")


class SignOnTest(Model):
    redirect_uri: str = Field(description="The provider must know it. Only a login shows whether it does.")


class NewUser(Model):
    name: AccountName
    role: Role
    password: Password | None = Field(None, description="Left out: the user chooses one through a link.")


class RoleChange(Model):
    role: Role


class PasswordChange(Model):
    current: str = Field(max_length=1024)
    password: Password


class User(Identity):
    has_password: bool
    provider: str | None = Field(None, description="The `sign_on` through which they log in. Null: a local user.")
    created_at: datetime
    link: str | None = Field(None, description="A one-time link to choose a password with. It is shown only now.")


class NewToken(Model):
    name: AccountName
    role: Role
    expires: Duration | None = Field("90d", description="Null: never.")
    hook: Name | None = Field(None, description="Limits it to this webhook. It may then be sent as ?token=.")


class Token(Identity):
    hook: str | None
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None
    token: str | None = Field(None, description="It is shown only when it is made.")


class AuditEntry(Model):
    id: int
    at: datetime
    actor: str
    action: str
    subject: str
    detail: str


class SecretValue(Model):
    value: str = Field(min_length=1, max_length=2**16)


class SecretInfo(Model):
    name: str
    author: str | None = Field(description="Null if it comes from the environment.")
    updated_at: datetime | None
