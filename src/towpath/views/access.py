from datetime import datetime
from enum import StrEnum

from pydantic import Field

from towpath.definitions.fields import Model


class Role(StrEnum):
    """Each may do all that those before it may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    DESIGNER = "designer"
    ADMIN = "admin"


class SecretValue(Model):
    value: str = Field(min_length=1, max_length=2**16)


class SecretInfo(Model):
    name: str
    author: str | None = Field(description="Null if it comes from the environment.")
    updated_at: datetime | None
