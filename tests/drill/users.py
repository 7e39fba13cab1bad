"""The load. Each user keeps a ledger of what was acknowledged, and checks it against the systems that Towpath wrote."""

import csv
import json
import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from itertools import count

import httpx2
from drill.cluster import KEY_ID, TOKEN, until
from drill.network import OUTSIDE
from interfaces.harness import PASSWORD
from obstore.exceptions import BaseError as BucketError
from soak_batches import Switch, definitions, rejected_ids
from support import Project

from towpath.errors import Unavailable

CODE = """
import os, time
import polars as pl

def linger(rows: pl.DataFrame) -> pl.DataFrame:
    time.sleep(0.3)
    return rows

def beat(*, file: str) -> None:
    with open(file, "a", buffering=1) as beats:
        while not os.path.exists(file + ".stop"):
            beats.write(f"{os.environ['MACHINE']} {os.getpid()} {time.monotonic()}\\n")
            time.sleep(0.1)
"""


def table(cluster, name):
    login = {"host": cluster.postgres.address, "database": "postgres", "user": "towpath", "tls": False}
    return {"kind": "resource", "name": name, "interface": "postgres", "table": name, "timeout": "5s"} | login


def difference(found, expected, where):
    found, expected = Counter(found), Counter(expected)
    assert not (lost := expected - found), f"Lost from {where}: {sorted(lost)[:5]}"
    assert not (extra := found - expected), f"Twice, or invented, in {where}: {sorted(extra)[:5]}"


class User:
    """Does one `round` after another in a thread."""

    pause = 1.0

    def __init__(self, cluster):
        self.cluster, self.done, self.numbers = cluster, threading.Event(), count(1)
        self.http = httpx2.Client(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=1, trust_env=False)
        self.served = []
        """When each piece of work was asked for, and when it was seen to be done."""

    def start(self, pace):
        def work():
            while not self.done.wait(self.pause / pace):
                self.round()

        self.thread = threading.Thread(target=work, daemon=True)
        self.thread.start()

    def stop(self):
        self.done.set()
        self.thread.join()

    def post(self, urls, path, **request):
        """The answer, or None. After a failure, the next address comes first."""
        with suppress(httpx2.TransportError):
            if (response := self.http.post(urls[0] + path, **request)).is_success:
                return response.json()
            assert response.status_code in (500, 503), response.text
        urls.append(urls.pop(0))
        return None


class Orders(User):
    """Each order is a run that writes three rows to a folder, a bucket and a table."""

    def __init__(self, cluster):
        super().__init__(cluster)
        self.urls, self.runs, self.ordered_at, self.retried = list(cluster.urls), {}, {}, []
        self.accepted, self.completed, self.taken, self.versions = [], set(), [], defaultdict(set)
        (cluster.shared / "items.csv").write_text("item\na\nb\nc\n")

    def definitions(self):
        keys = {"access_key_id": "${secrets.key_id}", "secret_access_key": "${secrets.key}", "timeout": "5s"}
        self.cluster.client.set_secret("key_id", KEY_ID)
        self.cluster.client.set_secret("key", PASSWORD)
        bucket = {"interface": "s3", "endpoint": self.cluster.endpoint, "bucket": "results", "path": "${params.n}.csv"}
        places = [{"path": "orders/${params.n}.csv"}, {"resource": "bucket"}, {"resource": "orders"}]
        steps = [
            {"uses": "read", "with": {"path": "items.csv"}},
            {"uses": "derive", "with": {"columns": {"n": "${params.n}"}}},
            {"uses": "steps.py:linger"},
            *({"uses": "write", "from": "linger", "with": place} for place in places),
        ]
        yield {"kind": "resource", "name": "bucket"} | bucket | keys
        yield table(self.cluster, "orders")
        yield {"name": "order", "params": {"n": {"type": "string"}}, "steps": steps}

    def round(self):
        n = str(next(self.numbers))
        request = {"json": {"params": {"n": n}}, "headers": {"Idempotency-Key": n}}
        while True:
            self.ordered_at[n] = time.monotonic()
            if run := self.post(self.urls, "/api/v1/workflows/order/runs", **request):
                break
            time.sleep(0.1)
        self.runs[n] = run["id"]
        self.accepted.append((self.ordered_at[n], time.monotonic()))

    def take_files(self):
        """Each is taken away at once, so one that is published twice comes twice."""
        for path in self.cluster.shared.glob("orders/[!.]*"):
            self.taken += rows_of(path.replace(self.cluster.shared / "taken").read_text())
            self.served.append((self.ordered_at[path.stem], time.monotonic()))

    def watch_bucket(self):
        with suppress(BucketError):
            for each in self.cluster.bucket.list().collect():
                self.versions[each["path"]].add(each["last_modified"])

    def settle(self):
        """Wait for all runs so far. Those that failed are retried, as an operator would, and their errors returned."""
        errors, client, waiting = [], self.cluster.client, list(self.runs.keys() - self.completed)

        def have_completed():
            with suppress(Unavailable):
                for n in list(waiting):
                    if (run := client.status(self.runs[n])).status == "completed":
                        self.completed.add(n)
                        waiting.remove(n)
                    elif run.status == "failed":
                        self.runs[n] = client.retry(run.id, wait=False).id
                        errors.append(run.error)
            return not waiting or time.sleep(1)

        until(have_completed, "the orders")
        self.retried += errors
        return errors

    def check(self):
        self.take_files()
        self.watch_bucket()
        bucket, expected = self.cluster.bucket, [(item, n) for n in self.runs for item in "abc"]
        objects = (bytes(bucket.get(each["path"]).bytes()).decode() for each in bucket.list().collect())
        difference(self.taken, expected, "the folder")
        difference((row for text in objects for row in rows_of(text)), expected, "the bucket")
        difference(self.cluster.sql("SELECT item, n FROM orders"), expected, "the table")
        assert not (again := [path for path, times in self.versions.items() if len(times) > 1]), f"Twice: {again}"
        runs, page = [], self.cluster.client.runs("order", limit=1000)
        while page:
            runs += page
            page = self.cluster.client.runs("order", limit=1000, before=page[-1].id)
        difference((run.id for run in runs if run.status == "completed"), self.runs.values(), "the history")
        assert len(runs) == len(self.runs) + len(self.retried), "An order started two runs."
        return f"{len(self.runs):,} orders, of which {len(self.retried)} took a retry"

    @contextmanager
    def doubled_row(self):
        [(place,)] = self.cluster.sql("INSERT INTO orders SELECT * FROM orders LIMIT 1 RETURNING ctid")
        yield
        self.cluster.sql(f"DELETE FROM orders WHERE ctid = '{place}'")

    @contextmanager
    def file_published_again(self):
        (self.cluster.shared / "orders/1.csv").write_text("item,n\na,1\n")
        yield
        self.taken.pop()

    @contextmanager
    def lost_object(self):
        content = bytes(self.cluster.bucket.get("1.csv").bytes())
        self.cluster.bucket.delete("1.csv")
        yield
        self.cluster.bucket.put("1.csv", content)
        del self.versions["1.csv"]


def rows_of(text):
    return list(map(tuple, csv.reader(text.splitlines())))[1:]


class Calls(User):
    """Requests to a real-time deployment, on whichever worker answers. None is sent twice."""

    pause = 0.2

    def __init__(self, cluster):
        super().__init__(cluster)
        self.urls, self.acknowledged = [f"http://{worker.address}:9100" for worker in cluster.workers], []
        self.file, self.worker = cluster.shared / "calls.jsonl", None

    def definitions(self):
        self.cluster.client.set_secret("token", TOKEN)
        listen = {"port": 9100, "token": "${secrets.token}", "host": "0.0.0.0", "proxy": OUTSIDE}
        places = [{"path": self.file.name}, {"resource": "calls"}]
        writes = [{"uses": "write", "from": "listen", "with": place} for place in places]
        steps = [{"uses": "listen", "with": listen}, *writes, {"uses": "output", "from": "listen"}]
        yield table(self.cluster, "calls")
        yield {"name": "rate", "mode": "realtime", "worker": "least_load", "steps": steps}

    def round(self):
        for _ in self.urls:
            n, began = next(self.numbers), time.monotonic()
            if answer := self.post(self.urls, "/", json={"n": n}):
                assert answer == {"n": n}
                self.worker = next(each for each in self.cluster.workers if f"/{each.address}:" in self.urls[0])
                self.acknowledged.append(n)
                self.served.append((began, time.monotonic()))
                return

    def check(self):
        lines = [json.loads(line)["n"] for line in self.file.read_text().splitlines()]
        rows = [int(n) for (n,) in self.cluster.sql("SELECT n FROM calls")]
        for where, found in (("the calls' file", lines), ("the calls' table", rows)):
            difference(found, {*self.acknowledged, *found}, where)
        return f"{len(self.acknowledged):,} calls"

    @contextmanager
    def lost_call(self):
        self.cluster.sql(f"DELETE FROM calls WHERE n = '{self.acknowledged[0]}'")
        yield
        self.cluster.sql(f"INSERT INTO calls VALUES ('{self.acknowledged[0]}')")


class Inbox(User):
    """Files for `collect`, with duplicates, sessions, rejects and some bad ones."""

    pause = 2.0

    def __init__(self, cluster):
        super().__init__(cluster)
        self.switch = Switch(cluster.shared / "files", 1)

    def definitions(self):
        return definitions("files")

    def round(self):
        if len(self.waiting()) < 10:
            self.switch.send()

    def waiting(self):
        return set(self.switch.folder.glob("in/*"))

    def settle(self):
        waiting = self.waiting()
        until(lambda: not waiting & self.waiting(), "the inbox")

    def check(self):
        self.switch.bill()
        self.switch.check()
        project = Project(self.cluster.shared, self.cluster.client)
        difference(rejected_ids(project, "files"), self.switch.rejected, "the rejects")
        return f"{len(self.switch.sent):,} files"

    @contextmanager
    def batch_published_again(self):
        (self.switch.folder / "out/000001_long.csv").write_text("id,seconds,charge\n")
        yield
        self.switch.received["000001_long.csv"].pop()


class Recipient(User):
    """Fetches what the others have ordered."""

    pause = 0.1

    def __init__(self, cluster, fetch):
        super().__init__(cluster)
        self.round = fetch


class LongStage:
    """A stage that is under way when the fault comes, and tells where and when it runs."""

    definition = {
        "name": "long",
        "params": {"file": {"type": "string"}},
        "steps": [{"uses": "steps.py:beat", "with": {"file": "${params.file}"}}],
    }

    def __init__(self, cluster, name):
        self._client, self._file = cluster.client, cluster.shared / name
        self._file.touch()
        self._run = self._client.run("long", {"file": str(self._file)}, wait=False)
        self.machine, self._first, _ = until(self._beats, "a long stage")[0]

    def _beats(self):
        return [(name, pid, float(at)) for name, pid, at in map(str.split, self._file.read_text().split("\n")[:-1])]

    def restarted_at(self):
        return next((at for _, pid, at in self._beats() if pid != self._first), None)

    def last_beat_before_restart(self):
        return max(at for _, pid, at in self._beats() if pid == self._first)

    def overlaps(self):
        """Whether an attempt went on after a later one had begun."""
        pids = [pid for _, pid, _ in self._beats()]
        return pids != sorted(pids, key=list(dict.fromkeys(pids)).index)

    def end(self):
        self._file.with_name(self._file.name + ".stop").touch()
        run = until(lambda: (run := self._client.status(self._run.id)).finished_at and run, "the long stage's end")
        return run.error
