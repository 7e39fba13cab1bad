import base64
import gzip
import io
import json
import ssl
from datetime import date, datetime
from urllib.parse import parse_qsl

import polars as pl
import pytest
from harness import PASSWORD, authority
from servers.http import WebServer
from site_under_test import READ, Site, completed, failure
from support import own

from towpath.data import formats
from towpath.data.formats import EXTENSIONS
from towpath.data.formats.json.writer import compact_array
from towpath.data.interfaces.http_parts import patience
from towpath.errors import Invalid, StepError

INTERFACES = ["http"]
ROWS = pl.DataFrame({"id": ["007", "8", "9"], "name": ["é", "planted-cell", "c"]})
SECRET = "${secrets.server_password}"
JSON, CSV = {"Content-Type": "application/json"}, {"Content-Type": "text/csv"}


def script(site, *answers, **settings):
    """The site's URL gives these answers in turn, and the last one from then on. Returns the requests so far."""
    requests = []

    def answer(request):
        requests.append(request)
        found = answers[min(len(requests), len(answers)) - 1]
        return found(request) if callable(found) else found

    site.remote.scripts[site.place] = answer
    site.settings |= {"url": f"http://127.0.0.1:{site.remote.port}/{site.place}", "method": None} | settings
    return requests


def page(body, headers=None):
    return 200, json.dumps(body).encode(), JSON | (headers or {})


def ids(site):
    return site.result(site.read())["id"].to_list()


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(patience, "sleep", (waits := []).append)
    return waits


def test_a_batch_holds_the_values_of_a_json_file():
    rows = pl.DataFrame(
        {"text": ['é"\n', None], "n": [2**62, None], "x": [0.1, float("nan")], "day": [date(2026, 1, 2), None]}
    )
    for each in (rows, rows.with_columns(at=datetime(2026, 1, 2, 3)), rows.clear()):
        formats.write(iter([each]), file := io.BytesIO(), "a.json", formats.WriteSettings())
        assert json.loads(compact_array(each)) == json.loads(file.getvalue())


def test_every_format_as_a_file(site):
    for ending in [*(endings[0] for name, endings in EXTENSIONS.items() if name != "lines"), ".csv.gz", ".parquet.zst"]:
        site.settings["url"] = f"http://127.0.0.1:{site.remote.port}/{site.place}{ending}?v=1"
        completed(site.write(ROWS))
        assert site.result(site.read()).equals(ROWS)


def test_the_content_type_tells_the_format(site):
    packed = 200, gzip.compress(b"id\n007\n"), CSV | {"Content-Encoding": "gzip"}
    script(site, packed, (200, b"id\n1\n"), (200, b"<p>", {"Content-Type": "text/html"}))
    assert ids(site) == ["007"]
    assert "Set `format`" in failure(site.read())
    site.settings["url"] += "/a.csv"
    assert "web page" in failure(site.read())


def test_logins_and_secrets_in_the_query_stay_out_of_sight(site):
    login = {"token": None, "user": "é", "password": SECRET}
    keys = {"secret_headers": {"X-API-Key": SECRET}, "secret_query": {"key": SECRET}}
    requests = script(site, page([{"id": "1"}]), (500, PASSWORD.encode()), **login, **keys)
    site.settings["url"] += "?signature=planted%2Fsign"
    runs = [completed(site.read()), site.read(), site.write(ROWS)]
    assert requests[0].headers["Authorization"] == basic(f"é:{PASSWORD}")
    assert requests[0].headers["X-API-Key"] == PASSWORD
    assert requests[0].target.endswith(f"?signature=planted%2Fsign&key={PASSWORD}")
    assert all("500" in failure(run) for run in runs[1:])
    told = site.refusal() + "".join(run.model_dump_json() + site.project.log(run) for run in runs)
    assert "planted" not in told
    assert "key=" not in told


@pytest.mark.parametrize("client_login", ["basic", "form"])
def test_oauth2_gets_one_token_and_another_when_that_is_refused(site, client_login):
    grants = []

    def grant(request):
        grants.append(form := dict(parse_qsl(request.body.decode())))
        in_header = request.headers["Authorization"] == basic(f"a%3Ab:{PASSWORD}")
        in_form = (form.get("client_id"), form.get("client_secret")) == ("a:b", PASSWORD)
        if (in_header, in_form) != (client_login == "basic", client_login == "form"):
            return 400, b'{"error": "invalid_client"}'
        return page({"access_token": f"t{len(grants)}", "token_type": "Bearer", "expires_in": "3600"})

    site.remote.scripts["token"] = grant
    login = {"token": None, "token_url": f"http://127.0.0.1:{site.remote.port}/token", "client_login": client_login}
    login |= {"client_id": "a:b", "client_secret": SECRET, "token_form": {"scope": "read"}}
    requests = script(site, page([{"id": 1}]), (401,), page([{"id": 2}]), page([]), paging="page", **login)
    assert ids(site) == [1, 2]
    assert [each.headers["Authorization"] for each in requests] == ["Bearer t1"] * 2 + ["Bearer t2"] * 2
    assert grants[0].items() >= {"grant_type": "client_credentials", "scope": "read"}.items()
    site.settings["client_id"] = "other"
    assert "refused to give a token" in site.refusal()


ONE, TWO = [{"id": 1}, {"id": 2}], [{"id": 3}]
LINK = '<?p=0>; rel="prev"; title="a, rel=next", <?p=a;b,c>; rel="next last"'
PAGINGS = {
    "link": ({}, [page(ONE, {"Link": LINK}), page(TWO)], ["n=2", "p=a;b,c"]),
    "next_url": (
        {"records": "value", "next_field": "@odata.nextLink"},
        [page({"value": ONE, "@odata.nextLink": "?skip=a%2Fb"}), page({"value": TWO})],
        ["n=2", "skip=a%2Fb"],
    ),
    "cursor": (
        {"records": "a.b", "next_field": "next", "page_parameter": "after"},
        [page({"a": {"b": rows}, "next": lead}) for rows, lead in ((ONE, "x&y"), ([], 10**20), (TWO, None))],
        ["n=2", "n=2&after=x%26y", f"n=2&after={10**20}"],
    ),
    "page": (
        {"records": "data", "next_field": "more", "first_page": 0},
        [page({"data": ONE, "more": True}), page({"data": TWO, "more": False})],
        ["n=2&page=0", "n=2&page=1"],
    ),
    "offset": ({}, [page(ONE), page(TWO), (204,)], ["n=2&offset=0", "n=2&offset=2", "n=2&offset=3"]),
}


@pytest.mark.parametrize("paging", PAGINGS)
def test_paging(site, paging):
    settings, answers, queries = PAGINGS[paging]
    requests = script(site, *answers, paging=paging, query={"n": 2}, **settings)
    assert ids(site) == [1, 2, 3]
    assert [each.target.partition("?")[2] for each in requests] == queries


def test_paging_that_would_never_end_fails(site):
    script(site, page(ONE), paging="page")
    assert "Page 2" in failure(site.read())
    script(site, page(ONE, {"Link": "<?a>; rel=next"}), paging="link")
    assert "never end" in failure(site.read())
    requests = script(site, lambda request: page([request.query]), paging="page", max_pages=3)
    assert "`max_pages`" in failure(site.read())
    assert len(requests) == 3


def test_a_wrong_path_is_named(site):
    script(site, page({"data": ONE}), records="items")
    assert "has no `items`" in failure(site.read())
    site.settings |= {"records": None, "paging": "page"}
    assert "no array" in failure(site.read())
    site.settings |= {"records": "data", "paging": "cursor", "next_field": "nxet"}
    assert "has no `nxet`" in site.project.log(completed(site.read()))


def test_values_pass_through_pages_and_batches_as_they_are(site):
    records = ['{"id":"007","n":1.10,"big":12345678901234567890}', '{"id":"8","n":{"a":[1.0]},"late":1e3}']
    pages = [(200, f'{{"data": [{each}]}}'.encode()) for each in (*records, "")]
    requests = script(site, *pages, records="data", paging="page")
    completed(site.run([READ, {"uses": "write", "with": {"resource": "it"}}]))
    assert requests[-1].body.decode().replace("\n", "") == f'{{"data":[{",".join(records)}]}}'


def test_empty_answers_have_no_rows(site):
    script(site, (204,), (200,), page([]), page({"data": None}), (204,))
    for site.settings["records"] in (None, None, None, "data", "data"):
        assert [step.rows_out for step in completed(site.run([READ])).steps] == [0]
    site.settings["types"] = {"id": "integer"}
    assert site.result(site.read()).schema == {"id": pl.Int64}


def test_a_short_body_is_an_error(site):
    close = {"Connection": "close"} | CSV
    short, unframed = ((200, b"id\n1\n", close | {"Content-Length": size}) for size in (99, None))
    chunked = 200, b"5\r\nid\n1\n\r\n", unframed[2] | {"Transfer-Encoding": "chunked"}
    script(site, short, chunked, (206, b"id\n1\n", CSV), unframed)
    for words in ("connection", "connection", "206", "`allow_unframed: true`"):
        assert words in failure(site.read())
    site.settings["allow_unframed"] = True
    assert ids(site) == ["1"]


def test_a_page_that_is_cut_is_fetched_again(site):
    cut = 200, b'[{"id": 1}', {"Content-Length": 99, "Connection": "close"}
    script(site, page(ONE), cut, page(TWO), page([]), paging="page", retries=1, max_wait="1ms")
    assert ids(site) == [1, 2, 3]


def test_retry_after_in_seconds_and_as_a_date(site, waits):
    dated = {"Date": "Mon, 01 Jan 2024 10:00:00 GMT", "Retry-After": "Mon, 01 Jan 2024 10:00:30 GMT"}
    script(site, (429, b"", {"Retry-After": 7}), (503, b"", dated), page(ONE), retries=2)
    assert site.reach().look().digest
    assert waits == [7, 30]


def test_retries_back_off_and_end(site, waits):
    requests = script(site, (429, b"", {"Retry-After": "soon"}), retries=3)
    with pytest.raises(StepError, match="429 Too Many Requests"):
        site.reach().look()
    assert len(requests) == 4
    assert waits == pytest.approx([0.5, 1, 2], rel=0.25)
    script(site, (429, b"", {"Retry-After": 3600}))
    with pytest.raises(StepError, match="`max_wait`"):
        site.reach().look()
    assert len(waits) == 3


def test_nothing_leads_to_another_host(site):
    with WebServer() as other:
        reached = script(Site(other, site.project), page([]))
        elsewhere = f"//127.0.0.1:{other.port}/{next(iter(other.scripts))}?planted"
        script(site, (307, b"", {"Location": elsewhere}))
        errors = [failure(site.read()), failure(site.write(ROWS))]
        script(site, page(ONE, {"Link": f"<{elsewhere}>; rel=next"}), paging="link")
        errors.append(failure(site.read()))
        script(site, page({"data": ONE, "next": elsewhere}), paging="next_url", records="data", next_field="next")
        errors.append(failure(site.read()))
    assert all("another host" in error and "planted" not in error for error in errors)
    assert reached == []


def test_redirects_on_the_same_host(site):
    moved = {"Location": f"/{site.place}/new"}
    requests = script(site, (302, b"", moved), page(ONE), (308, b"", moved), (200,), (302, b"", moved))
    assert ids(site) == [1, 2]
    completed(site.write(ROWS))
    assert json.loads(requests[3].body) == ROWS.to_dicts()
    assert "302" in failure(site.write(ROWS))
    assert "redirects more than" in failure(site.read())


def test_looked_up_text_stays_text(site):
    requests = script(site, page(ONE), url_values={"who": "${params.text}"}, query={"q": "is ${params.text}"})
    site.settings["url"] += "/{who}/orders"
    text, declared = "a/b?c=d&e#f %2e {who}é\r\n", {"text": {}}
    completed(site.run([READ], {"text": text}, declared))
    encoded = "a%2Fb%3Fc%3Dd%26e%23f%20%252e%20%7Bwho%7D%C3%A9%0D%0A"
    assert [each.target for each in requests] == [f"/{site.place}/{encoded}/orders?q=is%20{encoded}"]
    for text in ("..", ".", "../a", ""):
        assert "another path" in failure(site.run([READ], {"text": text}, declared))


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "http://127.0.0.1/${params.text}"},
        {"url": "http://{host}/", "url_values": {"host": "a"}},
        {"url": "http://user:password@127.0.0.1/"},
        {"headers": {"Host": "${params.text}"}},
        {"query": "${params.text}"},
        {"query": {"key": SECRET}},
    ],
)
def test_what_may_not_be_looked_up_or_written_out(site, settings):
    site.settings |= settings
    with pytest.raises(Invalid, match=next(iter(settings))):
        site.run([READ], {"text": "a"}, {"text": {}})


def test_batches_keep_their_keys_through_every_kind_of_retry(site):
    refusal = 422, b"planted-cell"
    requests = script(site, (201,), (503,), refusal, (201,), batch_rows=2, retries=1, max_wait="1ms")
    run = site.write(ROWS)
    assert "taken 2 rows" in failure(run)
    assert "planted" not in run.error
    completed(site.retry(run))
    completed(site.write(ROWS))
    keys = [each.headers["Idempotency-Key"] for each in requests]
    assert [keys.index(key) for key in keys] == [0, 1, 1, 0, 1, 5, 6]
    assert [json.loads(each.body) for each in requests[:2]] == [ROWS[:2].to_dicts(), ROWS[2:].to_dicts()]


def test_publishing_goes_on_after_the_last_batch_that_was_taken(site):
    requests = script(site, (201,), (500,), (201,), batch_rows=1, format="csv")
    completed(site.write(ROWS.select("id")))
    assert [each.body for each in requests] == [b"id\n007\n", b"id\n8\n", b"id\n8\n", b"id\n9\n"]
    assert requests[0].headers["Content-Type"] == "text/csv"


@pytest.mark.parametrize("header", ["ETag", "Last-Modified"])
def test_a_change_is_told_by_a_header(site, header):
    script(site, (200, b"a", {header: "1"}), (200, b"b", {header: "1"}), (200, b"b", {header: "2"}))
    first, same, changed = (site.reach().look().digest for _ in range(3))
    assert first == same != changed


def test_without_a_header_a_change_is_told_by_the_records(site):
    script(site, *(page({"at": at, "data": rows}) for at, rows in enumerate((ONE, ONE, TWO))), (404,), records="data")
    first, same, changed, gone = (site.reach().look().digest for _ in range(4))
    assert first == same != changed != gone == ""


def test_a_retry_reads_again_only_what_has_changed(site):
    site.project.code("def check(rows: pl.DataFrame) -> None:\n    assert rows.height == 1")
    requests = script(site, page(ONE), page(ONE), page(TWO))
    run = site.retry(site.run([READ, own("check")]))
    assert "AssertionError" in failure(run)
    assert len(requests) == 2
    completed(site.retry(run))


class WebServerWithTls(WebServer):
    scheme = "https"

    def secure(self):
        self.certificate, key = authority(self.folder)
        (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(self.certificate, key)
        self.listener.socket = context.wrap_socket(self.listener.socket, server_side=True)


def test_the_certificate_is_verified(project):
    with WebServerWithTls() as remote:
        site = Site(remote, project)
        assert "not trusted" in site.refusal()
        site.settings["ca_file"] = str(remote.certificate)
        completed(site.write(ROWS))
        assert site.result(site.read()).equals(ROWS)


def test_the_environment_lends_no_proxy(site, monkeypatch):
    with WebServer() as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
        monkeypatch.setenv("no_proxy", "")
        requests = script(site, page(ONE))
        site.reach().ping()
    assert len(requests) == 1


def test_a_preview_asks_only_for_the_pages_that_it_needs(site):
    requests = script(site, lambda request: page([{"id": request.query["page"]}] * 2), paging="page", max_pages=20)
    shown = site.project.client.preview(site.apply(), sample=4)
    assert (shown.total, shown.sampled, len(requests)) == (4, True, 3)


def test_a_cut_right_after_the_headers_is_neither_an_empty_file_nor_the_last_page(site):
    cut = 200, b"", {"Content-Length": None, "Connection": "close"}
    script(site, cut)
    assert "a cut connection" in failure(site.read())
    script(site, page(ONE), cut, paging="page")
    assert "a cut connection" in failure(site.read())
    script(site, page(ONE), (204, *cut[1:]))
    assert ids(site) == [1, 2]


def test_a_secret_in_the_path_stays_out_of_sight(site):
    site.place += "-planted"  # A run's id may contain a plain one.
    requests = script(site, (500, b""), retries=0, secret_url_values={"key": "${secrets.hook}"})
    origin, _, path = site.settings["url"].removeprefix("http://").partition("/")
    site.project.client.set_secret("hook", path)
    site.settings |= {"url": f"http://{origin}/{{key}}", "format": "json"}
    runs = [site.read(), site.write(ROWS)]
    assert [request.target for request in requests[:2]] == [f"/{path}"] * 2
    assert all("{key} answered 500" in failure(run) for run in runs)
    assert path not in site.refusal() + "".join(run.model_dump_json() + site.project.log(run) for run in runs)


def test_rate_limits_as_real_apis_tell_them(site, waits):
    used_up = {"Date": "Mon, 01 Jan 2024 10:00:00 GMT", "X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1704103240}
    limits = (429, b"", {"Retry-After": "2.0"}), (403, b"", {"Retry-After": 60}), (403, b"", used_up)
    script(site, *limits, (403,), retries=9)
    with pytest.raises(StepError, match="Access was refused"):
        site.reach().look()
    assert waits == [2, 60, 40]


def test_a_packed_file_under_content_encoding(site):
    once = gzip.compress(b"id\n007\n")
    script(site, *((200, body, {"Content-Encoding": "gzip"}) for body in (once, gzip.compress(once))))
    site.settings["url"] += "/a.csv.gz"
    assert ids(site) == ids(site) == ["007"]
