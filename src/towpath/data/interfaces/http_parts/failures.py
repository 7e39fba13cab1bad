"""Our words for what went wrong. They never quote an answer, which may repeat a cell or a secret."""

import ssl

import httpx2

from towpath.data.interfaces.base.network import connection_failed, explain_connection
from towpath.data.interfaces.http_parts.settings import HttpSettings
from towpath.errors import StepError

_ADVICE = {
    202: "The content is not ready yet.",
    207: "It may have taken only some of the rows. The server's log has more.",
    **dict.fromkeys((301, 302), "A write does not follow it, as the rows would stay behind. Check `url`."),
    303: "It may have taken the rows, or lead to a login. Check the server before you retry.",
    401: "The login was refused. Check the resource's credentials.",
    403: "Access was refused. Check the resource's credentials, what they are allowed, and how often.",
    404: "Check `url`.",
    405: "Check `url`, and for writing `method`.",
    413: "Lower `batch_rows`.",
    415: "Check `format`, or set Content-Type in `headers`.",
    429: "It limits requests. Run it again later, or raise `retries`.",
}


class BadStatus(StepError):
    def __init__(self, status: int, place: str) -> None:
        passing = status >= 500 or status in (202, 408, 429)
        advice = _ADVICE.get(status) or ("The server's log has more." if passing else "Check the resource's settings.")
        answer = f"{status} {httpx2.codes.get_reason_phrase(status)}".strip()
        super().__init__(f"{place} answered {answer}. {advice}", retryable=passing)
        self.status = status


def check_framed(response: httpx2.Response, settings: HttpSettings) -> None:
    """For a body that does not show by itself where it ends. An empty one never does."""
    is_framed = response.status_code == 204 or response.headers.keys() & {"content-length", "transfer-encoding"}
    if not (is_framed or settings.allow_unframed):
        raise StepError(
            f"{settings.shown_url} sends neither a length nor chunks, so a cut connection would pass for the end of"
            " the data. To read it all the same, set `allow_unframed: true`."
        )


def distrust(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error


def explain(error: httpx2.HTTPError | httpx2.InvalidURL, place: str, setting: str = "`url`") -> StepError:
    if isinstance(error, httpx2.InvalidURL):
        return StepError(f"A URL for {place} is not valid. Check {setting}, and with `paging` also `next_field`.")
    if isinstance(error, httpx2.DecodingError):
        return StepError(f"The compressed answer of {place} is damaged, or the connection was cut.", retryable=True)
    cause = TimeoutError() if isinstance(error, httpx2.TimeoutException) else distrust(error) or error
    return explain_connection(cause, place, setting) or connection_failed(place, setting)
