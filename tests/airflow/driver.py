"""Runs in Airflow's own environment: one DAG run for each line of JSON. Starting is slow, so one process does all."""

import json
import os
import sys
from datetime import datetime, timedelta

answers = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)

from airflow.dag_processing.dagbag import DagBag  # noqa: E402
from airflow.serialization.definitions.dag import SerializedDAG  # noqa: E402
from airflow.utils.db import initdb  # noqa: E402
from airflow.utils.types import DagRunType  # noqa: E402

create_dagrun = SerializedDAG.create_dagrun


def dag_run(dag, conf=None, at=None, scheduled=False):
    def create(self, **given):
        """`dag.test()` makes only manual runs."""
        as_scheduler = {"run_type": DagRunType.SCHEDULED, "run_id": f"scheduled__{at}"} if scheduled else {}
        return create_dagrun(self, **given | as_scheduler)

    SerializedDAG.create_dagrun = create
    for task in dag.tasks:
        task.retry_delay = timedelta(0)
    run = dag.test(run_conf=conf, logical_date=at and datetime.fromisoformat(at))
    tasks = {
        each.task_id: {
            "state": each.state,
            "tries": each.try_number,
            "link": each.xcom_pull(each.task_id, key="_link_RunLink"),
        }
        for each in run.get_task_instances()
    }
    return {"state": run.state, "description": dag.description, **tasks}


initdb()
for line in sys.stdin:
    asked, bag = json.loads(line), DagBag(os.environ["AIRFLOW__CORE__DAGS_FOLDER"])
    assert not bag.import_errors, bag.import_errors
    print(json.dumps(dag_run(bag.dags[asked.pop("dag")], **asked)), file=answers)
