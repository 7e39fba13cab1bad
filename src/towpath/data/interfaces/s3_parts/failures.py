"""Our words for a store's errors. The answer to a HEAD has only a status, and the client drops the body of a 5xx."""

import re

from towpath.data.interfaces.base.network import connection_failed
from towpath.data.interfaces.s3_parts.answers import element
from towpath.errors import StepError

_REGION = "The bucket is in another region. Check `region` and `endpoint`."
_LASTING = {
    ("ExpiredToken", "InvalidToken", "TokenRefreshRequired"): "Renew the keys and `session_token`.",
    ("RequestTimeTooSkewed",): "Set the worker's clock.",
    ("PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException"): _REGION,
    ("InvalidObjectState",): "An object is in an archive class, such as Glacier. Restore it first.",
    ("KeyTooLongError",): "A key may have 1,024 bytes. Shorten `path`.",
    ("EntityTooLarge",): "The object is larger than the store takes.",
    ("InvalidRequest",): "The bucket may have Object Lock, or an object to archive more than 5 GB.",
}
_BUSY = ("InternalError", "SlowDown", "ServiceUnavailable", "RequestTimeout", "OperationAborted")


def explain(text: str, server: str, address: str) -> StepError:
    code = found if (found := element("Code", text)).isalnum() else ""
    status = int(stated[1]) if (stated := re.search(r"(?:^|status code: )(\d{3})\b", text)) else 0
    if code == "NoSuchBucket":
        return StepError(f"There is no bucket {server}. Create it, or check `bucket`.")
    if advice := next((advice for codes, advice in _LASTING.items() if code in codes), None):
        return StepError(f"{server} answered {code}. {advice}")
    if code in _BUSY or status == 429 or (status >= 500 and status != 501):
        return StepError(f"{server} answered {code or status}. It is busy or unwell.", retryable=True)
    if status in (401, 403):
        return StepError(f"Access to {address} was refused. Check the keys, and what they are allowed.")
    if status == 301 or "redirect without LOCATION" in text:
        return StepError(f"{server} answered with a redirect. {_REGION}")
    if code or status:
        what = f"{server} answered {code or status}. Check `region`, `endpoint` and that the keys have not expired."
        return StepError(what, retryable=True)
    if re.search(r"InvalidCertificate|invalid peer certificate|CERTIFICATE_VERIFY_FAILED", text):
        return StepError(f"The certificate of {server} is not trusted. Check `endpoint`, or set `ca_file`.")
    if re.search(r"empty path segment|illegal character sequence", text):
        what = f"A key near {address} has `//`, a part `.` or `..`, or a control character, so it cannot be listed."
        return StepError(f"{what} Rename that object, or start `path` with a folder that lacks it.")
    return connection_failed(server, "`endpoint`")
