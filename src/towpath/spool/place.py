"""Where a spool is, and what it takes to get in."""

import os
import re
from pathlib import Path

import msgspec

from towpath.errors import Invalid

_S3 = "s3://"


class SpoolPlace(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that another process needs to open the same spool. It holds keys, so it is never stored or logged."""

    location: str
    """An absolute folder, or s3://BUCKET/PREFIX."""
    endpoint: str = ""
    region: str = ""
    access_key_id: str = ""
    secret_access_key: str = ""
    session_token: str = ""
    certificates: str = ""
    """Further authorities to trust, as PEM."""

    def __repr__(self) -> str:
        return f"SpoolPlace({self.location!r})"

    @property
    def is_s3(self) -> bool:
        return self.location.startswith(_S3)

    @classmethod
    def from_environment(cls, home: Path, location: str | None = None) -> "SpoolPlace":
        """TOWPATH_SPOOL, unless a `location` is given. Without either, the spool is in the home."""
        location = (os.environ.get("TOWPATH_SPOOL", "") if location is None else location).strip()
        if not location:
            return cls(str(home / "spool"))
        if not re.match(r"\w+:/", location):
            return cls(str(Path(location).expanduser().resolve()))
        if not re.fullmatch(r"s3://[\w.-]+(/(?!\.\.?(/|$))[\w.=-]+)*/?", location, re.ASCII):
            raise Invalid("TOWPATH_SPOOL must be a folder, or s3://BUCKET/PREFIX in letters, digits and . _ - = /")
        place = cls(
            location.rstrip("/"),
            _setting("ENDPOINT").rstrip("/"),
            _setting("REGION") or "us-east-1",
            _setting("ACCESS_KEY_ID"),
            _setting("SECRET_ACCESS_KEY"),
            _setting("SESSION_TOKEN"),
            _certificates(),
        )
        if not (place.access_key_id and place.secret_access_key):
            raise Invalid("A spool in S3 needs TOWPATH_SPOOL_ACCESS_KEY_ID and TOWPATH_SPOOL_SECRET_ACCESS_KEY.")
        if not re.fullmatch(r"(https?://[^@\s/][^@\s]*)?", place.endpoint):
            raise Invalid("TOWPATH_SPOOL_ENDPOINT must be a URL without a login, such as https://minio.example:9000.")
        if not re.fullmatch(r"[\w.-]+", place.region, re.ASCII):
            raise Invalid("TOWPATH_SPOOL_REGION must be a region's name, such as eu-west-1.")
        if not re.fullmatch(r"[!-~]+", place.access_key_id + place.session_token):
            raise Invalid("TOWPATH_SPOOL_ACCESS_KEY_ID or TOWPATH_SPOOL_SESSION_TOKEN has a space or a strange sign.")
        return place


def _setting(name: str) -> str:
    return os.environ.get(f"TOWPATH_SPOOL_{name}", "").strip()


def _certificates() -> str:
    if not (file := _setting("CA_FILE")):
        return ""
    try:
        text = Path(file).expanduser().read_text(errors="replace")
    except OSError as error:
        raise Invalid(f"TOWPATH_SPOOL_CA_FILE: {file} cannot be read: {error.strerror}.") from None
    if "-----BEGIN CERTIFICATE-----" not in text:
        raise Invalid(f"TOWPATH_SPOOL_CA_FILE: {file} holds no certificate in PEM.")
    return text
