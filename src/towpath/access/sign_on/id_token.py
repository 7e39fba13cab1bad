"""Checking an ID token, as section 3.1.3.7 of OpenID Connect Core says."""

import time
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from joserfc import jwk, jws
from joserfc.errors import JoseError

from towpath.errors import Unauthenticated

ALGORITHMS = (*(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA", "Ed25519")
"""Neither `none` nor those with a shared secret."""
_SKEW_SECONDS = 60
_LEAST_RSA_BITS = 2048
_MALFORMED = (JoseError, ValueError, TypeError, KeyError)


class _Required(msgspec.Struct):
    iss: str
    sub: Annotated[str, msgspec.Meta(pattern=r"\A[ -~]{1,255}\Z")]
    aud: str | list[str]
    exp: float
    iat: float
    nonce: str
    nbf: float = 0
    azp: str | None = None


def signing_keys(published: list[dict[str, Any]]) -> list[jwk.Key]:
    """One key that cannot be used does not spoil the others."""
    keys = []
    for each in published:
        if each.get("use", "sig") == "sig" and each.get("kty") in ("RSA", "EC", "OKP"):
            with suppress(*_MALFORMED):
                key = jwk.import_key(each)
                if not isinstance(key, jwk.RSAKey) or key.public_key.key_size >= _LEAST_RSA_BITS:
                    keys.append(key)
    return keys


def verified(token: str, keys: list[jwk.Key], issuer: str, client_id: str, nonce: str) -> dict[str, Any]:
    payload, now = _signed_payload(token, keys), time.time()
    try:
        claims = msgspec.json.decode(payload, type=_Required)
    except msgspec.DecodeError as error:
        raise _refused(f"is incomplete: {error}") from None
    audiences = {claims.aud} if isinstance(claims.aud, str) else set(claims.aud)
    if claims.iss != issuer:
        raise _refused("is from another issuer")
    if client_id not in audiences or ({claims.azp} if claims.azp else audiences) != {client_id}:
        raise _refused("is for another client")
    if claims.nonce != nonce:
        raise _refused("belongs to another login")
    if now > claims.exp + _SKEW_SECONDS:
        raise _refused("has expired. Check the clocks of both servers")
    if now < max(claims.iat, claims.nbf) - _SKEW_SECONDS:
        raise _refused("is not valid yet. Check the clocks of both servers")
    return msgspec.json.decode(payload, type=dict[str, Any])


def _signed_payload(token: str, keys: list[jwk.Key]) -> bytes:
    registry = jws.JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)
    registry.max_header_length = 2**14  # Some providers put their certificates there.
    try:
        signed = jws.extract_compact(token.encode(), registry=registry)
        algorithm, key_id = signed.headers()["alg"], signed.headers().get("kid")
    except (*_MALFORMED, AttributeError):
        raise _refused("cannot be read. It must be signed, and not encrypted") from None
    if algorithm not in ALGORITHMS:
        raise _refused("must be signed with a key pair, as with RS256")
    for key in keys:
        with suppress(*_MALFORMED):
            if key_id in (None, key.kid) and jws.validate_compact(signed, key, registry=registry):
                return signed.payload
    raise _refused("is not signed by any key that the provider publishes")


def _refused(reason: str) -> Unauthenticated:
    return Unauthenticated(f"The provider's ID token {reason}.")
