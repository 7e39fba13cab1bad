"""Checking that the parts of a format fit together."""

import codecs
from collections.abc import Iterator
from itertools import combinations

from towpath.definitions import asn1
from towpath.definitions.document import Document
from towpath.definitions.format import CHECKSUM_DIGITS, Format, Record, RecordField
from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid, suggest

Mistakes = Iterator[tuple[Location, str]]

_ONLY_FOR = {
    **dict.fromkeys(("delimiter", "quotes", "last_line_end"), ("delimited",)),
    **dict.fromkeys(("align", "pad", "trailing_spaces"), ("fixed",)),
    **dict.fromkeys(("width", "widths", "encoding", "line_end", "point", "sign"), ("fixed", "delimited")),
    **dict.fromkeys(("asn1", "root", "filler", "max_nesting", "choice", "path", "digits"), ("ber",)),
}


def checked_format(document: Document) -> Format:
    format = document.model
    assert isinstance(format, Format)
    if problems := document.problems or [document.problem(at, message) for at, message in _mistakes(format)]:
        raise Invalid(*problems)
    return format


def _mistakes(format: Format) -> Mistakes:
    yield from _foreign_keys(format, format, ())
    for at, record in format.every_record():
        yield from _foreign_keys(format, record, at)
        labels: set[str] = set()
        for index, field in enumerate(record.fields):
            place = (*at, "fields", index)
            yield from _foreign_keys(format, field, place)
            yield from (((*place, *key), text) for key, text in _of_field(format, field, at[0] != "records"))
            if (field.name or field.public) and field.label in labels:
                yield (*place, "name"), f"Another field is already called '{field.label}'."
            labels.add(field.label)
        if at[0] == "records" and not record.columns:
            yield (*at, "fields"), "A record needs a field that has a `name` and no `value`."
    yield from _of_ber(format) if format.layout == "ber" else _of_text(format)


def _foreign_keys(format: Format, part: Format | Record | RecordField, at: Location) -> Mistakes:
    for key in sorted(part.model_fields_set & _ONLY_FOR.keys()):
        if format.layout not in _ONLY_FOR[key]:
            yield (*at, key), f"The layout `{format.layout}` has no use for `{key}`. Leave it out."


def _of_field(format: Format, field: RecordField, in_an_end: bool) -> Mistakes:
    given = field.model_fields_set
    if format.layout == "fixed" and not field.width:
        yield (), "A field of a fixed-width record needs a `width`."
    for key in sorted(given & {"holds", "public"}) if not in_an_end else ():
        yield (key,), f"Only a field of the header or trailer has `{key}`."
    for key in sorted(given & {"decimals", "point"}) if field.type != "number" and field.holds != "sum" else ():
        yield (key,), f"`{key}` needs `type: number`."
    if "sign" in given and not field.is_numeric:
        yield ("sign",), "`sign` needs the `type` integer or number."
    if field.sign == "overpunch" and (field.point or (field.type == "number" and field.decimals is None)):
        yield ("sign",), "An overpunched number has implied decimals. Give `decimals` and no `point`."
    if field.pad is not None and (len(field.pad) != 1 or not " " <= field.pad <= "~"):
        yield ("pad",), "This must be one printable ASCII character."
    elif field.is_numeric and field.padding in ("123456789+-.," if field.on_the_right else "0123456789+-.,"):
        yield ("pad",), "This padding would change the number. Use a space, or 0 with `align: right`."
    if field.value is not None and (field.holds or field.is_numeric):
        yield ("value",), "A fixed `value` is text, as it stands in the file. Leave out `type` and `holds`."
    if field.public and (field.is_filler or field.value is not None):
        yield ("public",), "Only a field with a `name` or `holds`, and no `value`, can be an attribute."
    if digits := CHECKSUM_DIGITS.get(field.holds or ""):
        if field.is_numeric and field.holds == "sha256":
            yield ("type",), "A SHA-256 is written in hexadecimal. Leave out `type`."
        elif field.width and field.width < (needed := 10 if field.is_numeric else digits):
            yield ("width",), f"This checksum needs a width of {needed}."
        elif field.padding.isalnum() and not (field.padding == "0" and field.on_the_right):
            yield ("pad",), "This padding would change the checksum. Use a space, or 0 with `align: right`."
    if (field.holds == "sum") != (field.of is not None):
        yield ("of",), "`holds: sum` and `of`, the field to add up, go together."
    elif field.of is not None:
        yield from _of_sum(format, field, field.of)


def _of_sum(format: Format, total: RecordField, name: str) -> Mistakes:
    columns = [each for record in format.records.values() for each in record.columns.values()]
    if not (summed := [each for each in columns if each.name == name]):
        yield ("of",), f"No record has a field '{name}'.{suggest(name, (c.label for c in columns), noun='fields')}"
    elif not all(each.is_numeric for each in summed):
        yield ("of",), f"The field '{name}' is text. Give it the `type` integer or number."
    elif total.decimals is None and not total.point and any(each.decimals for each in summed):
        yield (), f"'{name}' has decimals. Say how the sum shows them, with `decimals` or `point`."


def _of_text(format: Format) -> Mistakes:
    if not _is_supported(format.encoding):
        yield ("encoding",), "This must be utf-8, or have one byte for each character, as cp1252 and cp037 do."
        return
    mark = format.separator
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n' or mark.isalnum():
        yield ("delimiter",), "This must be `tab` or one ASCII character other than a letter, digit, quote or line end."
    if format.line_end == "none" and format.layout == "delimited":
        yield ("line_end",), "Delimited records need line ends."
    if format.line_end == "none" and format.widths == "characters" and codecs.lookup(format.encoding).name == "utf-8":
        yield ("widths",), "Without line ends, UTF-8 records are measured in bytes. Leave this out."
    if format.line_end == "none" and format.trailing_spaces == "optional":
        yield ("trailing_spaces",), "Without line ends, each record needs its full width. Leave this out."
    by_value = format.line_end == "none" and len({record.width for _, record in format.every_record()}) > 1
    for at, record in format.every_record():
        if format.layout == "fixed" and record.width > format.max_record_bytes:
            yield (*at, "fields"), "This record is longer than `max_record_bytes`."
        for index, field in enumerate(record.fields):
            if field.value is not None and not _fits(format, field, field.value):
                yield (*at, "fields", index, "value"), "This does not fit the field's `width`, or the `encoding`."
    for end, record in format.ends.items():
        is_marked = any(field.value is not None or field.holds for field in record.fields)
        if not is_marked and _size(format, record) in (_size(format, each) for each in format.records.values()):
            yield (
                (end,),
                f"If a file lacked its {end}, a record would pass for it. Give it a field with a fixed `value`.",
            )
    rivals = [each for each in format.every_record() if by_value or each[0][0] == "records"]
    for (first_at, first), (at, second) in combinations(rivals, 2):
        ours, theirs = _marks(format, first), _marks(format, second)
        if not any(ours[place] != theirs[place] for place in ours.keys() & theirs.keys()):
            yield at, f"Nothing tells this from '{first_at[-1]}'. Give both a field with another `value` at one place."


def _size(format: Format, record: Record) -> int:
    return record.width if format.layout == "fixed" else len(record.fields)


def _is_supported(encoding: str) -> bool:
    try:
        "a".encode(encoding)
        decoder = codecs.getincrementaldecoder(encoding)
        one_by_one = (len(decoder("replace").decode(bytes([code]))) == 1 for code in range(256))
        return codecs.lookup(encoding).name == "utf-8" or all(one_by_one)
    except (LookupError, ValueError):
        return False


def _fits(format: Format, field: RecordField, value: str) -> bool:
    try:
        encoded = value.encode(format.encoding)
    except UnicodeError:
        return False
    size = len(encoded if format.widths == "bytes" else value)
    return value.isprintable() and size <= (field.width or size)


def _marks(format: Format, record: Record) -> dict[int, str]:
    """What a record's fixed values put at each place."""
    if format.layout == "delimited":
        return {index: field.value for index, field in enumerate(record.fields) if field.value is not None}
    marks: dict[int, str] = {}
    for field, start, width in record.spans():
        if field.value is not None:
            padded = (field.value.rjust if field.on_the_right else field.value.ljust)(width, field.padding[0])
            marks |= dict(enumerate(padded, start))
    return marks


def _of_ber(format: Format) -> Mistakes:
    if not (format.asn1 and format.root):
        yield ("layout",), "BER needs `asn1`, the text of the modules, and `root`, the type of each record."
        return
    at: Location = ("asn1",)
    try:
        modules = asn1.compiled(format.asn1)
        at = ("root",)
        root = modules.root(format.root)
        chosen: set[str | None] = set()
        for place, record in format.every_record():
            at = (*place, "choice")
            if (root["type"] == "CHOICE") != (record.choice is not None) or record.choice in chosen:
                raise Invalid(
                    "If `root` is a CHOICE, each record names its own alternative. If not, there is one type."
                )
            chosen.add(record.choice)
            start = modules.member(root, record.choice) if record.choice else root
            yield from _of_members(modules, start, record, place)
    except Invalid as error:
        yield at, str(error)


def _of_members(modules: asn1.Modules, start: asn1.Type, record: Record, at: Location) -> Mistakes:
    paths: list[list[str]] = []
    for index, field in enumerate(record.fields):
        try:
            kind = modules.along(start, field.members)[-1]["type"]
            if field.digits and kind != "OCTET STRING":
                raise Invalid(f"`digits` are for an OCTET STRING, and this is {kind}.")
            if field.is_numeric and not (kind == "INTEGER" or field.digits or kind.endswith("String")):
                raise Invalid(f"This is {kind}, which holds no number. Leave out `type`, or give `digits`.")
            if any(path[: len(field.members)] == field.members[: len(path)] for path in paths):
                raise Invalid("Another field holds this member already, or a part of it.")
            paths.append(field.members)
        except Invalid as error:
            yield (*at, "fields", index), str(error)
