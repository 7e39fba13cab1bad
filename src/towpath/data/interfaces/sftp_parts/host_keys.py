"""The keys that a resource accepts from its server."""

import base64
import hashlib
import re

_FINGERPRINT = re.compile(r"(?<!\S)(SHA256:[A-Za-z0-9+/]{43})=?(?!\S)")
_PUBLIC_KEY = re.compile(r"(?<!\S)(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp\d+)\s+(AAAA[A-Za-z0-9+/]+=*)(?!\S)")


def trusted_keys(text: str) -> dict[str, str | None]:
    """By fingerprint, each key's type if the text tells it."""
    keys: dict[str, str | None] = {}
    for line in map(str.strip, text.splitlines()):
        if not line or line.startswith("#"):
            continue
        if line.startswith("@"):
            raise ValueError("lines with @revoked or @cert-authority are not supported; give the server's own key")
        if key := _PUBLIC_KEY.search(line):
            hashed = hashlib.sha256(base64.b64decode(key[2])).digest()
            keys["SHA256:" + base64.b64encode(hashed).decode().rstrip("=")] = key[1]
        elif fingerprint := _FINGERPRINT.search(line):
            keys.setdefault(fingerprint[1], None)
        else:
            raise ValueError("give a line of known_hosts, or a fingerprint that starts with SHA256:")
    return keys
