"""What interfaces share whose clients use Python's own sockets."""

import errno
import logging
import socket
import ssl

from towpath.errors import StepError

LOCAL_HOSTS = (None, "localhost", "127.0.0.1", "::1")
_NO_WAY = (errno.EHOSTUNREACH, errno.EHOSTDOWN, errno.ENETUNREACH, errno.ENETDOWN, errno.EADDRNOTAVAIL, errno.ENOTCONN)


def verifying_context(ca_file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise StepError(f"`ca_file` must be a PEM file with a certificate, and {ca_file} is none.") from None


def authorities(ca_file: str | None) -> str | None:
    """For a client with a TLS library of its own, which may not know where the system keeps them."""
    return ca_file or ssl.get_default_verify_paths().cafile


def explain_connection(error: BaseException, server: str, settings: str) -> StepError | None:
    """None for an error that may as well come from the worker's own disk."""
    if isinstance(error, ssl.SSLCertVerificationError):
        why = error.verify_message.rstrip(".")
        return StepError(f"The certificate of {server} is not trusted ({why}). Check {settings}, or set `ca_file`.")
    if isinstance(error, TimeoutError):
        return StepError(f"The connection to {server} timed out. Check {settings} and `timeout`.", retryable=True)
    lost = isinstance(error, ConnectionError | EOFError | socket.gaierror | ssl.SSLError)
    return connection_failed(server, settings) if lost or getattr(error, "errno", None) in _NO_WAY else None


def connection_failed(server: str, settings: str) -> StepError:
    return StepError(f"The connection to {server} failed. Check {settings} and the network.", retryable=True)


def keep_out_of_logs(logger: str) -> None:
    """Clients log whole URLs and what the server says, and every role can read a step's log."""
    logging.getLogger(logger).setLevel(logging.CRITICAL + 1)
