"""Decoding and encoding without a workflow."""

from decimal import Decimal
from pathlib import Path
from tempfile import gettempdir

import polars as pl

from towpath.data.records.decoding import Decoder
from towpath.data.records.encoding import Encoder
from towpath.definitions.document import Document
from towpath.planning.formats import checked_format
from towpath.sdk import ORIGIN

ASN1 = """
Calls DEFINITIONS IMPLICIT TAGS ::= BEGIN
Event ::= CHOICE { a [0] Call, b [1] Call, end [40] SEQUENCE { count [0] INTEGER, crc32 [1] IA5String }, ... }
Call ::= SEQUENCE {
  text [0] UTF8String OPTIONAL, amount [1] INTEGER OPTIONAL, imsi [2] OCTET STRING (SIZE (1..8)) OPTIONAL,
  party [3] CHOICE { number [0] OCTET STRING, name [1] IA5String } OPTIONAL,
  legs [4] SEQUENCE OF SEQUENCE { ok [0] BOOLEAN, bits [1] BIT STRING, cause [2] ENUMERATED { busy, done } } OPTIONAL,
  next [5] Call OPTIONAL }
END
"""
CALL = [
    {"name": "text"},
    {"name": "amount", "type": "number", "decimals": 2},
    {"name": "imsi", "digits": "tbcd"},
    {"name": "number", "path": "party.number", "digits": "bcd"},
    {"name": "legs"},
]


class Recorder:
    """A step with `on_error: reject`."""

    scratch = Path(gettempdir())

    def __init__(self):
        self.rejects, self.logged = [], []

    def origin(self, source, unit):
        return 0

    def reject(self, rows, bad, *, column, reason):
        self.rejects += [(position, column, reason) for position in rows[ORIGIN]]

    def report(self, **attributes):
        pass

    def log(self, message, level):
        self.logged.append(message)


def format_of(layout, records, **keys):
    types = records if isinstance(records, dict) else {"a": {"fields": records}}
    return checked_format(Document({"kind": "format", "name": "f", "layout": layout, "records": types} | keys, "/"))


def ber(**keys):
    return format_of("ber", {name: {"choice": name, "fields": CALL} for name in "ab"}, asn1=ASN1, root="Event", **keys)


def decode(format, data, size=1 << 20):
    step = Recorder()
    parts = list(Decoder(format, step).read((data[n : n + size] for n in range(0, len(data), size)), "f"))
    return {name: pl.concat(part[name] for part in parts).drop(ORIGIN).rows() for name in format.records}, step.rejects


def encode(format, tables):
    step, inputs = Recorder(), []
    for name, rows in tables.items():
        texts = [
            [None if cell is None else f"{cell:f}" if isinstance(cell, Decimal) else str(cell) for cell in row]
            for row in rows
        ]
        table = pl.DataFrame(texts, dict.fromkeys(format.records[name].columns, pl.String), orient="row")
        inputs.append((name, iter([table.with_row_index(ORIGIN, 1).cast({ORIGIN: pl.UInt64})])))
    return b"".join(
        data for data, _ in Encoder(format, {"header": {}, "trailer": {}}, step).write(inputs, in_source_order=True)
    ), step.rejects
