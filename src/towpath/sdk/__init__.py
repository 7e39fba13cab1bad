"""What a service is written with. The built-in services use nothing that your own cannot."""

from pydantic import Field

from towpath.errors import StepError
from towpath.sdk.declaration import PortsFrom, service
from towpath.sdk.settings import (
    Aggregation,
    Column,
    Condition,
    DatePattern,
    Expression,
    FilePath,
    Query,
    Regex,
    Resource,
    Secret,
    Settings,
)
from towpath.sdk.step import ORIGIN, Rows, Step

__all__ = [
    "ORIGIN",
    "Aggregation",
    "Column",
    "Condition",
    "DatePattern",
    "Expression",
    "Field",
    "FilePath",
    "PortsFrom",
    "Query",
    "Regex",
    "Resource",
    "Rows",
    "Secret",
    "Settings",
    "Step",
    "StepError",
    "service",
]
