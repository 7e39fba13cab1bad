import json
from datetime import datetime
from itertools import islice, takewhile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SHARED

from towpath.access.throttle import Throttle
from towpath.definitions.triggers import Trigger, Window
from towpath.errors import Invalid, Throttled
from towpath.expressions import cron
from towpath.triggers import schedule
from towpath.triggers.windows import suspended_until


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.skipif(not SHARED.exists(), reason="the cron cases are absent")
def test_the_shared_cron_cases():
    for case in json.loads((SHARED / "cron_cases.json").read_text()):
        ticks = islice(cron.ticks(case["cron"], case["tz"], at(case["start"])), len(case["expect"]))
        assert [cron.spelled(tick, case["tz"]) for tick in ticks] == case["expect"], case


def test_a_fixed_time_fires_once_a_day_through_clock_changes(project):
    def next_two(after):
        return project.cli("next", "30 2 * * *", "--timezone", "Europe/Brussels", "--after", after, "--count", 2).stdout

    assert next_two("2027-03-28T00:00") == "2027-03-28T03:00:00+02:00\n2027-03-29T02:30:00+02:00\n"
    assert next_two("2027-10-31T00:00") == "2027-10-31T02:30:00+02:00\n2027-11-01T02:30:00+01:00\n"
    assert next_two("2027-10-31T02:10:00+01:00").startswith("2027-11-01T02:30")


@given(
    st.sampled_from(["30 2 * * *", "0,30 1-3 * * *", "*/20 * * * *", "15 */2 * * *"]),
    st.sampled_from(["2027-03-27T22:00Z", "2027-10-30T22:00Z"]),
    st.lists(st.floats(0, 5000), min_size=1, max_size=12),
)
def test_however_it_wakes_no_tick_is_lost_or_doubled(expression, start, pauses):
    trigger = Trigger(cron=expression, timezone="Europe/Brussels", missed="all")
    now, fired = at(start), []
    for pause in pauses:
        fired += schedule.due(trigger, now, now + pause, up_since=0)[0]
        now += pause
    assert fired == list(takewhile(lambda tick: tick <= now, schedule.ticks(trigger, at(start))))


@pytest.mark.parametrize(
    ("missed", "hours", "left_out"), [("latest", [5], True), ("none", [], True), ("all", [3, 4, 5], False)]
)
def test_ticks_missed_in_downtime(missed, hours, left_out):
    now = 5.5 * 3600
    assert schedule.due(Trigger(cron="@hourly", missed=missed), 2 * 3600, now, now) == (
        [h * 3600 for h in hours],
        left_out,
    )


def test_windows():
    nightly = Window.model_validate({"cron": "0 23 * * *", "for": "2h", "timezone": "Europe/Brussels"})
    once = Window.model_validate({"from": "2027-01-05T12:00", "until": "2027-01-06"})
    expected = {
        "2027-01-04T21:59Z": None,
        "2027-01-04T22:00Z": "2027-01-05T00:00Z",
        "2027-01-05T00:00Z": None,
        "2027-01-05T12:00Z": "2027-01-06T00:00Z",
    }
    for moment, end in expected.items():
        assert suspended_until([nightly, once], at(moment)) == (end and at(end))


def test_the_wait_between_guesses_doubles_and_spares_other_addresses():
    now = [0.0]
    throttle, waits = Throttle(lambda: now[0]), []
    while len(waits) < 3:
        try:
            throttle.attempt("steward", "here")
        except Throttled as refusal:
            throttle.attempt("steward", f"elsewhere {len(waits)}")
            waits.append(refusal.seconds)
            now[0] += refusal.seconds
    assert waits == [5, 10, 20]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"triggers": [{"cron": "61 * * * *"}]}, "not a cron expression"),
        ({"triggers": [{"cron": "0 0 * * *", "timezone": "Europe/Brusels"}]}, "Did you mean 'Europe/Brussels'"),
        ({"triggers": [{"crno": "0 0 * * *"}]}, "Did you mean 'cron'"),
        ({"triggers": [{"cron": "0 0 * * *", "at": "2027-01-01"}]}, "exactly one of"),
        ({"triggers": [{"at": "tomorrow"}]}, "Write a time as"),
        ({"triggers": [{"change": "nothing"}]}, "There is no resource"),
        ({"triggers": [{"after": "test"}]}, "test → test would run for ever"),
        ({"triggers": [{"event": "run.fialed"}]}, "Did you mean 'run.failed'"),
        ({"triggers": [{"cron": "@daily"}], "params": {"day": {}}}, "gives the parameter 'day' no value"),
        ({"triggers": [{"cron": "@daily"}], "steps": [{"uses": "input"}]}, "gives the step 'input' no data"),
        ({"suspend": [{"from": "2027-02-01", "until": "2027-01-01"}]}, "must be after"),
    ],
)
def test_mistakes(project, keys, message):
    with pytest.raises(Invalid, match=message):
        project.client.apply(project.define({"steps": [{"uses": "read", "with": {"path": "a"}}]} | keys), dry_run=True)
