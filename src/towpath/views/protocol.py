"""What the API and its client agree on beyond the models."""

from towpath import errors

PREFIX = "/api/v1"
RECEIPT_SUFFIX = ".receipt.json"
"""Of the file that is saved beside a delivered one."""
HEADERS = {"idempotency_key": "Idempotency-Key", "if_match": "If-Match", "content_type": "Content-Type"}
"""The arguments that travel as headers."""
UNLOCK_HEADER = "Towpath-Unlock"
"""Any request may carry tickets for encrypted definitions in it, separated by commas."""

STATUSES: dict[type[errors.TowpathError], int] = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.Locked: 423,
    errors.NotFound: 404,
    errors.Stale: 412,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Invalid: 422,
    errors.Throttled: 429,
    errors.Unavailable: 503,
    errors.TowpathError: 400,
}
"""The first that an error is an instance of decides."""
