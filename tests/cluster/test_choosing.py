"""Which worker a stage goes to."""

import pytest

from towpath.definitions.placement import checked_placement
from towpath.errors import StepError
from towpath.executors.cluster.choosing import Absent, best, candidates
from towpath.executors.cluster.member import Member, Task
from towpath.executors.cluster.messages import Pulse
from towpath.jobs import Live, Placement, RunStage


def job(run="new", live=None):
    return RunStage(run, run, "stage", 1, [], "key", live=live)


def member(name, *runs, labels=(), cores=1, cpu=0.0, slots=64, shared=(), problem=""):
    made = Member(name, name, name, list(labels), slots, Pulse(0, cores, cpu, 0, list(shared)), problem)
    made.tasks = {number: Task(number, job(run), None, 0, None, None) for number, run in enumerate(runs)}
    return made


def chosen(wish, *members, drained=(), live=None):
    wish = Placement(wish) if isinstance(wish, str) else wish
    found = candidates(wish, members, drained)
    if not isinstance(found, list):
        return found.reason if isinstance(found, Absent) else "local"
    return (taker := best(job(live=live), wish, found)) and taker.name


def test_the_lowest_load_counts_stages_for_each_core_and_then_the_processor():
    assert chosen("least_load", member("a", "x"), member("b", "x", "x", "x", cores=4)) == "b"
    assert chosen("least_load", member("a", cpu=0.9), member("b", cpu=0.1)) == "b"
    assert chosen("least_load", member("a", cpu=1), member("b", "x")) == "a"


def test_the_fewest_workflows_counts_runs_and_a_run_keeps_its_worker():
    members = member("a", "x", "x", "x"), member("b", "y", "z")
    assert chosen("fewest_workflows", *members) == "a"
    assert chosen(Placement("fewest_workflows", previous="b"), *members) == "b"
    assert chosen(Placement("fewest_workflows", previous="b"), *members, drained=["b"]) == "a"


def test_a_full_worker_is_waited_for_and_no_other_takes_its_place():
    members = member("a", "x", slots=1, labels=["eu"]), member("b")
    assert [chosen(wish, *members) for wish in ("a", "label:eu", "least_load")] == [None, None, "b"]


def test_a_worker_that_has_not_reached_the_spool_comes_last():
    (cut_off := member("a")).avoided_until = float("inf")
    assert chosen(Placement("least_load", previous="a"), cut_off, member("b", "x")) == "b"
    assert chosen("least_load", cut_off) == "a"


def test_a_new_version_goes_where_its_port_is():
    (holder := member("a", "old", slots=1)).ports["old"] = "rate"
    assert chosen("least_load", holder, member("b"), live=Live("rate")) == "a"


def test_an_absent_worker_is_named():
    assert chosen("least_load") == "No worker is connected."
    assert chosen("parsi", member("paris")) == "The worker 'parsi' is not connected. Did you mean 'paris'?"
    assert chosen("label:us", member("a")).startswith("No connected worker has the label 'us'.")
    assert chosen("a", member("a", problem="It does not answer.")).endswith("takes no work. It does not answer.")


def test_files_go_only_where_they_are_shared():
    wish, sharing = Placement("least_load", files={"/data/in.csv": "read"}), member("b", "x", shared=["/data"])
    assert chosen(wish, member("a", shared=["/dat"]), sharing) == "b"
    assert chosen(wish, member("a"), sharing, drained=["b"]) == "The worker 'b' takes no work. It is drained."
    with pytest.raises(StepError, match=r"'read' needs /data/in\.csv .* the worker 'a' does not share"):
        chosen(wish, member("a"))
    wish.is_default = True
    assert chosen(wish, member("a")) == "local"


def test_a_placement_as_people_type_it():
    typed = ["Least-Load", "LOCAL", "label: eu", "node-1.example"]
    assert list(map(checked_placement, typed)) == ["least_load", "local", "label:eu", "node-1.example"]
    with pytest.raises(ValueError, match="This takes `local`, a worker's name"):
        checked_placement("lowest load")
