# mypy: ignore-errors
"""The start of every exported file. Only Airflow can import it, so its folder is no package."""

import json
import logging
import ssl
import time
from datetime import datetime, timedelta
from hashlib import sha256
from http.client import HTTPException
from itertools import count
from urllib.error import HTTPError
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from airflow.sdk import DAG, BaseOperator, BaseOperatorLink, Connection, Param  # noqa: F401

try:
    from airflow.sdk import CronTriggerTimetable
    from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
except ImportError:  # Where the first releases of Airflow 3 have them.
    from airflow.exceptions import AirflowFailException, AirflowSkipException
    from airflow.timetables.trigger import CronTriggerTimetable  # noqa: F401

ACTIVE = ("queued", "running", "waiting")
log = logging.getLogger("airflow.task")


def instant(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00"))  # Python 3.10 reads no Z.


def pauses():
    """Each turn but the first comes after a pause, which grows to five seconds."""
    for turn in count():
        yield turn
        time.sleep(min(0.1 * 1.5 ** min(turn, 10), 5))


class NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_):
        """The token would go along to wherever it points."""


class Towpath:
    """Towpath's API. Every request that the tasks make is safe to repeat."""

    def __init__(self, conn_id):
        connection = Connection.get(conn_id)
        if not (connection.host and connection.password):
            raise AirflowFailException(f"The connection {conn_id} needs Towpath as its host and a token as password.")
        extra, address = connection.extra_dejson, connection.host.rstrip("/")
        if "://" not in address:
            is_local = urlsplit(f"//{address}").hostname in ("localhost", "127.0.0.1")
            address = f"{connection.schema or ('http' if is_local else 'https')}://{address}"
        if connection.port and not (parts := urlsplit(address)).port:
            address = parts._replace(netloc=f"{parts.netloc}:{connection.port}").geturl()
        self.addresses = [each.rstrip("/") for each in (address, extra.get("standby")) if each]
        self._token, self._patience = connection.password.strip(), float(extra.get("patience", 300))
        trust = ssl.create_default_context(cafile=extra.get("ca_file"))
        self._opener = build_opener(NoRedirects, HTTPSHandler(context=trust))

    def ask(self, method, path, body=None, key=None):  # noqa: RET503
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        headers |= {"Idempotency-Key": key} if key else {}
        data = None if body is None else json.dumps(body, sort_keys=True).encode()
        deadline = time.monotonic() + self._patience
        for turn in pauses():
            address = self.addresses[0]
            try:
                request = Request(f"{address}/api/v1{path}", data, headers, method=method)
                with self._opener.open(request, timeout=30) as answer:
                    return json.load(answer)
            except HTTPError as error:
                trouble = f"Towpath at {address} answered {error.code}. {self._detail(error)}"
                if error.code < 500 and error.code not in (408, 429):
                    raise AirflowFailException(trouble) from None
            except (OSError, HTTPException, json.JSONDecodeError) as error:
                if isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError):
                    advice = "Check the connection's host, or give it the extra `ca_file`."
                    raise AirflowFailException(f"The certificate of {address} is not trusted. {advice}") from None
                trouble = f"No answer from Towpath at {address}: {error}."
            if time.monotonic() >= deadline and turn + 1 >= len(self.addresses):
                raise ConnectionError(f"{trouble} A run may be under way there, which a retry of this task follows.")
            log.warning("%s Asking again.", trouble)
            self.addresses.append(self.addresses.pop(0))

    @staticmethod
    def _detail(error):
        try:
            return json.load(error)["detail"]
        except (OSError, HTTPException, ValueError, KeyError, TypeError):
            return error.reason


class RunLink(BaseOperatorLink):
    name = "Run in Towpath"

    def get_link(self, operator, *, ti_key):
        return operator.link


class TowpathOperator(BaseOperator):
    """It has no template fields, so no name or value is ever read as Jinja."""

    operator_extra_links = (RunLink(),)
    link = ""

    def __init__(self, *, workflow, conn_id, retries=3, retry_delay=timedelta(minutes=1), **options):
        super().__init__(retries=retries, retry_delay=retry_delay, **options)
        self.workflow, self.conn_id = workflow, conn_id
        self.route = f"/workflows/{quote(workflow)}"

    def key(self, context):
        """The same in every try. Only clearing this very task changes it, since that raises `max_tries`."""
        run, ti = context["dag_run"], context["ti"]
        parts = [self.dag_id, run.run_id, run.run_after.timestamp(), self.task_id, ti.map_index, ti.max_tries]
        return f"shared:{sha256(json.dumps(parts).encode()).hexdigest()}"

    def show(self, towpath, run_id, context):
        self.link = f"{towpath.addresses[0]}/runs/{run_id}"
        log.info("Run in Towpath: %s", self.link)
        # Airflow itself asks for the link only when the task has ended.
        context["ti"].xcom_push(key=RunLink().xcom_key, value=self.link)

    def deployments(self, towpath):
        return towpath.ask("GET", f"/deployments?{urlencode({'workflow': self.workflow})}")

    def ended(self, towpath, run_id):
        said = None
        for _ in pauses():
            run = towpath.ask("GET", f"/runs/{run_id}")
            if said != (said := f"It is {run['status']}. {run['reason'] or ''}"):
                log.info("%s", said)
            if run["status"] not in ACTIVE:
                break
        return run

    def failure(self, run):
        """Airflow does not retry this: it would find the same run."""
        why = run["error"] or run["reason"] or ""
        return AirflowFailException(f"Run {run['id']} is {run['status']}. {why} {self.link}")


class RunWorkflow(TowpathOperator):
    def __init__(self, *, timezone, **options):
        super().__init__(**options)
        self.timezone = timezone

    def execute(self, context):
        towpath, dag_run = Towpath(self.conn_id), context["dag_run"]
        scheduled_at = dag_run.logical_date and dag_run.logical_date.isoformat()
        body = {"params": dict(context["params"]), "scheduled_at": scheduled_at, "timezone": self.timezone}
        is_cleared = dag_run.clear_number and context["ti"].max_tries != self.retries
        if scheduled_at and is_cleared:
            self.await_earlier(towpath, dag_run.logical_date)
        if scheduled_at and dag_run.run_type == "scheduled" and not is_cleared:
            run = towpath.ask("POST", f"{self.route}/ticks", body)
        else:
            run = towpath.ask("POST", f"{self.route}/runs", body, self.key(context))
        self.show(towpath, run["id"], context)
        run = self.ended(towpath, run["id"])
        if run["status"] == "skipped":
            raise AirflowSkipException(run["reason"])
        if run["status"] != "completed":
            raise self.failure(run)
        return run["id"]

    def await_earlier(self, towpath, logical_date):
        """The run from before the task was cleared may still be under way."""
        for status in ACTIVE:
            query = urlencode({"workflow": self.workflow, "status": status, "steps": "false", "limit": 1000})
            for run in towpath.ask("GET", f"/runs?{query}"):
                if run["scheduled_at"] and instant(run["scheduled_at"]) == logical_date:
                    log.info("Waiting for run %s, which is for the same time.", run["id"])
                    self.ended(towpath, run["id"])


class DeployWorkflow(TowpathOperator):
    def execute(self, context):
        towpath, body = Towpath(self.conn_id), {"params": dict(context["params"])}
        run_id, said = towpath.ask("POST", f"{self.route}/deployment", body, self.key(context))["run"], None
        self.show(towpath, run_id, context)
        for _ in pauses():
            health = next((each["health"] for each in self.deployments(towpath) if each["run"] == run_id), None)
            if health is None:
                raise self.failure(self.ended(towpath, run_id))
            if said != (said := health):
                log.info("It is %s.", health)
            if health == "healthy":
                break
        return run_id


class FindDeployment(TowpathOperator):
    """A task of its own, so that a retry of the stop leaves alone what has been deployed since."""

    operator_extra_links = ()

    def execute(self, context):
        return [each["run"] for each in self.deployments(Towpath(self.conn_id))]


class StopDeployment(TowpathOperator):
    def execute(self, context):
        towpath = Towpath(self.conn_id)
        if not (run_ids := context["ti"].xcom_pull(task_ids="find")):
            log.info("It is not deployed.")
            return
        for run_id in run_ids:
            towpath.ask("DELETE", f"{self.route}/deployment?run={run_id}&wait=false")
        for run_id in run_ids:
            self.show(towpath, run_id, context)
            if (run := self.ended(towpath, run_id))["status"] == "failed":
                raise self.failure(run)
