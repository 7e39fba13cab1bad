"""The certificates with which the parts of a cluster know each other."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import get_args

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from towpath.errors import Conflict
from towpath.executors.cluster.settings import AUTHORITY, Part

_BOTH_WAYS = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])


def make_certificates(folder: Path, days: int) -> datetime:
    """Return when they expire. The authority's key is not kept, so nobody can add a certificate later."""
    names = {AUTHORITY, *(f"{part}.pem" for part in get_args(Part))}
    if any((folder / name).exists() for name in names):
        raise Conflict(f"{folder} has certificates already. Make new ones in another folder.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    now, signer = datetime.now(UTC), ec.generate_private_key(ec.SECP256R1())
    expiry, issuer = now + timedelta(days), _name("Towpath cluster")

    def signed(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> bytes:
        serial, since = x509.random_serial_number(), now - timedelta(hours=1)
        draft = x509.CertificateBuilder(issuer, subject, key.public_key(), serial, since, expiry)
        draft = draft.add_extension(x509.BasicConstraints(ca=key is signer, path_length=None), critical=True)
        draft = draft if key is signer else draft.add_extension(_BOTH_WAYS, critical=False)
        return draft.sign(signer, SHA256()).public_bytes(Encoding.PEM)

    (folder / AUTHORITY).write_bytes(signed(issuer, signer))
    for part in get_args(Part):
        key, file = ec.generate_private_key(ec.SECP256R1()), folder / f"{part}.pem"
        file.touch(mode=0o600)
        file.write_bytes(
            signed(_name(part), key) + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        )
    return expiry


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])
