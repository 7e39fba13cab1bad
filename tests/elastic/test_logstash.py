import base64
import json
import re
import runpy
import sys
from pathlib import Path

import pytest
from support import ROOT, descendants, eventually, paths_in

from towpath.data.logstash.pipeline import pipeline_of
from towpath.data.logstash.process import settings_for
from towpath.data.logstash.queues import claimed_queue
from towpath.errors import Invalid, StepError

STAND_IN = Path(__file__).with_name("logstash_stand_in.py")
load = runpy.run_path(str(STAND_IN))["load"]

SECRET = "a\"b'c\\ } exec {"
INDEX = {"interface": "elasticsearch", "url": "https://search.invalid", "index": "visits"}
API = {"interface": "http", "url": "https://api.invalid/visits"}
TOPIC = {"interface": "kafka", "brokers": "a.invalid:9093, b.invalid:9093", "topic": "visits", "group": "mine"}
LOGIN = {"user": "me", "password": SECRET}


def loaded(source, sink, filters=None, schedule="0 * * * *"):
    pipeline = pipeline_of({"inputs": [source], "outputs": [sink]}, filters, schedule)
    assert "invalid" not in pipeline.text
    assert "exec" not in pipeline.text
    return [options for _, _, options in load(pipeline.text, pipeline.environment)]


def test_elasticsearch():
    key = base64.b64encode(b"id:key").decode()
    source = INDEX | {"api_key": key, "query": {"term": {"a": SECRET}}, "ca_file": __file__}
    sink = INDEX | LOGIN | {"url": "http://x.invalid:9201/es", "mode": "merge", "keys": ["a b"]}
    read, _, keyed, random, write = loaded(source, sink, 'mutate { add_field => { "a b" => "made" } }')
    assert keyed == {"replace": {random["target"]: "%{[a b]}"}}
    assert json.loads(read["query"]) == {"query": {"term": {"a": SECRET}}}
    assert read.items() >= {"api_key": "id:key", "ssl_verification_mode": "full", "schedule": "0 * * * * UTC"}.items()
    assert (read["hosts"], read["ssl_certificate_authorities"]) == (["https://search.invalid:443"], [__file__])
    assert write.items() >= {"password": SECRET, "action": "update", "document_id": f"%{{{random['target']}}}"}.items()
    assert (write["hosts"], write["doc_as_upsert"]) == (["http://x.invalid:9201/es"], "true")


def test_http():
    source = API | {"token": SECRET, "query": {"q": "%{a} ${B}"}, "headers": {"X-A": "1", "X_A": "2"}}
    read, warn, drop, empty, write = loaded(
        source | {"format": "jsonl"}, API | LOGIN | {"secret_headers": {"Key": SECRET}}
    )
    assert ("input failed" in warn["code"], drop, empty) == (True, {}, {})
    assert read["urls"]["http"] == {
        "method": "get",
        "url": "https://api.invalid/visits?q=%25%7Ba%7D%20%24%7BB%7D",
        "headers": {"X-A": "1", "X_A": "2", "Authorization": f"Bearer {SECRET}"},
    }
    assert read["codec"] == ("json_lines", {"ecs_compatibility": "disabled"})
    assert write.items() >= {"headers": {"Key": SECRET}, "password": SECRET, "follow_redirects": "false"}.items()


@pytest.mark.parametrize(
    ("sink", "ordered"), [(INDEX, False), (INDEX | {"keys": ["id"]}, True), (TOPIC | {"key_column": "id"}, True)]
)
def test_events_with_keys_keep_their_order(sink, ordered):
    pipeline = pipeline_of({"inputs": [TOPIC], "outputs": [sink]}, None, None)
    assert ("pipeline.workers: 1\n" in settings_for(pipeline, None)) == ordered


def test_kafka():
    read, write = loaded(
        TOPIC | LOGIN | {"ca_file": __file__}, TOPIC | {"tls": False, "key_column": "id"}, schedule=None
    )
    assert read["sasl_jaas_config"].endswith(
        """ScramLoginModule required username='me' password='a"b\\'c\\\\ } exec {';"""
    )
    assert read.items() >= {"security_protocol": "SASL_SSL", "group_id": "mine", "topics": ["visits"]}.items()
    assert read["ssl_endpoint_identification_algorithm"] == "https"
    assert write.items() >= {"security_protocol": "PLAINTEXT", "message_key": "%{[id]}", "acks": "all"}.items()


@pytest.mark.parametrize("form", ["%s # the end", "# All of it\nfilter {\n%s\n}"])
def test_a_filter_may_bring_its_own_section(form):
    filters = form % 'mutate { add_field => { "from" => "${KAFKA_TOPIC_INPUT}" } }'
    assert loaded(TOPIC, INDEX, filters)[1] == {"add_field": {"from": "visits"}}


@pytest.mark.parametrize(
    ("source", "sink", "message"),
    [
        (INDEX, INDEX, r"Resource 1 of `inputs` \(elasticsearch\): .*`schedule"),
        (TOPIC | {"messages": "text"}, INDEX, "only `messages: json`"),
        (TOPIC | {"user": "me"}, INDEX, "both `user` and `password`"),
        (TOPIC, INDEX | {"mode": "replace"}, "cannot `replace`"),
        (TOPIC, INDEX | {"index": "visits-*"}, "can only be read"),
        (TOPIC, INDEX | {"keys": ["a", "b"]}, "from one field"),
        (TOPIC, INDEX | {"keys": ["a][b"]}, "brackets"),
        (TOPIC, INDEX | {"api_key": "not encoded"}, "`encoded` value"),
        (TOPIC, INDEX | {"api_key": "aTpr", "url": "http://x.invalid"}, "only over https"),
        (TOPIC, INDEX | LOGIN | {"password": "${KAFKA_TOPIC_INPUT}"}, "`password` holds"),
        (TOPIC, API | {"url": "https://api.invalid/a.csv"}, "only plain `json`"),
        (TOPIC, API | {"method": "PUT"}, "cannot `PUT`"),
    ],
)
def test_a_value_that_logstash_cannot_honour_is_an_error(source, sink, message):
    with pytest.raises(StepError, match=message):
        loaded(source, sink, schedule=None)


def resource(name, settings):
    return {"kind": "resource", "name": name} | settings


def workflow(name, source="topic", sink="index", **settings):
    return {"name": name, "steps": [{"uses": "logstash", "inputs": [source], "outputs": [sink], "with": settings}]}


@pytest.fixture(scope="module")
def node(server):
    server.client.set_secret("search", "hush-hush")
    login = {"user": "me", "password": "${secrets.search}"}
    server.apply(resource("topic", TOPIC), resource("index", INDEX | login))
    program = server.write("logstash", f'#!/bin/sh\nexec "{sys.executable}" -S "{STAND_IN}" "$@"\n')
    program.chmod(0o755)
    return server


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"interface": "file", "path": "a.csv"}, "takes only `elasticsearch`, `http`, `kafka`"),
        (API | {"paging": "link", "retries": 1}, "sets `paging`, `retries`, which this service cannot honour"),
        (TOPIC | {"types": {"a": "integer"}}, "sets `types`"),
        ({key: value for key, value in TOPIC.items() if key != "group"}, "needs `group`"),
        (INDEX, "the step needs `schedule`"),
        (API, "the step needs `schedule`"),
    ],
)
def test_apply_refuses_a_resource_that_does_not_suit(node, settings, message):
    for source in ("unfit", {"resource": "unfit", "as": "other"}):
        with pytest.raises(Invalid, match=message):
            node.apply(resource("unfit", settings), workflow("refused", source))


def test_apply_takes_an_index_with_a_schedule(node):
    assert node.apply(workflow("hourly", "index", schedule="0 * * * *"))


def test_apply_asks_for_inputs_and_outputs(node):
    with pytest.raises(Invalid, match=r"(?s)'inputs' is required.*'outputs' is required"):
        node.apply({"name": "bare", "steps": [{"uses": "logstash"}]})


def test_only_an_admin_chooses_what_runs(node):
    designer = node.as_role("designer")
    assert node.apply(workflow("plain"), client=designer)
    for key in ("logstash_filter", "program"):
        with pytest.raises(Invalid, match=f"Only an admin's workflow may set `{key}`"):
            node.apply(workflow("coded", **{key: "ruby"}), client=designer)


def test_the_editor_previews_the_variables(node):
    draft = workflow("drafted", {"resource": "topic", "as": "old"})
    [step] = node.request("POST", "/drafts/outline", json={"document": draft}).json()["steps"]
    assert step["variables"].items() >= {"OLD_TOPIC_INPUT": "visits", "ELASTICSEARCH_PASSWORD_OUTPUT": "***"}.items()


def test_it_is_deployed_with_no_secret_in_files_or_arguments(node):
    filters = 'mutate { add_field => { "a" => "${UNSET:its default} ${secrets.search:not looked up}" } }'
    node.apply(workflow("shipping", program=str(node.folder / "logstash"), logstash_filter=filters))
    deployment = node.client.deploy("shipping", wait=True)
    assert deployment.health == "healthy", deployment.error
    [program] = descendants(node.process.pid, lambda each: str(STAND_IN) in each.cmdline())
    assert program.environ()["ELASTICSEARCH_PASSWORD_OUTPUT"] == "hush-hush"
    visible = [*program.cmdline(), *(file.read_text() for file in Path(program.cwd()).iterdir())]
    assert "hush-hush" not in "".join(visible)
    assert node.client.stop("shipping").error is None
    eventually(lambda: not program.is_running())
    log = node.log(node.client.status(deployment.run))
    for part in ('password => "${ELASTICSEARCH_PASSWORD_OUTPUT}"', '"password": "***"', "its default not looked up"):
        assert part in log
    assert "Reported RUNNING" in log, "A pipeline that is loading is not healthy yet."


def test_events_from_kafka_outlast_a_crash_and_not_a_stop(node):
    def pages():
        return paths_in(node.folder, ".towpath/lasting/logstash/*/*/page.0")

    before = set(pages())
    node.apply(resource("queued", TOPIC | {"group": "queued"}))
    node.apply(workflow("crashing", source="queued", program=str(node.folder / "logstash")))
    deployment = node.client.deploy("crashing", wait=True)
    [page] = set(pages()) - before
    [program] = descendants(node.process.pid, lambda each: str(STAND_IN) in each.cmdline())
    assert "queue.checkpoint.writes: 1\n" in Path(program.cwd(), "logstash.yml").read_text()
    program.kill()
    eventually(lambda: "Queue recovered" in node.log(node.client.status(deployment.run)))
    eventually(lambda: node.log(node.client.status(deployment.run)).count("Reported RUNNING") > 1)
    assert node.client.stop("crashing").error is None
    eventually(lambda: not page.exists())


def test_two_versions_have_a_queue_each_and_one_that_was_left_goes_first(tmp_path):
    with claimed_queue(tmp_path) as old, claimed_queue(tmp_path) as new:
        assert old != new
    old.rmdir()
    with claimed_queue(tmp_path) as after_a_crash:
        assert after_a_crash == new


def test_a_filter_that_logstash_refuses_fails_the_deployment(node):
    node.apply(workflow("faulty", program=str(node.folder / "logstash"), logstash_filter="mutate { typo => 1 }"))
    deployment = node.client.deploy("faulty", wait=True)
    assert "logstash ended with exit status 1" in deployment.error
    assert "Unknown setting 'typo'" in node.log(node.client.status(deployment.run))


def test_the_definitions_in_the_docs_are_valid(node):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "elastic.md").read_text(), re.DOTALL)
    assert len(node.client.apply(node.define("---\n".join(blocks)), dry_run=True)) == 3
