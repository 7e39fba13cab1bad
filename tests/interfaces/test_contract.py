"""What holds for every interface to another system."""

import os
import signal
import sys
import time
from contextlib import closing

import polars as pl
import pytest
from harness import NAMES
from ports import free_port
from serving import Server
from site_under_test import READ, completed, failure, has_looked
from support import contents_in, eventually, own, paths_in

from towpath.data import interfaces
from towpath.errors import Conflict, Invalid, StepError
from towpath.jobs import Deliver, Outcome, RunStage, StepJob
from towpath.runner.context import Workplace
from towpath.runner.worker import do
from towpath.spool import FolderSpool, outbox_key

INTERFACES = NAMES
CELL = "planted-cell-4Zk"
AWKWARD = [
    "007",
    "1.10",
    "+32 9",
    "NA",
    "NULL",
    "12345678901234567890",
    " é😀 ",
    'a,"b";\tc',
    "x\ny\r\nz",
    "\\.",
    "\\N",
]
AWKWARD += [None, '{"a": [1.0]}', "'); --"]


def table(*values):
    return pl.DataFrame({"id": [f"{n:06}" for n in range(len(values))], "Odd, näme%": pl.Series(values, dtype=str)})


FEW = table("a", "b", CELL)
MANY = table(*(os.urandom(24).hex() for _ in range(20_000)))


def same(found, expected):
    return found is not None and found.sort("id").equals(expected)


def nothing(found):
    return found is None or found.is_empty()


def test_every_interface_is_under_the_contract():
    assert set(interfaces.names()) - set(NAMES) == {"file"}


def test_awkward_values_come_back_as_they_went(site):
    rows = table(*AWKWARD, *[""] * site.remote.keeps_empty_text)
    completed(site.write(rows))
    assert same(site.get(), rows)
    assert same(site.result(site.read()), rows)


def test_an_empty_table_keeps_its_columns(site):
    completed(site.write(table()))
    assert site.result(site.read()).equals(table())


def test_preview(site):
    site.put(MANY)
    shown = site.project.client.preview(site.apply(), rows=3)
    assert shown.sampled
    assert [column.name for column in shown.columns] == MANY.columns
    assert len(shown.rows) == 3
    assert set(map(tuple, shown.rows)) <= set(MANY.rows())


def test_ping_changes_nothing_and_tells_a_dead_server(site):
    assert site.project.client.ping(site.apply()).found
    assert nothing(site.get())
    site.settings = site.remote.resource(site.place, free_port())
    with pytest.raises(Conflict, match="connection"):
        site.project.client.ping(site.apply())


def test_wrong_credentials_are_refused_and_never_shown(site):
    site.put(FEW)
    for name in site.remote.secrets:
        site.project.client.set_secret(name, "planted-wrong-one")
    with pytest.raises(Conflict, match="refused") as refusal:
        site.project.client.ping(site.apply())
    for run in (site.read(), site.write(table(CELL))):
        assert "refused" in failure(run)
        assert "planted" not in f"{refusal.value}{run.model_dump_json()}{site.project.log(run)}"
    assert same(site.get(), FEW)


def test_a_missing_source_is_named(site):
    assert site.place in failure(site.read())


def test_a_dry_run_writes_nothing(site):
    run = completed(site.run(site.writing(FEW), dry_run=True))
    assert "A real run would write" in site.project.log(run)
    assert nothing(site.get())


def test_a_failed_run_publishes_nothing_and_leaves_nothing(site, tmp_path_factory):
    site.project.code("def check(rows: pl.DataFrame) -> None:\n    raise ValueError('on purpose')")
    run = site.run([*site.writing(FEW), own("check", **{"from": ["source"]})])
    assert "on purpose" in failure(run)
    assert nothing(site.get())
    assert site.remote.leftovers() == []
    assert paths_in(tmp_path_factory.getbasetemp(), f"home*/spool/runs/*/work/outbox/{run.id}") == []


def test_a_killed_attempt_is_published_once(site):
    site.project.code(f"""
        @service(rowwise=True)
        def die_once(rows: pl.DataFrame) -> pl.DataFrame:
            if not os.path.exists("died"):
                open("died", "w").close()
                time.sleep(0.2)
                os.kill(os.getpid(), {signal.SIGKILL:d})
            return rows
    """)
    completed(site.run([*site.writing(FEW), own("die_once")]))
    assert same(site.get(), FEW)
    assert site.remote.leftovers() == []


def test_a_later_step_reads_what_was_written(site):
    run = site.run([*site.writing(FEW), READ, {"id": "copy", "uses": "write", "with": {"path": "out.parquet"}}])
    assert same(site.result(run), FEW)


def test_publishing_again_does_nothing(site, tmp_path):
    settings = {"resource": site.remote.with_secrets(site.settings)}
    FEW.write_parquet(source := tmp_path / "in.parquet")
    workplace = Workplace(tmp_path / "home", spool := FolderSpool(tmp_path / "home" / "spool"), lambda message: None)
    steps = [
        StepJob("r", "towpath.services.files:read", os.getcwd(), settings={"path": str(source)}, outputs=[""]),
        StepJob("w", "towpath.services.files:write", os.getcwd(), settings=settings, inputs=["r"], outputs=[""]),
    ]
    [staged] = do(RunStage(site.place, "lineage", "r", 1, steps, site.place), workplace).staged
    assert nothing(site.get())
    outbox = {path: path.read_bytes() for path in spool.path(outbox_key("lineage", site.place)).iterdir()}
    for repeat in (False, True):
        assert do(Deliver("lineage", site.place, staged, settings, repeat), workplace) == Outcome()
    if site.remote.exactly_once:
        # As if the worker had been killed as soon as the server had it all.
        for path, content in outbox.items():
            path.write_bytes(content)
        assert do(Deliver("lineage", site.place, staged, settings, True), workplace) == Outcome()
    assert same(site.get(), FEW)


def test_a_cut_while_reading_publishes_nothing_and_a_retry_gets_all(site, proxy):
    site.put(MANY)
    proxy.cut_after(200_000, "down")
    run = site.read()
    assert "connection" in failure(run)
    assert proxy.cuts
    assert not (site.project.folder / "out.parquet").exists()
    proxy.mend()
    assert same(site.result(site.retry(run)), MANY)


def test_a_cut_while_writing_publishes_nothing_and_a_retry_delivers_all(site, proxy):
    rows = MANY.head(site.remote.rows_to_cut)
    proxy.cut_after(200_000, "up")
    run = site.write(rows)
    assert "connection" in failure(run)
    assert proxy.cuts
    assert nothing(site.get()) or not site.remote.exactly_once
    told = run.model_dump_json() + site.project.log(run)
    assert not any(text in told for text in (*site.remote.secrets.values(), MANY[0, 1]))
    proxy.mend()
    completed(site.retry(run))
    assert same(site.get() if site.remote.exactly_once else site.get().unique(), rows)


def test_no_secret_is_stored(site, tmp_path_factory):
    completed(site.write(FEW))
    stored = b"".join(contents_in(tmp_path_factory.getbasetemp(), "home*/*").values())
    assert site.place.encode() in stored
    assert not any(secret.encode() in stored for secret in site.remote.secrets.values())


def test_a_step_cannot_redirect_the_resource(site):
    for key in site.settings.keys() - interfaces.interface(site.settings["interface"]).step_settings:
        with pytest.raises(Invalid, match=r"no setting|not both|no use"):
            site.write(FEW, **{key: "elsewhere"})


def test_a_missing_extra_says_what_to_install(site, monkeypatch):
    declared = interfaces.interface(site.settings["interface"])
    if declared.extra:
        monkeypatch.setitem(sys.modules, declared.client, None)
        with pytest.raises(StepError, match=rf"pip install 'towpath\[{declared.extra}\]'"):
            interfaces.reach({"resource": site.settings})
    assert bool(declared.extra) == bool(declared.client)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The interfaces take turns with other modules, so one for this module would start anew for each."""
    with closing(Server(tmp_path_factory.mktemp("server"))) as server:
        yield server.up()


def test_a_change_starts_one_run(site, server):
    site.log_in(server.client)
    site.put(FEW)
    time.sleep(0.05)
    assert site.reach().look().digest == site.reach().look().digest
    trigger = {"change": site.place, "settle": "100ms"}
    workflow = {"name": site.place, "triggers": [trigger], "steps": [{"uses": "input"}]}
    server.apply(site.resource(site.place) | {"poll": "100ms"}, workflow)
    eventually(lambda: has_looked(server, site.place))
    assert server.client.runs(site.place) == []
    site.put(table("a", "b", "c", "d"))
    assert [run.steps[0].rows_out for run in server.ended(site.place)] == [4]
    for name in site.remote.secrets:
        server.client.set_secret(name, "planted-wrong-one")
    if site.remote.secrets:
        assert "planted" not in eventually(lambda: server.client.triggers(site.place)[0].note)
    assert len(server.client.runs(site.place)) == 1
    server.client.pause(site.place)
