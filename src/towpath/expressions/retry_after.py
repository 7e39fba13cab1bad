"""How long an HTTP server asks its caller to wait."""

import re
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from time import time

_SECONDS = r"[0-9]+(\.[0-9]+)?"
"""The standard has no fractions, but Shopify and others send them."""


def is_used_up(headers: Mapping[str, str]) -> bool:
    return headers.get("x-ratelimit-remaining") == "0"


def asked_wait(headers: Mapping[str, str]) -> float:
    asked = headers.get("retry-after", "").strip()
    if re.fullmatch(_SECONDS, asked):
        return float(asked)
    # By the server's own clock, which may differ from ours.
    now, reset = _instant(headers.get("date", "")) or time(), headers.get("x-ratelimit-reset", "")
    # Elsewhere than in seconds since 1970, that header comes in too many units to go by.
    if not asked and is_used_up(headers) and re.fullmatch(r"[0-9]{10}", reset):
        return int(reset) - now
    return (_instant(asked) or 0) - now


def _instant(text: str) -> float | None:
    try:
        found = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return found.replace(tzinfo=found.tzinfo or UTC).timestamp()
