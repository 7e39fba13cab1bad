"""`collect` on other systems."""

import json

import polars as pl
import pytest
from site_under_test import completed, failure
from support import eventually, own, paths_in, step_of

from towpath.errors import StepError
from towpath.sdk import ORIGIN
from towpath.sdk.step import KEEPS_FILES, Intent

INTERFACES = ["ftp", "sftp", "s3"]


def test_files_are_taken_in_order_archived_and_never_replaced(site, project):
    remote, place = site.remote, site.place

    def table(cell):
        return pl.DataFrame({"n": [cell]})

    def collect(output):
        settings = {"resource": "it", "archive": f"{place}/done", "set_aside": f"{place}/bad", "settle": "1ms"}
        steps = [
            {"uses": "collect", "with": settings | {"order": "name"}},
            {"uses": "derive", "with": {"columns": {"n": "n * 2"}}},
            {"uses": "write", "with": {"resource": "billing"}},
        ]
        billing = site.resource("billing") | {"path": f"{place}/out/{output}.csv"}
        documents = {"kind": "workflow", "name": place, "steps": steps}, billing, site.resource()
        return project.run("\n---\n".join(map(json.dumps, documents)))

    site.settings["path"] = f"{place}/in/*.csv"
    for name, cell in {"a": "1", "b": "x", "c": "1", "d": "4"}.items():
        remote.put(f"{place}/in/{name}", table(cell))
    assert completed(collect("${batch.sequence}")).reason == "Files: 2 committed, 1 duplicate, 1 set aside."
    remote.put(f"{place}/in/a", table("5"))
    assert "no file is replaced" in failure(collect("1"))
    completed(collect("${batch.sequence}"))
    expected = {"out/1": "2", "out/2": "8", "out/3": "10", "done/a": "1", "done/a~2": "5", "done/c": "1", "bad/b": "x"}
    assert {name: remote.get(f"{place}/{name}").item() for name in expected} == expected
    assert [remote.get(f"{place}/in/{name}") for name in "abcd"] == [None] * 4
    assert not remote.leftovers()


def test_an_upload_that_is_swept_away_is_made_again(site, project):
    remote, place = site.remote, site.place
    project.code("""
        def gate(rows: pl.DataFrame) -> pl.DataFrame:
            while not os.path.exists("go"):
                time.sleep(0.01)
            return rows
    """)
    project.write("inbox/a.csv", "n\n1\n")
    steps = [
        {"uses": "collect", "with": {"path": "inbox/*.csv", "delete": True, "settle": "1ms"}},
        {"uses": "write", "with": {"resource": "it"}, "retries": 1},
        own("gate") | {"from": "collect"},
    ]
    workflow = {"kind": "workflow", "name": place, "steps": steps}
    run = project.run("\n---\n".join(map(json.dumps, (workflow, site.resource()))), wait=False)
    [file] = eventually(lambda: project.client.runs(parent=run.id))
    eventually(lambda: step_of(project.client.status(file.id), "write").status == "completed")
    [hidden] = paths_in(remote.files, f"**/.towpath-{file.id}*")
    hidden.unlink()
    project.write("go", "")
    completed(project.client.status(run.id, wait=True))
    assert (site.get().item(), remote.leftovers()) == ("1", [])


def test_recovery_does_not_take_another_file_of_the_same_size_for_its_own(site):
    intent = Intent("i", "k", site.project.folder / "spooled", {KEEPS_FILES: True})
    site.reach().stage(iter([pl.DataFrame({"n": ["1"]}).with_row_index(ORIGIN)]), intent, None)
    site.put(pl.DataFrame({"n": ["2"]}))
    intent.repeat = True
    with pytest.raises(StepError, match="no file is replaced"):
        site.reach().publish(intent)
    assert site.get().item() == "2"
    site.reach().discard(intent)
