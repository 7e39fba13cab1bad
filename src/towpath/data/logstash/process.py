"""Running Logstash apart from any other on its machine."""

import json
import shutil
import signal
import socket
from contextlib import suppress
from pathlib import Path

import httpx2

from towpath.data.interfaces.base.network import keep_out_of_logs
from towpath.data.logstash.pipeline import Pipeline
from towpath.data.logstash.queues import claimed_queue
from towpath.data.programs import Check, Program
from towpath.sdk import Step

_LOOPBACK = "127.0.0.1"
_PIPELINE_ID = "towpath"
_CHECK_SECONDS, _START_SECONDS, _DRAIN_SECONDS = 10, 300, 60
_ENDED_AS_ASKED = (0, -signal.SIGTERM, 128 + signal.SIGTERM)


def keep_running(program: str, pipeline: Pipeline, step: Step) -> None:
    if not pipeline.consumer:
        _run(program, pipeline, None, step)
        return
    with claimed_queue(step.lasting / "logstash" / pipeline.consumer) as queue:
        if _run(program, pipeline, queue, step):
            shutil.rmtree(queue)  # Its last page still holds events that were delivered.
        else:
            step.log(f"Events may wait in {queue}. A later start on this machine delivers them.", level="warning")


def _run(program: str, pipeline: Pipeline, queue: Path | None, step: Step) -> bool:
    """Whether the pipeline was running when it was stopped, and has had the time to empty its queue."""
    folder, port, was_running = step.scratch, _free_port(), False

    def is_running(seconds: float) -> bool:
        nonlocal was_running
        return (was_running := _is_running(port, seconds))

    (folder / "pipeline.conf").write_text(pipeline.text, encoding="utf-8")
    # In place of the installation's, which may lock the API or log the pipeline with its secrets filled in.
    (folder / "logstash.yml").write_text(settings_for(pipeline, queue), encoding="utf-8")
    flags = {
        "path.settings": folder,
        "path.config": folder / "pipeline.conf",
        "path.data": folder / "data",
        "path.logs": folder / "logs",
        "api.http.host": _LOOPBACK,
        "api.http.port": port,
    }
    arguments = [program, *(part for name, value in flags.items() for part in (f"--{name}", str(value)))]
    keep_out_of_logs("httpx2")
    check = Check(is_running, _CHECK_SECONDS, _START_SECONDS)
    status = Program(arguments, str(folder), pipeline.environment, step).keep_running(check, _DRAIN_SECONDS)
    return was_running and status in _ENDED_AS_ASKED


def settings_for(pipeline: Pipeline, queue: Path | None) -> str:
    settings: dict[str, object] = {"pipeline.id": _PIPELINE_ID}
    if pipeline.is_keyed:  # Logstash keeps the order of events only with a single worker.
        settings |= {"pipeline.workers": 1, "pipeline.ordered": True}
    if queue:  # An offset is committed once its event is in the queue, so each must be on disk by then.
        settings |= {"queue.type": "persisted", "path.queue": str(queue)}
        settings |= {"queue.checkpoint.writes": 1, "queue.drain": True}
    return "".join(f"{name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in settings.items())


def _free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def _is_running(port: int, seconds: float) -> bool:
    """The API answers before the pipeline has started, and yellow may only mean that it is busy."""
    with suppress(httpx2.HTTPError, ValueError, LookupError, TypeError):
        report = httpx2.get(f"http://{_LOOPBACK}:{port}/_health_report", timeout=seconds, trust_env=False).json()
        own = report["indicators"]["pipelines"]["indicators"][_PIPELINE_ID]
        return bool(own["status"] != "red" and own["details"]["status"]["state"] == "RUNNING")
    return False
