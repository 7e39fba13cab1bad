"""Formats by the names that HTTP gives them."""

import posixpath
from pathlib import PurePath

from towpath.data.formats import EXTENSIONS, compression
from towpath.data.interfaces.http_parts.settings import HttpSettings

MEDIA_TYPES = {
    "csv": ("text/csv", "application/csv"),
    "tsv": ("text/tab-separated-values",),
    "json": ("application/json", "text/json"),
    "jsonl": ("application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines"),
    "parquet": ("application/vnd.apache.parquet", "application/x-parquet"),
    "arrow": ("application/vnd.apache.arrow.file", "application/vnd.apache.arrow.stream"),
    "xlsx": ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",),
}
"""The first of each is the one that is sent."""


def file_name(settings: HttpSettings) -> str:
    return posixpath.basename(settings.shown_url.rstrip("/"))


def stated_format(settings: HttpSettings) -> str | None:
    if settings.is_api:
        return "json"
    extension = compression.inner_extension(file_name(settings))
    return settings.format or next((name for name, endings in EXTENSIONS.items() if extension in endings), None)


def is_compressed(settings: HttpSettings) -> bool:
    if settings.compression:
        return settings.compression != "none"
    name = file_name(settings).lower()
    return compression.inner_extension(name) != PurePath(name).suffix


def format_of(content_type: str) -> str | None:
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type.endswith("+json"):
        return "json"
    return next((name for name, known in MEDIA_TYPES.items() if media_type in known), None)
