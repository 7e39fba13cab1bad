from datetime import datetime
from typing import Literal

from pydantic import Field

from towpath.definitions.fields import Model


class Chart(Model):
    run: str
    workflow: str
    step: str
    type: Literal["bar", "line", "table"]
    title: str
    columns: list[str] = Field(description="In a bar or line chart, the first has the labels and each other a series.")
    rows: list[list[str | None]] = Field(description="Cells as text. In a series, each is a number or blank.")


class Dashboard(Model):
    """The charts of a workflow's latest completed run."""

    workflow: str
    run: str
    finished_at: datetime | None
    charts: list[Chart] = []
    refusal: str | None = Field(None, description="Why the caller gets no charts.")
