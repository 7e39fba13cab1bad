import polars as pl
import pytest
from harness import authority
from servers.s3 import MinioServer
from site_under_test import READ, Site, completed, failure
from support import own

from towpath.data.formats import EXTENSIONS
from towpath.errors import Conflict

INTERFACES = ["s3"]
ROWS = pl.DataFrame({"id": ["007", "8"], "name": ["é", "b"]})


def test_every_format(site):
    for ending in [*(endings[0] for endings in EXTENSIONS.values()), ".csv.gz", ".parquet.zst"]:
        site.settings["path"] = f"{site.place}/é 100%+#{ending}"
        completed(site.write(ROWS))
        assert site.result(site.read()).equals(ROWS)
    assert site.remote.bucket.head(f"{site.place}/é 100%+#.csv")["size"]


def test_globs(site):
    for name in ("a.csv", "b.csv", ".hidden.csv", "c.tsv", "deep/er/d.csv"):
        site.remote.bucket.put(f"{site.place}/{name}", f"name\n{name}\n".encode())
    for pattern, names in {"*.csv": "ab", "**/*.csv": "abd", "*/*/?.csv": "d", "[bc].*": "bc"}.items():
        site.settings["path"] = f"{site.place}/{pattern}"
        assert "".join(name[0] for name in site.result(site.read())["name"]) == names
    assert "only be read" in failure(site.write(ROWS))


def test_a_look_up_stays_in_its_folder(site):
    site.settings["path"] = site.place + "/${params.name}.csv"
    completed(site.run(site.writing(ROWS), {"name": "a"}, {"name": {}}))
    assert site.remote.get(f"{site.place}/a").equals(ROWS)
    assert "out of its folder" in failure(site.run(site.writing(ROWS), {"name": "../a"}, {"name": {}}))


def test_a_retry_reads_a_changed_object_again(site):
    site.project.code("def check(rows: pl.DataFrame) -> None:\n    assert rows.height == 1")
    site.put(ROWS)
    run = site.run([READ, own("check")])
    assert "AssertionError" in failure(run)
    site.put(ROWS.head(1))
    completed(site.retry(run))


def test_a_missing_bucket_is_named(site):
    site.settings["bucket"] = "absent"
    with pytest.raises(Conflict, match="no bucket"):
        site.project.client.ping(site.apply())
    assert "no bucket" in failure(site.write(ROWS))


def test_the_environment_lends_no_keys(site):
    site.settings |= {"access_key_id": None, "secret_access_key": None}
    site.apply()
    site.project.cli("apply", "workflow.yaml")
    keys = dict(zip(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), site.remote.secrets.values(), strict=True))
    assert "refused" in site.project.cli("ping", site.place, status=1, env=keys).stderr


class MinioWithTls(MinioServer):
    scheme = "https"

    def start(self):
        self.certificate, _ = authority(self.folder)
        self.trusted = {"root_certificate": self.certificate.read_bytes()}
        super().start()


def test_the_certificate_is_verified(site):
    with MinioWithTls() as remote:
        site = Site(remote, site.project)
        with pytest.raises(Conflict, match="not trusted"):
            site.project.client.ping(site.apply())
        site.settings["ca_file"] = str(remote.certificate)
        completed(site.write(ROWS))
