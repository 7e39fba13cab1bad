"""An alert as a mail, through SMTP."""

import base64
import smtplib
import ssl
from contextlib import closing, suppress
from email import policy
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from typing import Any

from towpath.definitions.alert import Email
from towpath.errors import TowpathError

_TIMEOUT_SECONDS = 15
_ACCEPTANCE_SECONDS = 120
"""A server may scan a mail before it answers, and one that is given up on is often delivered all the same."""


def send_mail(email: Email, password: str | None, message: dict[str, Any], mailed: set[str]) -> None:
    """To the recipients who are not in `mailed`. Those whom the server accepts are added to it."""
    if not (waiting := [each for each in email.to if each not in mailed]):
        return
    domain, trust = email.sender.rpartition("@")[2], ssl.create_default_context()
    # A server on port 465 waits for TLS, and would never greet.
    security = "tls" if email.port == 465 and email.security == "starttls" else email.security
    with closing(
        smtplib.SMTP_SSL(email.host, email.port or 465, domain, timeout=_TIMEOUT_SECONDS, context=trust)
        if security == "tls"
        else smtplib.SMTP(email.host, email.port or 587, domain, timeout=_TIMEOUT_SECONDS)
    ) as server:
        if security == "starttls":
            server.starttls(context=trust)
        server.ehlo_or_helo_if_needed()
        if email.user and password:
            _log_in(server, email.user, password)
        assert server.sock
        server.sock.settimeout(_ACCEPTANCE_SECONDS)
        try:
            refused = server.send_message(_letter(email, message, domain), to_addrs=waiting)
        except smtplib.SMTPRecipientsRefused as error:
            if error.recipients.keys() != set(waiting):  # The server has hung up half-way.
                raise
            refused = error.recipients
        mailed.update(each for each in waiting if each not in refused)
        with suppress(OSError):  # The mail is on its way, however the session ends.
            server.quit()
    if refused:
        which = ", ".join(f"{email.to.index(each) + 1} (SMTP {code})" for each, (code, _) in refused.items())
        raise TowpathError(f"Of the addresses in `to`, the mail server refused number {which}.")


def _letter(email: Email, message: dict[str, Any], domain: str) -> EmailMessage:
    letter = EmailMessage(policy.SMTP.clone(cte_type="7bit"))  # Not every relay takes eight bits.
    letter["From"], letter["To"] = email.sender, ", ".join(email.to)
    letter["Subject"] = f"[Towpath] {message['workflow']}: {message['event'].partition('.')[2]}"
    letter["Date"], letter["Message-ID"] = formatdate(), make_msgid(domain=domain)
    letter["Auto-Submitted"] = "auto-generated"  # Or it gets out-of-office replies.
    letter.set_content(message["text"])
    return letter


def _log_in(server: smtplib.SMTP, user: str, password: str) -> None:
    """smtplib sends only ASCII, whereas PLAIN is defined as UTF-8."""
    if (user + password).isascii():
        server.login(user, password)
        return
    code, reply = server.docmd("AUTH", "PLAIN " + base64.b64encode(f"\0{user}\0{password}".encode()).decode())
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, reply)
