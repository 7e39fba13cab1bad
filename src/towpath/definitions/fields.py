"""Field types that several kinds share."""

import re
from ipaddress import ip_address
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

Item = TypeVar("Item")

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d)"
_NAME = r"\w[\w-]{0,199}"


class Model(BaseModel):
    # Building a validator takes milliseconds, and a command uses few of them.
    model_config = ConfigDict(extra="forbid", defer_build=True)


def seconds(duration: str) -> float:
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_DURATION_PART, duration))


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _text(value: Any) -> Any:
    if not isinstance(value, bool | int | float):
        return value
    from towpath.definitions.yaml_text import as_typed  # A worker has no other use for the YAML parser.

    return as_typed(value)


def _name(value: str) -> str:
    if not re.fullmatch(_NAME, value):
        raise ValueError("A name has up to 200 letters, digits, '_' and '-'")
    return value


def _duration(value: str) -> str:
    if not re.fullmatch(f"(?:{_DURATION_PART} ?)+", value) or not 0 < seconds(value) <= 3650 * _SECONDS["d"]:
        raise ValueError("A duration has a unit and is above zero, as in 500ms, 30s, 5m, 1h30m or 7d")
    return value


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


Text = Annotated[str, BeforeValidator(_text)]
Name = Annotated[Text, AfterValidator(_name), WithJsonSchema({"type": "string", "pattern": r"^[^\s./]+$"})]
Duration = Annotated[
    Text, AfterValidator(_duration), WithJsonSchema({"type": "string", "pattern": f"^(?:{_DURATION_PART} ?)+$"})
]
OneOrMore = Annotated[list[Item], BeforeValidator(listed)]

RetryDelay = Annotated[Duration, Field(description="The wait before the first retry. It doubles, up to an hour.")]
Deadline = Annotated[Duration | None, Field(description="A run that has not ended this long after it was due is late.")]
ExpectEvery = Annotated[Duration | None, Field(description="It is silent when no run has started for this long.")]
Concurrency = Annotated[int | None, Field(ge=1, le=10**6, description="How many of its runs may be under way at once.")]
Priority = Annotated[int, Field(ge=-1000, le=1000, description="Higher goes first wherever runs or steps queue.")]


class Definition(Model):
    kind: str
    name: Name
    description: Text = Field("", description="What it is for.")


AS_WRITTEN = {"units_row": "keep", "totals_row": "keep", "decimal": "."}
"""How to read a table that has no settings of its own, with which a doubt about it could be settled."""
