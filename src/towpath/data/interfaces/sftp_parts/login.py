"""An SSH connection to a verified server. A bare `Transport` knows nothing of ~/.ssh, an agent or a configuration."""

import io
import socket
from contextlib import suppress
from typing import TYPE_CHECKING

import paramiko

from towpath.data.interfaces.sftp_parts.host_keys import trusted_keys
from towpath.definitions.fields import seconds
from towpath.errors import StepError

if TYPE_CHECKING:
    from towpath.data.interfaces.sftp import SftpSettings

_WINDOW_BYTES = 8 << 20


def verified_transport(settings: "SftpSettings", server: str) -> paramiko.Transport:
    """A server shows one of its keys at a time, and a fingerprint does not tell which type to ask for."""
    trusted = trusted_keys(settings.host_key or "")
    shown: dict[str, str] = {}
    while True:
        try:
            transport = _handshake(settings, set(trusted.values()), set(shown))
        except (paramiko.SSHException, EOFError, OSError):
            if shown:
                raise _untrusted(server, shown, is_set=True) from None
            raise
        key = transport.get_remote_server_key()
        if key.fingerprint in trusted:
            return transport
        transport.close()
        is_new, shown[key.get_name()] = key.get_name() not in shown, key.fingerprint
        if not is_new or None not in trusted.values():
            raise _untrusted(server, shown, is_set=bool(trusted))


def _handshake(settings: "SftpSettings", wanted: set[str | None], seen: set[str]) -> paramiko.Transport:
    patience = seconds(settings.timeout)
    connection = socket.create_connection((settings.host, settings.port), patience)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    transport = paramiko.Transport(connection, default_window_size=_WINDOW_BYTES)
    transport.banner_timeout = transport.handshake_timeout = transport.auth_timeout = patience
    transport.set_keepalive(30)  # It is idle while a step works on the last file, and a firewall may forget it.
    options = transport.get_security_options()
    untried = [each for each in options.key_types if _key_type(each) not in seen]
    options.key_types = sorted(untried, key=lambda each: _key_type(each) not in wanted)
    # GCM needs no second pass for a MAC. CBC has known weaknesses.
    options.ciphers = sorted(
        (each for each in options.ciphers if "cbc" not in each), key=lambda each: "gcm" not in each
    )
    try:
        transport.start_client(timeout=patience)
        transport.get_remote_server_key()  # It raises if the time ran out.
    except BaseException:
        transport.close()
        raise
    return transport


def _key_type(algorithm: str) -> str:
    return "ssh-rsa" if algorithm.startswith("rsa-") else algorithm


def _untrusted(server: str, shown: dict[str, str], *, is_set: bool) -> StepError:
    presented = " and ".join(f"{fingerprint} ({kind})" for kind, fingerprint in shown.items())
    what = (
        f"The host key of {server} is not the one in `host_key`: it was changed, or someone is posing as the server."
        if is_set
        else f"{server} cannot be verified without `host_key`."
    )
    return StepError(
        f"{what} The server presented {presented}. No login was sent. Ask the server's operator whether that"
        " fingerprint is right, and only then put it in `host_key`."
    )


def log_in(transport: paramiko.Transport, settings: "SftpSettings", server: str) -> None:
    """With both a key and a password, the server may ask for either, or for both."""
    if settings.private_key:
        with suppress(paramiko.AuthenticationException):
            transport.auth_publickey(settings.user, _private_key(settings.private_key, settings.passphrase))
    if settings.password and not transport.is_authenticated():
        with suppress(paramiko.AuthenticationException):
            transport.auth_password(settings.user, settings.password)
    if not transport.is_active():
        raise ConnectionError
    if not transport.is_authenticated():
        raise StepError(f"{server} refused the login. Check `user`, and `password` or `private_key`.")


def _private_key(text: str, passphrase: str | None) -> paramiko.PKey:
    """paramiko reads a key only if it is told the type, and reads no PKCS #8."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

    load = serialization.load_ssh_private_key if "OPENSSH" in text else serialization.load_pem_private_key
    with suppress(ValueError, TypeError, UnsupportedAlgorithm, paramiko.SSHException):
        key = load(text.strip().encode() + b"\n", passphrase.encode() if passphrase else None)
        if isinstance(key, rsa.RSAPrivateKey):
            return paramiko.RSAKey(key=key)
        if isinstance(key, ec.EllipticCurvePrivateKey):
            return paramiko.ECDSAKey(vals=(key, key.public_key()))
        if isinstance(key, ed25519.Ed25519PrivateKey):
            form = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
            return paramiko.Ed25519Key(file_obj=io.StringIO(key.private_bytes(*form).decode()))
    raise StepError(
        "`private_key` was refused. It must be the whole text of an Ed25519, ECDSA or RSA key in OpenSSH's format or"
        " PEM, with `passphrase` if and only if it is encrypted."
    )
