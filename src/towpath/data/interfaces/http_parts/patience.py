"""When a request is tried again, and after how long."""

import random
from collections.abc import Callable
from time import sleep

import httpx2

from towpath.data.interfaces.http_parts.failures import distrust
from towpath.data.interfaces.http_parts.settings import HttpSettings
from towpath.definitions.fields import seconds
from towpath.errors import StepError
from towpath.expressions.retry_after import asked_wait, is_used_up

_BUSY = (408, 429, 502, 503, 504)
_FIRST_WAIT = 0.5


def patiently(send: Callable[[], httpx2.Response], settings: HttpSettings) -> httpx2.Response:
    """The first answer that is not about being busy, or else the last."""
    longest, may_be_at_work = seconds(settings.max_wait), False
    tries = 0
    while True:
        wait = min(_FIRST_WAIT * 2**tries * random.uniform(0.75, 1.25), longest)
        try:
            response = send()
        except httpx2.TransportError as error:
            if tries == settings.retries or distrust(error):
                raise
            may_be_at_work = True
        else:
            # A server answers 409 to an Idempotency-Key whose first request it is still working on.
            busy = _is_busy(response) or (response.status_code == 409 and may_be_at_work)
            if not busy or tries == settings.retries:
                return response
            response.close()
            may_be_at_work |= response.status_code in (502, 504)
            if (wait := max(wait, asked_wait(response.headers))) > longest:
                what = f"{settings.shown_url} answered {response.status_code} and asks for a wait of {wait:,.0f}s."
                raise StepError(f"{what} Run it again later, or raise `max_wait`.", retryable=True)
        sleep(wait)
        tries += 1


def _is_busy(response: httpx2.Response) -> bool:
    """Some APIs, such as GitHub's, tell of a rate limit with 403."""
    limited = "retry-after" in response.headers or is_used_up(response.headers)
    return response.status_code in _BUSY or (response.status_code == 403 and limited)
