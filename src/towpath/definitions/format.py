"""`kind: format`: how records lie in a file. `planning.formats` checks that its parts fit together."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from towpath.definitions.fields import Definition, Model, Name, Text
from towpath.definitions.yaml_text import Location

CHECKSUM_DIGITS = {"crc32": 8, "sha256": 64}


class RecordField(Model):
    name: Text | None = Field(None, description="Its column. A field without a name, `value` or `holds` is filler.")
    width: int | None = Field(None, ge=1, le=2**16, description="Fixed-width: its size. Delimited: the most it holds.")
    type: Literal["text", "integer", "number"] = Field("text", description="Text keeps `+` and leading zeros.")
    decimals: int | None = Field(None, ge=0, le=18, description="Of a number. They are implied, unless it has `point`.")
    point: Literal[".", ","] | None = Field(None, description="The decimal mark that is written.")
    sign: Literal["minus", "leading", "trailing", "overpunch", "none"] = Field("minus", description="Of a number.")
    align: Literal["left", "right"] | None = Field(None, description="Default: text left, numbers right.")
    pad: Text | None = Field(None, description="Default: a space, or 0 for a number on the right.")
    required: bool = Field(False, description="A record in which it is blank is bad.")
    value: Text | None = Field(None, description="What it always holds. This tells record types apart.")
    holds: Literal["count", "count_all", "sum", "crc32", "sha256"] | None = Field(
        None, description="In a header or trailer: the total that is written and verified."
    )
    of: Text | None = Field(None, description="The field that a `sum` adds up.")
    public: bool = Field(False, description="In a header or trailer: free of personal data, and so a step attribute.")
    path: Text | None = Field(None, description="BER: the members that lead to it, joined by dots. Default: its name.")
    digits: Literal["bcd", "tbcd"] | None = Field(None, description="BER: how an OCTET STRING holds digits.")

    @property
    def is_column(self) -> bool:
        return self.name is not None and self.value is None and self.holds is None

    @property
    def is_filler(self) -> bool:
        return self.name is None and self.value is None and self.holds is None

    @property
    def label(self) -> str:
        return self.name or self.holds or "value"

    @property
    def is_numeric(self) -> bool:
        return self.type != "text" or self.holds in ("count", "count_all", "sum")

    @property
    def on_the_right(self) -> bool:
        return self.align == "right" if self.align else self.is_numeric

    @property
    def padding(self) -> str:
        return self.pad or ("0" if self.is_numeric and self.on_the_right else " ")

    @property
    def members(self) -> list[str]:
        return (self.path or self.label).split(".")


class Record(Model):
    fields: list[RecordField] = Field(min_length=1, max_length=2000, description="In the order of the file.")
    choice: Text | None = Field(None, description="BER: its alternative, if `root` is a CHOICE.")

    @property
    def columns(self) -> dict[str, RecordField]:
        return {field.label: field for field in self.fields if field.is_column}

    @property
    def width(self) -> int:
        return sum(field.width or 0 for field in self.fields)

    def spans(self) -> Iterator[tuple[RecordField, int, int]]:
        """Each field of a fixed-width record, with its start and width."""
        start = 0
        for field in self.fields:
            yield field, start, field.width or 0
            start += field.width or 0


class Format(Definition):
    kind: Literal["format"]
    layout: Literal["fixed", "delimited", "ber"] = Field(description="Fixed-width text, delimited text or ASN.1 BER.")
    records: dict[Name, Record] = Field(min_length=1, description="The record types. With several, each is a port.")
    header: Record | None = Field(None, description="The first record of each file.")
    trailer: Record | None = Field(None, description="The last record of each file.")
    encoding: Text = Field("utf-8", description="UTF-8, or one with a byte for each character, such as cp037.")
    widths: Literal["bytes", "characters"] = Field("bytes", description="What `width` counts.")
    line_end: Literal["lf", "crlf", "none"] = Field("lf", description="What is written. Reading takes LF and CRLF.")
    last_line_end: Literal["required", "optional"] = Field(
        "required", description="Delimited, without a trailer: whether a last line without its end means a cut file."
    )
    trailing_spaces: Literal["required", "optional"] = Field(
        "required", description="Fixed-width: whether a line that is read may lack the spaces at its end."
    )
    delimiter: Text = Field(",", description="One character, or `tab`.")
    quotes: bool = Field(True, description="Whether a delimited value may stand in double quotes.")
    asn1: Text | None = Field(None, max_length=500_000, description="BER: the text of the ASN.1 modules.")
    root: Text | None = Field(None, description="BER: the ASN.1 type of each record.")
    filler: list[Literal[0, 255]] = Field([0, 255], description="BER: the bytes that are skipped between records.")
    max_record_bytes: int = Field(2**20, ge=1, le=2**25, description="A longer record fails the file.")
    max_nesting: int = Field(32, ge=1, le=100, description="BER: how deep a record may be.")

    @property
    def separator(self) -> str:
        return "\t" if self.delimiter in ("tab", "\\t") else self.delimiter

    @property
    def ends(self) -> dict[str, Record]:
        """The header and the trailer, as far as it has them."""
        return {name: record for name, record in (("header", self.header), ("trailer", self.trailer)) if record}

    @property
    def ports(self) -> dict[str, str]:
        """The port of `decode` for each record type."""
        return {name: name if len(self.records) > 1 else "" for name in self.records}

    @property
    def attributes(self) -> list[str]:
        return [f"{end}_{each.label}" for end, record in self.ends.items() for each in record.fields if each.public]

    def every_record(self) -> Iterator[tuple[Location, Record]]:
        yield from (((name,), record) for name, record in self.ends.items())
        yield from ((("records", name), record) for name, record in self.records.items())
