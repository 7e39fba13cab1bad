"""The sources of real-time workflows. A deployment serves them itself; these functions give a dry run its sample."""

import msgspec
import polars as pl

from towpath.data.casting import cast_columns
from towpath.data.formats.batches import origins
from towpath.data.interfaces import reach
from towpath.data.interfaces.base import json_records
from towpath.data.sources import ListenSettings, SourceSettings, SubscribeSettings
from towpath.sdk import Rows, Step, StepError, service

_ROW_WISE = "Only row-wise steps can follow it, and `write`, `union`, and `join` with a table that is read first."


@service(
    raw=True,
    example={"port": 9000, "token": "${secrets.rate_token}", "example": {"seconds": 30}},
    limitations=[
        "It needs `mode: realtime`, and is deployed. `output` is the answer.",
        _ROW_WISE,
        "Success means that every `write` holds the row. A failed request may be there too, so a retry can repeat it.",
        "One token serves all callers.",
    ],
)
def listen(*, settings: ListenSettings, step: Step) -> Rows:
    """Take JSON objects over HTTP or TCP, and answer each."""
    return _sample(settings, step)


@service(
    raw=True,
    example={"resource": "calls"},
    limitations=[
        "It needs `mode: realtime`, and is deployed.",
        _ROW_WISE,
        "At least once: offsets are committed after every `write` holds the rows, so a crash can repeat some.",
        "A message that a step cannot handle stops the deployment at that message, unless `on_error: reject` is set.",
        "It is tested only against librdkafka's mock, not a real broker.",
    ],
)
def subscribe(*, settings: SubscribeSettings, step: Step) -> Rows:
    """Take the messages of a Kafka topic as they arrive."""
    if (step.given and step.given.path) or settings.example is not None:
        yield from _sample(settings, step)
        return
    with (topic := reach(vars(settings))).explaining():
        yield from topic.typed(topic.read(step), step)


def _sample(settings: SourceSettings, step: Step) -> Rows:
    if step.given and step.given.path:
        file = reach({"path": step.given.path})
        rows = file.read(step)
    elif settings.example is not None:
        origin: pl.Series = origins([step.origin("the example", "request") + 1])
        texts = json_records.split([msgspec.json.encode(settings.example)], origin, "the example", step)
        rows = json_records.typed(texts, "the example", step)
    else:
        raise StepError("It needs a sample of requests. Give one as `example`, or a file of them with --input.")
    return (cast_columns(batch, settings.types, step) if settings.types else batch for batch in rows)
