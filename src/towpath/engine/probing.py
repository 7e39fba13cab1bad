"""Asking a worker about a resource, outside any run."""

import asyncio
from collections.abc import Callable
from typing import Any

from towpath.definitions.document import Document
from towpath.engine.engine import Engine
from towpath.errors import Conflict
from towpath.jobs import Job
from towpath.planning.resources import resolve_alone

_PATIENCE_SECONDS = 600


async def probe(engine: Engine, resource: Document, job: Callable[[dict[str, Any]], Job]) -> Any:
    """The value that the job gives for the resource's settings."""
    resolved = resolve_alone(resource, engine.secrets.get, engine.secrets.node_key)
    try:
        outcome = await asyncio.wait_for(engine.executor.run(job(resolved.values)), _PATIENCE_SECONDS)
    except TimeoutError:
        raise Conflict(f"The resource '{resource.name}' gave no answer in {_PATIENCE_SECONDS} s.") from None
    if error := outcome.error:
        for secret in sorted(filter(None, resolved.secrets), key=len, reverse=True):
            error = error.replace(secret, "***")
        raise Conflict(error)
    return outcome.value
