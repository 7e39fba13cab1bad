from pydantic import Field

from towpath.definitions.fields import Model


class Reached(Model):
    found: str = Field(description="What is there, in a sentence.")
