from pydantic import Field

from towpath.definitions.fields import Model
from towpath.views.definitions import Dependant


class ReferenceUse(Model):
    name: str
    value: str | None = Field(description="What a run would get now. Null if it is missing.")
    source: str | None = Field(description="The variable or the file that gives it.")
    problem: str | None
    used_by: list[Dependant]
