"""What `worker` may say."""

import re
from typing import Annotated

from pydantic import AfterValidator, WithJsonSchema

from towpath.definitions.fields import Text

LOCAL, LEAST_LOAD, FEWEST_WORKFLOWS = "local", "least_load", "fewest_workflows"
LABEL = "label:"
ANY_WORKER = (LEAST_LOAD, FEWEST_WORKFLOWS)
CHOICES = f"`{LOCAL}`, a worker's name, `{LABEL}NAME`, `{LEAST_LOAD}` or `{FEWEST_WORKFLOWS}`"
WORKER_NAME = r"\w[\w.-]{0,99}"
_PATTERN = f"(?:{LABEL} ?)?{WORKER_NAME}"


def checked_placement(value: str) -> str:
    if not re.fullmatch(_PATTERN, value):
        raise ValueError(f"This takes {CHOICES}")
    # Taken for a name, `Least-Load` would wait for a worker that never comes.
    if (word := value.lower().replace("-", "_")) in (LOCAL, *ANY_WORKER):
        return word
    return value.replace(" ", "")


WorkerChoice = Annotated[
    Text,
    AfterValidator(checked_placement),
    WithJsonSchema({"type": "string", "format": "worker", "pattern": f"^{_PATTERN}$"}),
]
