import polars as pl
import pytest
from harness import authority
from servers.s3 import MinioServer
from site_under_test import Site, completed, failure

from towpath.errors import Conflict

INTERFACES = ["s3"]
ROWS = pl.DataFrame({"id": ["007", "8"], "name": ["é", "b"]})


def test_a_key_keeps_its_spelling(site):
    site.settings["path"] = f"{site.place}/é 100%+#.csv"
    completed(site.write(ROWS))
    assert site.remote.bucket.head(site.settings["path"])["size"]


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
