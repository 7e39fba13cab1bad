"""Kills, partitions and freezes each part of a cluster in turn, under load, against the users' own ledgers.

It needs Linux, root, and what `make servers` installs. Without arguments it goes through all faults.
"""

import argparse
import json
import os
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from drill.cluster import Cluster, until
from drill.network import Machine, Network
from drill.users import CODE, Calls, Inbox, LongStage, Orders, Recipient

from towpath.client import read_sources

WAYS = {
    "kill": (Machine.kill, Machine.restart),
    "partition": (Machine.partition, Machine.reconnect),
    "freeze": (Machine.freeze, Machine.thaw),
    "pause": (Machine.pause, Machine.thaw),
}
TAKE_OVER_SECONDS = {"worker": 15, "server": 10}
OUTAGE_SECONDS = 12
"""For the parts that have no spare. It is longer than any lease."""
FAULTS = [
    *(f"{way}-{part}" for part in TAKE_OVER_SECONDS for way in WAYS),
    *(f"{way}-{part}" for part in ("scheduler", "postgres", "minio") for way in ("kill", "partition")),
]


class Drill:
    def __init__(self, cluster):
        self.cluster, self.problems, self.late = cluster, [], []
        self.orders, self.calls, self.inbox = Orders(cluster), Calls(cluster), Inbox(cluster)
        self.senders = (self.orders, self.calls, self.inbox)
        fetches = (self.orders.take_files, self.inbox.switch.bill, self.orders.watch_bucket)
        self.recipients = [Recipient(cluster, fetch) for fetch in fetches]
        self.recipients[-1].pause = 2

    def begin(self, pace):
        documents = [LongStage.definition, *(each for user in self.senders for each in user.definitions())]
        (self.cluster.shared / "steps.py").write_text(CODE)
        file = self.cluster.shared / "drill.yaml"
        file.write_text("\n---\n".join(json.dumps({"kind": "workflow"} | each) for each in documents))
        self.cluster.client.apply(read_sources([file]))
        self.cluster.client.deploy("rate", wait=True)
        for user in (*self.senders, *self.recipients):
            user.start(pace)
        self.time_until_work_goes_on(time.monotonic())

    def inflict(self, number, fault):
        way, part = fault.split("-")
        (harm, heal), stages = WAYS[way], [LongStage(self.cluster, f"beats-{number}")]
        victim = {"worker": self.calls.worker, "server": self.cluster.active()}.get(part) or getattr(self.cluster, part)
        while part == "worker" and stages[-1].machine != victim.name:
            stages.append(LongStage(self.cluster, f"beats-{number}-{len(stages)}"))
        began = time.monotonic()
        harm(victim)
        if limit := TAKE_OVER_SECONDS.get(part):
            seconds = self.time_until_work_goes_on(began, stages[-1])
            heal(victim)
            # A delivery also takes the run's own time.
            self.late += [fault] * (max(seconds[what] for what in ("stage", "call", "order")) > limit)
        else:
            time.sleep(OUTAGE_SECONDS)
            heal(victim)
            seconds = self.time_until_work_goes_on(time.monotonic())
        figures = ", ".join(f"{what} {each:.1f} s" for what, each in seconds.items())
        print(f"{fault:20} {figures} ({f'limit {limit} s' if limit else 'after its return'})", flush=True)
        until(lambda: self.cluster.is_whole() or time.sleep(0.5), "the cluster to be whole")
        self.problems += [f"{fault}: a long stage failed. {error}" for stage in stages if (error := stage.end())]
        errors = self.orders.settle()
        self.inbox.settle()
        for error in sorted(set(errors)):
            print(f"{'':20} {errors.count(error)} failed: {error}")
        if errors and part not in ("postgres", "minio"):  # These two are also where the orders go.
            self.problems.append(f"{fault}: runs failed.")
        if way != "pause" and any(stage.overlaps() for stage in stages):
            self.problems.append(f"{fault}: two attempts of a stage ran at once.")

    def time_until_work_goes_on(self, began, stage=None):
        """Until an interrupted stage runs again, a call is answered, and a new order is accepted and delivered."""

        def first_times():
            # Stages go on until their lease runs out, and what is served until then shows nothing.
            since = max(began, stage.last_beat_before_restart() + 0.5) if stage else began
            found = {"stage": stage.restarted_at()} if stage else {}
            served = {"call": self.calls.served, "order": self.orders.accepted, "delivery": self.orders.served}
            for what, times in served.items():
                found[what] = min((end for start, end in list(times) if start > since), default=0)
            return all(found.values()) and found

        return {what: at - began for what, at in until(first_times, "work to go on", 90).items()}

    def end(self):
        assert all(user.thread.is_alive() for user in self.senders), "A user has met an answer that it did not expect."
        for user in self.senders:
            user.stop()
        self.orders.settle()
        self.inbox.settle()
        until(lambda: not self.cluster.client.runs("files", status="running"), "the last collection")
        for user in self.recipients:
            assert user.thread.is_alive(), "A recipient has stopped watching, and would miss what came twice."
            user.stop()
        print(f"Kept, each once: {'; '.join(user.check() for user in self.senders)}.")

    def show_that_the_checks_can_fail(self):
        for tampering in (
            self.orders.doubled_row,
            self.orders.file_published_again,
            self.orders.lost_object,
            self.calls.lost_call,
            self.inbox.batch_published_again,
        ):
            with tampering():
                try:
                    tampering.__self__.check()
                    self.problems.append(f"The check has missed a {tampering.__name__}.")
                except AssertionError as error:
                    print(f"Tampered, and noticed: {tampering.__name__}. {error}")
            tampering.__self__.check()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=", ".join(FAULTS))
    parser.add_argument("--pace", type=float, default=1, help="Orders a second. The other load follows.")
    parser.add_argument("--spool", choices=("s3", "folder"), default="s3")
    parser.add_argument("--untimed", action="store_true", help="On a busy machine: a late take-over is no failure.")
    options = parser.parse_args()
    if unknown := set(options.faults) - set(FAULTS):
        parser.error(f"There is no fault {min(unknown)}.")
    if os.geteuid():
        parser.error("Network namespaces need root.")
    if not os.environ.get("DRILL_IS_CUT_OFF"):
        environment = {"DRILL_IS_CUT_OFF": "1", "PATH": os.environ["PATH"]}
        os.execvpe("unshare", ["unshare", "--net", sys.executable, *sys.argv], environment)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    (folder := Path(tempfile.mkdtemp(prefix="towpath-drill-"))).chmod(0o711)
    print(f"If it fails, the latest runs' logs and each machine's stay in {folder}.", flush=True)
    with ExitStack() as cleanup:
        (cluster := Cluster(folder, Network(folder, cleanup), options.spool)).start()
        cleanup.callback(cluster.save_history, folder / "history")
        (drill := Drill(cluster)).begin(options.pace)
        for number, fault in enumerate(options.faults or FAULTS):
            drill.inflict(number, fault)
        drill.end()
        drill.show_that_the_checks_can_fail()
    problems = drill.problems + [f"{fault}: too late." for fault in drill.late if not options.untimed]
    problems += [f"{log} has a traceback." for log in folder.glob("server*/log") if "Traceback" in log.read_text()]
    if problems:
        sys.exit("\n".join(problems))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
