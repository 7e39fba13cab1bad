"""What holds for every interface whose `path` names files."""

import polars as pl
from site_under_test import READ, completed, failure
from support import own

from towpath.data.formats import EXTENSIONS

INTERFACES = ["ftp", "s3", "sftp"]
ROWS = pl.DataFrame({"id": ["007", "8"], "name": ["é", "b"]})


def test_every_format(site):
    for ending in [*(endings[0] for name, endings in EXTENSIONS.items() if name != "lines"), ".csv.gz", ".parquet.zst"]:
        site.settings["path"] = f"{site.place}/new/é 100%+#{ending}"
        completed(site.write(ROWS))
        assert site.result(site.read()).equals(ROWS)


def test_globs(site):
    for name in ("a", "b", ".hidden", "c-", "deep/er/d"):
        site.remote.put(f"{site.place}/{name}", pl.DataFrame({"name": [name]}))
    for pattern, names in {"?.csv": "ab", "**/*.csv": "abcd", "*/*/?.csv": "d", "[bc]*": "bc"}.items():
        site.settings["path"] = f"{site.place}/{pattern}"
        assert "".join(name[0] for name in site.result(site.read())["name"]) == names
    site.settings["path"] = f"{site.place}/absent/*.csv"
    assert "No file matches" in failure(site.read())
    assert "only be read" in failure(site.write(ROWS))


def test_a_write_replaces_the_file(site):
    site.put(ROWS)
    completed(site.write(ROWS.tail(1)))
    assert site.get().equals(ROWS.tail(1))


def test_a_look_up_stays_in_its_folder(site):
    site.settings["path"] = site.place + "/${params.name}.csv"
    completed(site.run(site.writing(ROWS), {"name": "a"}, {"name": {}}))
    assert site.remote.get(f"{site.place}/a").equals(ROWS)
    assert "out of its folder" in failure(site.run(site.writing(ROWS), {"name": "../a"}, {"name": {}}))


def test_a_retry_reads_a_changed_file_again(site):
    site.project.code("def check(rows: pl.DataFrame) -> None:\n    assert rows.height == 1")
    site.put(ROWS)
    run = site.run([READ, own("check")])
    assert "AssertionError" in failure(run)
    site.put(ROWS.head(1))
    completed(site.retry(run))


def test_a_look_up_cannot_climb_by_backslashes(site):
    site.settings["path"] += "/${params.name}.csv"
    run = site.run([READ], {"name": "..\\..\\other"}, {"name": {"type": "string"}})
    assert "out of the folder" in failure(run)


def test_a_look_up_names_nothing_hidden(site):
    site.settings["path"] = site.place + "/.own/${params.name}.csv"
    completed(site.run(site.writing(ROWS), {"name": "a.b"}, {"name": {}}))
    for name in (".ssh/keys", "a/.b", "a\\.b"):
        assert "hidden name" in failure(site.run(site.writing(ROWS), {"name": name}, {"name": {}}))
    assert "hidden name" in failure(site.run([READ], {"name": ".a"}, {"name": {}}))
