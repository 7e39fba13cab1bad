from typing import Literal

from pydantic import Field

from towpath.definitions.fields import Model


class DagOptions(Model):
    cron: str | None = Field(None, description="Airflow's schedule. Left out, the DAG has none.")
    timezone: str = Field("UTC", description="Of `cron`, and of the runs' dates.")
    connection: str = Field("towpath", description="The id of Airflow's connection.")


class Dag(Model):
    id: str
    does: Literal["run", "deploy", "stop"]
    url: str | None = Field(description="Its grid view. Null unless TOWPATH_AIRFLOW_URL is set.")


class Dags(Model):
    dags: list[Dag]
    has_own_cron: bool = Field(description="Towpath schedules it, so Airflow may not.")


class DagFile(Model):
    file: str
    text: str
    note: str | None
