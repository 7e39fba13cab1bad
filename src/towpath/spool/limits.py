"""How much others may put in the spool."""

import os
from contextlib import suppress

from towpath.errors import TowpathError


def max_upload_gb() -> float:
    """For an upload, a webhook's body and a partner's file."""
    with suppress(ValueError):
        if (limit := float(os.environ.get("TOWPATH_MAX_UPLOAD_GB", "").strip() or 50)) >= 0:
            return limit
    raise TowpathError("The server's TOWPATH_MAX_UPLOAD_GB must be a number of gigabytes, such as 50 or 0.5.")
