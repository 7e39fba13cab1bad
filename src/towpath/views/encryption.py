from datetime import datetime

from pydantic import ConfigDict, Field

from towpath.definitions.fields import Model

SHORTEST_PASSWORD = 12


class Password(Model):
    model_config = ConfigDict(hide_input_in_errors=True)

    password: str = Field(max_length=1000, repr=False)


class NewPassword(Password):
    password: str = Field(min_length=SHORTEST_PASSWORD, max_length=1000, repr=False)


class Ticket(Model):
    ticket: str = Field(description="For the header Towpath-Unlock. Separate several with commas.", repr=False)
    expires_at: datetime


class Encrypted(Model):
    kind: str
    name: str
    has_password: bool = Field(description="If not, it was generated from something that has.")
    locked: list[str] = Field(description="Each `kind/name` whose password this caller has yet to give.")
