"""Sending alerts, at least once, with retries for about a day."""

import asyncio
import json
import logging
import smtplib
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from towpath.definitions.alert import Alert, secret_name
from towpath.engine.context import Secrets
from towpath.errors import TowpathError
from towpath.expressions import lookups
from towpath.expressions.retry_after import asked_wait
from towpath.planning.resolve import LookUp
from towpath.store import Store, StoreError
from towpath.store.alerts import Delivery
from towpath.store.run_locks import HIDDEN
from towpath.triggers.mail import send_mail
from towpath.triggers.registry import Registry

MAX_ATTEMPTS = 35
_AT_ONCE = 16
_TIMEOUT_SECONDS = 15
_LONGEST_PAUSE_SECONDS = 3600

log = logging.getLogger(__name__)


class Undelivered(NamedTuple):
    why: str
    """In words that cannot hold the address: that may be a secret."""
    asked_wait: float = 0


class Alerts:
    def __init__(self, store: Store, registry: Registry, secrets: Secrets) -> None:
        self._store, self._registry, self._secrets = store, registry, secrets
        self._sending: dict[int, asyncio.Task[None]] = {}
        self._mailed: dict[int, set[str]] = {}
        """By delivery, the recipients who have it while another is refused."""
        self._mailers = ThreadPoolExecutor(_AT_ONCE, "mail")
        """A mail server that hangs would use up the loop's own few threads, which logins and transfers need."""

    def raise_for(self, occasion: str, message: dict[str, Any], look_up: LookUp) -> None:
        for alert in self._registry.alerts:
            if occasion in alert.on and (not alert.workflows or message["workflow"] in alert.workflows):
                stored = json.dumps(message | {"alert": alert.name, "values": _values(alert, look_up)})
                for channel in channels(alert):
                    self._store.alerts.add(alert.name, channel, stored)

    def send_due(self) -> None:
        for delivery in self._store.alerts.due(time.time(), _AT_ONCE):
            if delivery.id not in self._sending and len(self._sending) < _AT_ONCE:
                self._sending[delivery.id] = asyncio.create_task(self._deliver(delivery))

    def stop(self) -> None:
        for task in self._sending.values():
            task.cancel()

    async def _deliver(self, delivery: Delivery) -> None:
        try:
            await self._store.durable()
            alert = next((each for each in self._registry.alerts if each.name == delivery.alert), None)
            if alert is None or delivery.channel not in channels(alert):
                self._store.alerts.note_attempt(delivery.id, "The alert no longer has this destination.", None)
                return
            mailed = self._mailed.pop(delivery.id, set())
            message = json.loads(delivery.message) | {"id": delivery.id}
            error, wait = await self.send(alert, delivery.channel, message, mailed) or (None, 0)
            if error and self._store.locks.guards(f"alert/{alert.name}"):
                error = f"{HIDDEN} A test of the alert shows them."
            if (again := error and delivery.attempts + 1 < MAX_ATTEMPTS) and mailed:
                self._mailed[delivery.id] = mailed
            pause = min(max(2**delivery.attempts, wait), _LONGEST_PAUSE_SECONDS)
            self._store.alerts.note_attempt(delivery.id, error, time.time() + pause if again else None)
            if error:
                log.warning("The alert '%s' was not delivered by %s: %s", alert.name, delivery.channel, error)
        except StoreError:
            return  # It is still due.
        finally:
            del self._sending[delivery.id]
        self.send_due()

    async def send(
        self, alert: Alert, channel: str, message: dict[str, Any], mailed: set[str] | None = None
    ) -> Undelivered | None:
        import httpx2

        from towpath.outside.http import AsyncClient

        message = _worded(alert, dict(message))
        try:
            if channel == "email" and alert.email:
                password = alert.email.password and self._filled(alert.email.password)
                await asyncio.get_running_loop().run_in_executor(
                    self._mailers, send_mail, alert.email, password, message, set() if mailed is None else mailed
                )
                return None
            url = self._filled(alert.webhook or "")
            async with (
                asyncio.timeout(_TIMEOUT_SECONDS),
                # Without TLS, a proxy would see the message and the address, which may be a secret.
                AsyncClient(timeout=None, trust_env=url.startswith("https:")) as client,
                client.stream("POST", url, json=message) as response,
            ):
                if response.is_success:
                    return None
                return Undelivered(f"The answer was HTTP {response.status_code}.", asked_wait(response.headers))
        except TowpathError as error:
            return Undelivered(str(error))
        except (smtplib.SMTPException, ssl.SSLError) as error:
            return Undelivered(f"{type(error).__name__}: {error}")
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            return Undelivered(f"The destination could not be reached ({type(error).__name__}).")

    def _filled(self, text: str) -> str:
        return self._secrets.get(name) if (name := secret_name(text)) else text


def _worded(alert: Alert, message: dict[str, Any]) -> dict[str, Any]:
    """Only as it is sent, since the alert may be encrypted. It never fails for its words: no value shows as a dash."""
    own = {"alert.event": message["event"], "alert.text": message["text"], "workflow.name": message["workflow"]}
    values = message.pop("values", {}) | own
    return message | {"text": lookups.fill(alert.message or "${alert.text}", lambda name: values.get(name, "-"))}


def _values(alert: Alert, look_up: LookUp) -> dict[str, str]:
    found = {name: look_up(name) for name in lookups.names(alert.message or "") if not name.startswith("alert.")}
    return {name: str(value) for name, value in found.items() if value is not None}


def channels(alert: Alert) -> list[str]:
    return [name for name, destination in (("webhook", alert.webhook), ("email", alert.email)) if destination]
