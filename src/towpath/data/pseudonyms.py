"""Keyed pseudonyms. Stored ones must stay valid, so nothing here may change what a key and a value give."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import polars as pl

from towpath.errors import StepError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

SHORTEST_KEY = 16
_SAMPLE_ROWS = 2_000
_BLOCK = 16
_END = b"\x80"


def check_key(key: str) -> None:
    if len(key.strip()) < SHORTEST_KEY:
        raise StepError(
            f"`key` is {'too short' if key.strip() else 'empty'}, so it could be guessed. Give the secret at least"
            f" {SHORTEST_KEY} random characters, such as those of `openssl rand -hex 32`."
        )


def hashed(text: pl.Series, key: str, audience: str) -> pl.Series:
    """Where the first rows show that most values come again, each is hashed once."""
    if len(text) < 2 * _SAMPLE_ROWS or 2 * (sample := text.head(_SAMPLE_ROWS)).n_unique() > sample.count():
        return _hashed(text, key, audience)
    distinct = text.unique()
    return text.replace_strict(distinct, _hashed(distinct, key, audience), return_dtype=pl.String)


def _hashed(text: pl.Series, key: str, audience: str) -> pl.Series:
    import polars_hash

    trimmed = _tidied(text)
    try:
        key = _derived(key, "hmac", audience, 32).hex() if audience else key
        pseudonyms = trimmed.to_frame("value").select(polars_hash.col("value").chash.hmac_sha256(key=key)).to_series()
    except (pl.exceptions.PolarsError, UnicodeError):
        # Polars' message can hold the plan, and the plan holds the key.
        raise StepError("The values could not be pseudonymised with this key.") from None
    empty = trimmed == ""
    return pseudonyms.scatter(empty.arg_true(), "") if empty.any() else pseudonyms


def encrypted(text: pl.Series, key: str, audience: str) -> pl.Series:
    cipher = _cipher(key, audience)

    def encrypt(value: str) -> str:
        # Padding hides the exact length, which could single out a name.
        data = value.encode() + _END
        return cipher.encrypt(data + bytes(-len(data) % _BLOCK), None).hex()

    return _map_filled(_tidied(text), encrypt)


def decrypted(text: pl.Series, key: str, audience: str) -> pl.Series:
    """Null for a value that was not made with this key and audience."""
    from cryptography.exceptions import InvalidTag

    cipher = _cipher(key, audience)

    def decrypt(pseudonym: str) -> str | None:
        try:
            return cipher.decrypt(bytes.fromhex(pseudonym), None).rpartition(_END)[0].decode()
        except (InvalidTag, ValueError):
            return None

    return _map_filled(text.str.strip_chars(), decrypt)


def _cipher(key: str, audience: str) -> "AESSIV":
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    return AESSIV(_derived(key, "aes_siv", audience, 64))


def _derived(key: str, method: str, audience: str, size: int) -> bytes:
    """Not the HMAC of the audience under the key: that is the pseudonym of a cell which holds the audience."""
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    derivation = HKDF(SHA256(), size, salt=b"towpath pseudonyms", info=f"{method}:{audience}".encode())
    return derivation.derive(key.encode(errors="surrogateescape"))


def _map_filled(text: pl.Series, function: Callable[[str], str | None]) -> pl.Series:
    distinct = text.drop_nulls().unique()
    results = pl.Series([value and function(value) for value in distinct], dtype=pl.String)
    return text.replace(distinct, results)


def _tidied(text: pl.Series) -> pl.Series:
    """Trimmed, and in NFC. That costs more than hashing, and leaves ASCII without white space at its ends as it is."""
    ends_low = text.cast(pl.Binary).bin.get(-1, null_on_oob=True) <= ord(" ")
    untidy = (text < "!") | ends_low | (text.str.len_bytes() != text.str.len_chars())
    if not untidy.any():
        return text
    positions = untidy.arg_true()
    trimmed = text.gather(positions).str.strip_chars()
    beyond_ascii = (trimmed.str.len_bytes() != trimmed.str.len_chars()).arg_true()
    trimmed.scatter(beyond_ascii, trimmed.gather(beyond_ascii).str.normalize("NFC"))
    return text.clone().scatter(positions, trimmed)
