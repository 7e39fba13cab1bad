"""Authenticated encryption as text. Each piece is bound to its `place`, so that it opens nowhere else."""

import os
from base64 import b64decode, b64encode


def encrypt(key: bytes, data: bytes, place: str) -> str:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    nonce = os.urandom(12)
    return b64encode(nonce + AESGCM(key).encrypt(nonce, data, place.encode())).decode()


def decrypt(key: bytes, text: str, place: str) -> bytes | None:
    """None if the key is wrong, or the text was changed or moved."""
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    try:
        data = b64decode(text)
        return AESGCM(key).decrypt(data[:12], data[12:], place.encode())
    except (InvalidTag, ValueError):
        return None
