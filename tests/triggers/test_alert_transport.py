"""How alerts travel: through a proxy, and under TLS."""

import asyncio
import os
import smtplib
import ssl

import pytest
from aiosmtpd.smtp import SMTP, AuthResult
from harness import authority

from towpath.definitions.alert import Alert
from towpath.triggers.alerts import Alerts

MESSAGE = {"event": "run.failed", "text": "It has failed.", "workflow": "nightly"}


async def send(channel, destination):
    alert = Alert.model_validate({"kind": "alert", "name": "told", channel: destination})
    return await Alerts(None, None, {"mail": "pässword"}).send(alert, channel, MESSAGE)


def port_of(server):
    return server.sockets[0].getsockname()[1]


@pytest.fixture
def tls(tmp_path, monkeypatch):
    certificate, key = authority(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


@pytest.mark.parametrize(
    ("scheme", "no_proxy", "asked"),
    [("https", "", ("proxy", b"CONNECT")), ("https", "127.0.0.1", ("hook", b"POST")), ("http", "", ("hook", b"POST"))],
)
def test_a_webhook_uses_the_proxy_only_under_tls_and_unless_it_is_exempt(tls, monkeypatch, scheme, no_proxy, asked):
    requests = []

    def answering(name, status):
        async def answer(reader, writer):
            requests.append((name, (await reader.readuntil(b"\r\n\r\n")).split()[0]))
            writer.write(b"HTTP/1.1 %d -\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)
            await reader.read()
            writer.close()

        return answer

    async def scenario():
        proxy = await asyncio.start_server(answering("proxy", 403), "127.0.0.1", 0)
        hook = await asyncio.start_server(
            answering("hook", 200), "127.0.0.1", 0, ssl=tls if scheme == "https" else None
        )
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{port_of(proxy)}")
        monkeypatch.setenv("NO_PROXY", no_proxy)
        async with proxy, hook:
            return await send("webhook", f"{scheme}://127.0.0.1:{port_of(hook)}/")

    undelivered = asyncio.run(scenario())
    assert (requests, bool(undelivered)) == ([asked], asked[0] == "proxy")


def mail_to_port_465(tls, monkeypatch, settings):
    """The server listens on a free port, to which the connection is led."""
    seen = []

    class Inbox:
        async def handle_DATA(self, server, session, envelope):
            seen.append(envelope.rcpt_tos)
            return "250 OK"

    def log_in(server, session, envelope, mechanism, login):
        seen.append(login.password.decode())
        return AuthResult(success=True)

    async def scenario():
        options = {"hostname": "localhost", "authenticator": log_in, "auth_require_tls": False}
        server = await asyncio.get_running_loop().create_server(
            lambda: SMTP(Inbox(), **options), "127.0.0.1", 0, ssl=tls
        )
        connect = smtplib.SMTP._get_socket

        def redirected(client, host, port, timeout):
            seen.append(port)
            return connect(client, host, port_of(server), timeout)

        monkeypatch.setattr(smtplib.SMTP, "_get_socket", redirected)
        email = {"to": "ops@example.org", "from": "node@example.org", "host": "127.0.0.1"}
        async with server:
            return await send("email", email | {"user": "node", "password": "${secrets.mail}"} | settings)

    return asyncio.run(scenario()), seen


@pytest.mark.parametrize("settings", [{"security": "tls"}, {"port": 465}])
def test_mail_on_port_465_is_under_tls_from_its_first_byte(tls, monkeypatch, settings):
    assert mail_to_port_465(tls, monkeypatch, settings) == (None, [465, "pässword", ["ops@example.org"]])


def test_a_mail_server_that_is_not_trusted_gets_no_password(tls, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    undelivered, seen = mail_to_port_465(tls, monkeypatch, {"port": 465})
    assert ("CERTIFICATE_VERIFY_FAILED" in undelivered.why, seen) == (True, [465])
