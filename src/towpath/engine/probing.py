"""Asking a worker about a resource, outside any run."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from towpath.definitions.document import Document
from towpath.engine.engine import Engine
from towpath.errors import Conflict
from towpath.jobs import Job
from towpath.planning.plan import Settings
from towpath.planning.resolve import Resolved
from towpath.planning.resources import checked_settings, resolve_alone

_PATIENCE_SECONDS = 600


def settings_alone(engine: Engine, checked: tuple[Settings, list[str]], params: Mapping[str, Any]) -> Resolved:
    refs = engine.references.values(checked[1])
    return resolve_alone(checked[0], engine.secrets.get, engine.secrets.node_key, refs, params)


async def probe(
    engine: Engine, resource: Document, job: Callable[[dict[str, Any]], Job], params: Mapping[str, Any] | None = None
) -> Any:
    """The value that the job gives for the resource's settings."""
    resolved = settings_alone(engine, checked_settings(resource), params or {})
    try:
        outcome = await asyncio.wait_for(engine.executor.run(job(resolved.values)), _PATIENCE_SECONDS)
    except TimeoutError:
        raise Conflict(f"The resource '{resource.name}' gave no answer in {_PATIENCE_SECONDS} s.") from None
    if error := outcome.error:
        for secret in sorted(filter(None, resolved.secrets), key=len, reverse=True):
            error = error.replace(secret, "***")
        raise Conflict(error)
    return outcome.value
