"""Running Logstash apart from any other on its machine."""

import socket
from contextlib import suppress
from functools import partial

import httpx2

from towpath.data.interfaces.base.network import keep_out_of_logs
from towpath.data.logstash.pipeline import Pipeline
from towpath.data.programs import Check, Program
from towpath.sdk import Step

_LOOPBACK = "127.0.0.1"
_PIPELINE_ID = "towpath"
_CHECK_SECONDS, _START_SECONDS, _DRAIN_SECONDS = 10, 300, 60


def keep_running(program: str, pipeline: Pipeline, step: Step) -> None:
    folder, port = step.scratch, _free_port()
    (folder / "pipeline.conf").write_text(pipeline.text, encoding="utf-8")
    # In place of the installation's, which may lock the API or log the pipeline with its secrets filled in.
    (folder / "logstash.yml").write_text(settings_for(pipeline), encoding="utf-8")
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
    check = Check(partial(_is_running, port), _CHECK_SECONDS, _START_SECONDS)
    Program(arguments, str(folder), pipeline.environment, step).keep_running(check, _DRAIN_SECONDS)


def settings_for(pipeline: Pipeline) -> str:
    """Logstash keeps the order of events only with a single worker."""
    return f"pipeline.id: {_PIPELINE_ID}\n" + "pipeline.workers: 1\npipeline.ordered: true\n" * pipeline.is_keyed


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
