"""JSON objects that have nothing to do with each other, as rows.

Each must come out as it would from a file of its own. So only those with the same keys and kinds share a batch.
"""

import re
from collections.abc import Callable, Sequence

import msgspec
import polars as pl

from towpath.data.formats.json.objects import Object
from towpath.data.formats.json.records import lost_a_key
from towpath.data.values import JSON
from towpath.sdk import ORIGIN

MAX_KEYS = 1000

_decode_object = msgspec.json.Decoder(Object).decode
_KIND = re.compile(rb'(["n])|(0$|-?[1-9][0-9]{0,17}$)|([tf])|(-?[0-9]{19}$)|()').match
_TEXT, _INTEGER, _BOOLEAN, _LONG, _OTHER = range(1, 6)
_TYPES = {_TEXT: pl.String, _INTEGER: pl.Int64, _BOOLEAN: pl.Boolean}


def batches(
    documents: Sequence[bytes], origins: Sequence[int], refuse: Callable[[int, str], None]
) -> list[pl.DataFrame]:
    """`refuse` gets the index of each document that is no row, and why."""
    try:
        return _batches(documents, origins)
    except (ValueError, RecursionError, msgspec.DecodeError):
        good = []
    for index, document in enumerate(documents):
        if reason := _fault(document):
            refuse(index, reason)
        else:
            good.append(index)
    return _batches([documents[index] for index in good], [origins[index] for index in good])


def _fault(document: bytes) -> str | None:
    try:
        _batches([document], [0])
    except UnicodeError:
        return "it is not UTF-8 text"
    except msgspec.ValidationError:
        return "it is not a JSON object"
    except msgspec.DecodeError:
        return "it is not valid JSON"
    except RecursionError:
        return "its values are nested too deeply"
    except ValueError as error:
        return str(error)
    return None


def _batches(documents: Sequence[bytes], origins: Sequence[int]) -> list[pl.DataFrame]:
    objects = list(map(_decode_object, documents))
    if lost_a_key(b"".join(documents), objects):
        raise ValueError("it has the same key twice")
    shapes: dict[tuple[object, ...], list[int]] = {}
    for index, members in enumerate(objects):
        kinds = [_KIND(value).lastindex for value in members.values()]  # type: ignore[union-attr]
        if _LONG in kinds:
            kinds = [_exact(kind, value) for kind, value in zip(kinds, members.values(), strict=True)]
        shapes.setdefault((*members, *kinds), []).append(index)
    return [
        _batch([objects[index] for index in indexes], shape[len(shape) // 2 :], [origins[index] for index in indexes])
        for shape, indexes in shapes.items()
    ]


def _exact(kind: int | None, value: msgspec.Raw) -> int | None:
    if kind != _LONG:
        return kind
    return _INTEGER if -(2**63) <= int(bytes(value)) < 2**63 else _OTHER


def _batch(objects: list[Object], kinds: Sequence[object], origins: list[int]) -> pl.DataFrame:
    if len(kinds) > MAX_KEYS:
        raise ValueError(f"it has more than {MAX_KEYS:,} keys")
    if ORIGIN in objects[0]:
        raise ValueError(f"it has the key {ORIGIN}, which Towpath reserves")
    columns = {}
    for key, kind, texts in zip(objects[0], kinds, zip(*map(dict.values, objects), strict=True), strict=True):
        if dtype := _TYPES.get(kind):  # type: ignore[call-overload]
            columns[key] = pl.Series(key, msgspec.json.decode(b"[%b]" % b",".join(texts)), dtype)
        else:
            columns[key] = pl.Series(key, [bytes(text).decode() for text in texts], pl.String).ext.to(JSON)
    return pl.DataFrame(columns | {ORIGIN: pl.Series(ORIGIN, origins, pl.UInt64)})
