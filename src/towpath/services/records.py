"""Between the bytes of files and records, by a `kind: format`."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import WithJsonSchema

from towpath.sdk import Field, Rows, Step, service

# Users give a name, and the planner puts the definition in its place.
FormatSetting = Annotated[
    dict[str, Any],
    WithJsonSchema({"anyOf": [{"type": "string", "format": "format"}, {"type": "object"}]}),
    Field(description="The name of a format, or its keys without `kind` and `name`."),
]
_EXAMPLE = {"format": {"layout": "fixed", "records": {"call": {"fields": [{"name": "caller", "width": 15}]}}}}


@service(
    raw=True,
    outputs=[""],
    example=_EXAMPLE,
    limitations=[
        "It follows `read`, `input` or `collect`. With several record types it has a port for each.",
        "A wrong count or checksum, a missing trailer or a cut file fails the step, whatever `on_error` says.",
        "A preview of the first records does not reach the trailer. A dry run does.",
    ],
)
def decode(
    files: Rows,
    *,
    format: FormatSetting,
    discard: Annotated[list[str], Field(description="The record types that may be dropped.")] = [],  # noqa: B006
    step: Step,
) -> Iterator[pl.DataFrame | dict[str, pl.DataFrame]]:
    """Turn files into records: fixed-width, delimited or ASN.1 BER, with header and trailer verified."""
    from towpath.data.records.decoding import Decoder
    from towpath.data.records.files import files_in
    from towpath.definitions.format import Format

    decoder = Decoder(Format.model_validate(format), step)
    for name, chunks in files_in(files):
        for tables in decoder.read(chunks, name):
            yield tables if len(tables) > 1 else next(iter(tables.values()))


@service(
    raw=True,
    example=_EXAMPLE,
    limitations=[
        "Only `write` or `output` can follow it.",
        "A value that does not fit its field is a row error. Nothing is cut or rounded.",
        "Columns that the format does not name are left out.",
    ],
)
def encode(
    *rows: Rows,
    format: FormatSetting,
    records: Annotated[
        list[str], Field(description="The record type of each input. Default: the name of its port or step.")
    ] = [],  # noqa: B006
    order: Annotated[
        Literal["source", "inputs"] | None,
        Field(description="As the rows were read, or input after input. Default: `source` if they have only one."),
    ] = None,
    header: Annotated[dict[str, str], Field(description="A value for each named field of the header.")] = {},  # noqa: B006
    trailer: Annotated[dict[str, str], Field(description="A value for each named field of the trailer.")] = {},  # noqa: B006
    step: Step,
) -> Rows:
    """Turn records into a file: fixed-width, delimited or ASN.1 BER, with header and trailer."""
    from towpath.data.records.encoding import Encoder
    from towpath.data.records.files import piece
    from towpath.definitions.format import Format

    encoder = Encoder(Format.model_validate(format), {"header": header, "trailer": trailer}, step)
    inputs = list(zip(records, rows, strict=True))
    for content, count in encoder.write(inputs, in_source_order=order == "source" and len(inputs) > 1):
        yield piece(content, records=count)
