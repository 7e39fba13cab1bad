from datetime import datetime

from pydantic import Field

from towpath.definitions.fields import Model


class DataView(Model):
    """What a `kibana` step has made."""

    workflow: str
    step: str
    run: str
    run_at: datetime | None = Field(description="When that run was created.")
    name: str
    index: str
    url: str = Field(pattern=r"^https?://", description="Opens it in Kibana's Discover, which has its own login.")
