"""ASN.1 BER records, by asn1tools. Its errors quote values, so none of their text is shown."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from towpath.data.records import ber_framing, ber_values
from towpath.data.records.codec import Block, Cells, Faults
from towpath.definitions import asn1
from towpath.definitions.format import Format, Record, RecordField
from towpath.errors import StepError

_ABSENT = object()
_Found = dict[tuple[str | None, str], list[int]]


class Ber:
    def __init__(self, format: Format) -> None:
        self._format, self._root = format, format.root or ""
        try:
            from towpath.data.records.ber_members import strict_modules
        except ImportError:
            raise StepError(asn1.NEEDS_EXTRA) from None
        self._modules = strict_modules(format.asn1 or "")

    def blocks(self, chunks: Iterator[bytes]) -> Iterator[Block]:
        return ber_framing.blocks(chunks, self._format)

    def raw_text(self, record: bytes) -> str:
        return record.hex()

    def join(self, records: pl.Series) -> bytes:
        return b"".join(records)

    def split(self, block: Block, types: Mapping[str, Record], faults: Faults) -> dict[str, Cells]:
        decoded: dict[str | None, dict[int, Any]] = {record.choice: {} for record in types.values()}
        found: _Found = defaultdict(list)
        for row in range(len(block)):
            try:
                value = self._decode(block.record(row))
            except ber_framing.Malformed as error:
                found[None, str(error)].append(row)
                continue
            choice, content = (None, value) if None in decoded else value
            if choice in decoded:
                decoded[choice][row] = content
            else:
                found[None, f"it is an alternative of {self._root} that is no record type of the format"].append(row)
        faults.add_each(found)
        return {name: _cells(decoded[record.choice], record) for name, record in types.items()}

    def _decode(self, record: bytes) -> Any:
        record = ber_framing.with_definite_lengths(record, self._format.max_nesting)
        try:
            return self._modules.codec.decode(self._root, record, check_constraints=True)
        except ber_framing.Malformed:
            raise
        except Exception:  # On damaged input it raises errors of every kind.
            raise ber_framing.Malformed(f"it is no valid {self._root}") from None

    def assemble(self, record: Record, texts: list[pl.Series], faults: Faults) -> pl.Series:
        root = self._modules.root(self._root)
        start = self._modules.member(root, record.choice) if record.choice else root
        routes = [(field, field.members, self._modules.along(start, field.members)) for field in record.fields]
        records: list[bytes | None] = []
        found: _Found = defaultdict(list)
        for row, cells in enumerate(zip(*(text.to_list() for text in texts), strict=True)):
            content: dict[str, Any] = {}
            column, reason = None, ""
            try:
                for (field, path, types), cell in zip(routes, cells, strict=True):
                    column, reason = field.label, f"the value is no {field.digits or types[-1]['type']}"
                    if cell:
                        _put(content, path, self._value(cell, field, types[-1]))
                column, reason = None, f"it is no valid {self._root}: a member is missing, or beyond its constraints"
                value = self._with_choices(content, start)
                chosen = (record.choice, value) if record.choice else value
                records.append(bytes(self._modules.codec.encode(self._root, chosen, check_constraints=True)))
            except Exception:
                found[column, reason].append(row)
                records.append(None)
        faults.add_each(found)
        return pl.Series(records, dtype=pl.Binary)

    def _value(self, cell: str, field: RecordField, asn1_type: asn1.Type) -> list[Any]:
        """In a list, which tells it from the members that lead to it."""
        if field.digits:
            return [ber_values.octets_of(cell, field.digits)]
        return [ber_values.from_text(cell, asn1_type, self._modules)]

    def _with_choices(self, content: dict[str, Any], holder: asn1.Type) -> Any:
        members = {
            name: each[0] if isinstance(each, list) else self._with_choices(each, self._modules.member(holder, name))
            for name, each in content.items()
        }
        if holder["type"] != "CHOICE":
            return members
        (chosen,) = members.items()
        return chosen


def _put(content: dict[str, Any], path: Sequence[str], value: Any) -> None:
    for name in path[:-1]:
        content = content.setdefault(name, {})
    content[path[-1]] = value


def _get(value: Any, path: Sequence[str]) -> Any:
    for name in path:
        if isinstance(value, tuple):
            if value[0] is None:  # An alternative that the schema does not know.
                raise ValueError
            value = value[1] if value[0] == name else _ABSENT
        else:
            value = value.get(name, _ABSENT)
        if value is _ABSENT:
            break
    return value


def _cells(decoded: dict[int, Any], record: Record) -> Cells:
    cells = Cells(np.array(list(decoded), dtype=np.int64), {}, Faults(len(decoded)))
    found: _Found = defaultdict(list)
    for index, field in enumerate(record.fields):
        texts: list[str | None] = []
        path, digits = field.members, field.digits
        for row, content in enumerate(decoded.values()):
            text = None
            try:
                if (value := _get(content, path)) is not _ABSENT:
                    text = ber_values.digits_of(value, digits) if digits else ber_values.to_text(value)
                    text.encode()  # A BMPString may hold half a character.
            except (ValueError, TypeError):
                text = None
                found[field.label, f"it is no valid {digits or 'value of its type'}"].append(row)
            if field.value not in (None, text):
                found[field.label, "it does not have its fixed value"].append(row)
            texts.append(text)
        if field.value is None:
            cells.texts[index] = pl.Series(texts, dtype=pl.String)
    cells.faults.add_each(found)
    return cells
