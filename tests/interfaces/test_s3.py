import os
import shutil
import time
from types import SimpleNamespace

import polars as pl
import pytest
from harness import authority
from servers.s3 import MinioServer
from site_under_test import Site, completed, failure
from support import own

from towpath.data import formats
from towpath.data.interfaces import reach, s3
from towpath.data.interfaces.base.read_ahead import PIECE_BYTES
from towpath.data.interfaces.base.store import Entry
from towpath.data.interfaces.s3 import S3Settings
from towpath.data.interfaces.s3_parts import upload
from towpath.data.interfaces.s3_parts.answers import Failed
from towpath.data.interfaces.s3_parts.multipart import Multipart
from towpath.data.interfaces.s3_parts.signing import authorization
from towpath.errors import Conflict, StepError
from towpath.sdk import ORIGIN
from towpath.sdk.step import KEEPS_FILES, Intent

INTERFACES = ["s3"]
ROWS = pl.DataFrame({"id": ["007", "8"], "name": ["é", "b"]})
LARGE = pl.DataFrame({"id": [f"{n}-{os.urandom(50_000).hex()}" for n in range(100)]})
"""Two parts."""


def test_a_key_keeps_its_spelling(site):
    site.settings["path"] = f"{site.place}/é 100%+#%41 ~^{{}}|=&;'<>.csv"
    for rows in (ROWS, LARGE):
        completed(site.write(rows))
        assert site.remote.bucket.head(site.settings["path"])["size"] == len(rows.write_csv().encode())


def staged(site, rows, *, keeps_files=False):
    intent = Intent("i", "k", site.project.folder / "spooled", {KEEPS_FILES: keeps_files})
    site.reach().stage(iter([rows.with_row_index(ORIGIN)]), intent, None)
    return intent


def publish(site, intent):
    with (place := site.reach()).explaining():
        try:
            place.publish(intent)
        finally:
            intent.repeat = True


def test_a_large_object_is_sent_while_it_is_staged_and_hidden_until_it_is_published(site, proxy):
    intent = staged(site, LARGE)
    assert site.get() is None
    assert len(site.remote.uploads()) == 1
    proxy.cut_after(10_000, "up")
    publish(site, intent)
    assert site.get().equals(LARGE)
    assert not site.remote.uploads()


def test_a_failed_run_leaves_no_parts(site):
    site.project.code("def check(rows: pl.DataFrame) -> None:\n    raise ValueError('on purpose')")
    steps = [*site.writing(LARGE), own("check", **{"from": ["source"]})]
    assert "on purpose" in failure(site.run(steps))
    assert not site.remote.uploads()


def test_after_a_cut_among_the_parts_publishing_sends_all(site, proxy):
    proxy.cut_after(200_000, "up")
    intent = staged(site, LARGE)
    assert proxy.cuts
    proxy.mend()
    publish(site, intent)
    assert site.get().equals(LARGE)
    assert not site.remote.uploads()


@pytest.mark.parametrize("keeps_files", [False, True])
def test_parts_that_have_expired_are_sent_again(site, keeps_files):
    intent = staged(site, LARGE, keeps_files=keeps_files)
    shutil.rmtree(*site.remote.uploads())
    intent.repeat = True
    publish(site, intent)
    assert site.get().equals(LARGE)


@pytest.mark.parametrize("sees_it", [True, False])
def test_under_collect_an_object_that_came_after_staging_is_not_replaced(site, monkeypatch, sees_it):
    intent = staged(site, ROWS, keeps_files=True)
    site.put(other := ROWS.head(1))
    if not sees_it:
        monkeypatch.setattr(type(site.reach()), "_writer", lambda self: None)
    with pytest.raises(StepError, match="no file is replaced"):
        publish(site, intent)
    assert site.get().equals(other)
    site.remote.bucket.delete(site.settings["path"])
    publish(site, intent)
    assert site.get().equals(ROWS)


def test_under_collect_a_lost_answer_brings_back_no_object_that_was_taken_away(site, proxy):
    intent = staged(site, ROWS, keeps_files=True)
    proxy.lose_answers_to(b"<CompleteMultipartUpload>")
    with pytest.raises(StepError, match="connection"):
        publish(site, intent)
    proxy.mend()
    publish(site, intent)
    assert site.get().equals(ROWS)
    site.remote.bucket.delete(site.settings["path"])
    publish(site, intent)
    assert site.get() is None


def refuse_once(refusal):
    def complete(*_, **__):
        patch.undo()
        raise refusal

    (patch := pytest.MonkeyPatch()).setattr(Multipart, "complete", complete)


def test_under_collect_an_upload_that_expires_after_an_unanswered_request_is_not_lost(site, monkeypatch):
    intent = staged(site, ROWS, keeps_files=True)
    refuse_once(Failed("timed out"))
    with pytest.raises(StepError, match="connection"):
        publish(site, intent)
    shutil.rmtree(*site.remote.uploads())
    monkeypatch.setattr(upload, "time", SimpleNamespace(time=lambda: time.time() + 24 * 3600))
    publish(site, intent)
    assert site.get().equals(ROWS)


def test_under_collect_a_conflict_starts_a_new_upload(site):
    intent = staged(site, LARGE, keeps_files=True)
    refuse_once(Failed("<Code>ConditionalRequestConflict</Code>", 409))
    publish(site, intent)
    assert site.get().equals(LARGE)
    assert not site.remote.uploads()


def test_an_error_inside_a_200_answer_is_no_success(site, monkeypatch):
    intent = staged(site, ROWS, keeps_files=True)
    with monkeypatch.context() as patch:
        patch.setattr(Multipart, "_request", lambda *_: (None, "  <Error><Code>InternalError</Code></Error>"))
        with pytest.raises(StepError, match="busy or unwell"):
            publish(site, intent)
    publish(site, intent)
    assert site.get().equals(ROWS)


@pytest.mark.parametrize("name", [*(f"a{endings[0]}" for endings in formats.EXTENSIONS.values()), "a.csv.gz"])
def test_no_format_changes_what_it_has_written(tmp_path, monkeypatch, name):
    monkeypatch.setattr(upload, "PART_BYTES", 1000)
    parts, intent = {}, Intent("i", "k", tmp_path / "spooled")
    server = SimpleNamespace(create=lambda _: "id", put=lambda _, number, part: parts.update({number: part}) or "tag")
    batches = (pl.DataFrame({"a": [os.urandom(20).hex() for _ in range(300)]}) for _ in range(4))
    with (sent := upload.Upload(server, intent)).sending():
        with intent.file.open("wb") as file:
            formats.write(sent.following(batches), file, name, formats.WriteSettings())
        sent.finish()
    assert b"".join(map(parts.get, sorted(parts))) == intent.file.read_bytes()


def test_the_signature_is_that_of_an_example_in_amazons_manual():
    headers = {"host": "examplebucket.s3.amazonaws.com", "x-amz-date": "20130524T000000Z"}
    headers["x-amz-content-sha256"] = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    keys = "AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"
    signed = authorization("GET", "/?lifecycle=", headers, "us-east-1", *keys)
    assert signed.endswith("Signature=fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543")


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
        publish(site, staged(site, ROWS, keeps_files=True))
        completed(site.write(ROWS))


@pytest.mark.parametrize(
    ("settings", "url"),
    [
        ({}, "https://billing.s3.us-east-1.amazonaws.com"),
        ({"region": "cn-north-1"}, "https://billing.s3.cn-north-1.amazonaws.com.cn"),
        ({"bucket": "a.b"}, "https://s3.us-east-1.amazonaws.com/a.b"),
        ({"endpoint": "https://store.invalid/"}, "https://store.invalid/billing"),
    ],
)
def test_a_buckets_address(settings, url):
    assert S3Settings.model_validate({"bucket": "billing", "path": "a.csv"} | settings).bucket_url == url


@pytest.fixture
def amazon(started):
    """Gives a resource on a stand-in that answers as told, with the bucket as its host, and the requests so far."""
    remote, requests = started("http"), []

    def answering(answer, path="in/a.csv"):
        remote.scripts["in"] = remote.scripts[""] = lambda request: requests.append(request) or answer(request)
        place = {"interface": "s3", "endpoint": f"http://{{bucket}}:{remote.port}", "bucket": "127.0.0.1", "path": path}
        return reach({"resource": place}), requests

    return answering


def listing(sizes):
    facts = "<LastModified>2027-01-01T00:00:00Z</LastModified><ETag>t</ETag>"
    objects = "".join(f"<Contents><Key>{key}</Key><Size>{size}</Size>{facts}</Contents>" for key, size in sizes.items())
    return 200, f"<ListBucketResult>{objects}</ListBucketResult>".encode()


def test_the_bucket_may_be_in_the_host(amazon):
    place, requests = amazon(lambda _: (200, b"<UploadId>u</UploadId>") if _.method == "POST" else (404,))
    assert not place.look().digest
    assert Multipart(place.settings).create({}) == "u"
    assert [each.target for each in requests] == ["/in/a.csv", "/in/a.csv?uploads="]


def test_the_marker_of_a_folder_is_no_file(amazon):
    def answer(request):
        if request.method == "GET":
            return listing({"in/": 0, "in/day.csv/": 0, "in/day.csv/a.csv": 5, "in/empty.csv": 0})
        return (200, b"", {"Last-Modified": "Fri, 01 Jan 2027 00:00:00 GMT"}) if "empty" in request.target else (404,)

    place, _ = amazon(answer, "in/**/*.csv")
    assert [each.path for each in place.connect().find("in/**/*.csv")] == ["in/day.csv/a.csv", "in/empty.csv"]


@pytest.mark.parametrize(
    ("path", "answer", "words", "passing"),
    [
        ("in/a.csv", (301,), "another region", False),
        ("in/a.csv", (400,), "have not expired", True),
        ("in/*.csv", (503, b"<Error><Code>SlowDown</Code></Error>"), "busy", True),
        ("in/*.csv", (403, b"<Error><Code>InvalidObjectState</Code></Error>"), "Restore it", False),
        ("in/**/*.csv", listing({"in//a.csv": 1}), "Rename that object", False),
    ],
)
def test_amazons_errors(amazon, path, answer, words, passing):
    with pytest.raises(StepError, match=words) as failed:
        amazon(lambda _: answer, path)[0].look()
    assert failed.value.retryable == passing


def test_a_reader_that_pauses_outlasts_any_number_of_hang_ups(amazon, monkeypatch):
    content, piece = os.urandom(6 * PIECE_BYTES + 5), PIECE_BYTES + 1

    def hanging_up(request):
        start = int(request.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        headers = {"ETag": "t", "Last-Modified": "Fri, 01 Jan 2027 00:00:00 GMT", "Connection": "close"}
        headers |= {
            "Content-Length": (size := len(content)) - start,
            "Content-Range": f"bytes {start}-{size - 1}/{size}",
        }
        return 206 if start else 200, content[start : start + piece], headers

    monkeypatch.setattr(s3, "_PAUSE_SECONDS", -1)
    place, requests = amazon(hanging_up)
    assert b"".join(place.connect().open(Entry("in/a.csv", len(content), 0, "t"))) == content
    assert {each.headers["If-Match"] for each in requests} == {"t"}
