"""For each interface and direction, the plugin, and the settings of a resource that it can honour."""

import base64
import json
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from towpath.data.interfaces.base.remote import RemoteSettings
from towpath.data.interfaces.elasticsearch import Elasticsearch, ElasticsearchSettings
from towpath.data.interfaces.http_parts.media import is_compressed, stated_format
from towpath.data.interfaces.http_parts.settings import HttpSettings
from towpath.data.interfaces.kafka_parts.settings import KafkaSettings
from towpath.data.logstash.guards import FAILED_REQUESTS, id_or_random
from towpath.data.logstash.syntax import Plugin, References, Value
from towpath.definitions.fields import seconds
from towpath.errors import StepError

Options = dict[str, Value]


def _decoder(name: str) -> Plugin:
    """With ECS, a codec keeps the whole message in `event.original`, and so all that a filter removes."""
    return Plugin(name, {"ecs_compatibility": "disabled"})


def _patience(own: RemoteSettings) -> int:
    return math.ceil(seconds(own.timeout))


def _verification(url: str, ca_file: str | None, refer: References) -> Options:
    if not url.startswith("https:"):
        return {}
    return {"ssl_verification_mode": "full", "ssl_certificate_authorities": ca_file and [refer("ca_file", ca_file)]}


def _elasticsearch(own: ElasticsearchSettings, refer: References) -> Options:
    url, encrypted = urlsplit(own.url), own.url.startswith("https:")
    if own.api_key and not encrypted:
        raise StepError("Logstash sends an `api_key` only over https. Change `url`.")
    if not url.port:  # Logstash would take 9200.
        url = url._replace(netloc=f"{url.netloc}:{443 if encrypted else 80}")
    return {
        "hosts": [refer("url", url.geturl())],
        "index": refer("index", own.index),
        "user": refer("user", own.user),
        "password": refer("password", own.password),
        "api_key": refer("api_key", own.api_key and _id_and_key(own.api_key)),
        "ssl_enabled": encrypted,
        **_verification(own.url, own.ca_file, refer),
    }


def _id_and_key(encoded: str) -> str:
    with suppress(ValueError):
        if ":" in (decoded := base64.b64decode(encoded.strip(), validate=True).decode()):
            return decoded
    raise StepError("`api_key` must be the `encoded` value that Elasticsearch gave with the key.")


def _elasticsearch_input(own: ElasticsearchSettings, refer: References) -> Plugin:
    reading: Options = {
        "query": refer("query", json.dumps({"query": own.query}) if own.query else None),
        "size": own.page_size,
        "request_timeout_seconds": _patience(own),
        "socket_timeout_seconds": _patience(own),
    }
    return Plugin("elasticsearch", _elasticsearch(own, refer) | reading)


def _elasticsearch_output(own: ElasticsearchSettings, refer: References) -> Plugin:
    Elasticsearch(own).check_writable()
    if own.mode == "replace":
        raise StepError("Logstash never has all documents, so it cannot `replace`. Set `mode` to `append` or `merge`.")
    if len(own.keys) > 1:
        raise StepError("Logstash takes the id from one field. Make one in the filter, and name only that in `keys`.")
    key, own_id = refer.field("keys", next(iter(own.keys), None)), f"[@metadata][{refer.prefix.lower()}_id]"
    writing: Options = {
        "action": "update" if own.mode == "merge" else "index",
        "doc_as_upsert": own.mode == "merge" or None,
        "retry_on_conflict": 20 if own.mode == "merge" else None,  # After the last try, it drops the event.
        "document_id": key and f"%{{{own_id}}}",
        "timeout": _patience(own),
        # Each of these would write somewhere other than the index.
        "data_stream": "false",
        "ilm_enabled": "false",
        "manage_template": False,
    }
    return Plugin("elasticsearch", _elasticsearch(own, refer) | writing, key and id_or_random(own_id, key))


def _http(own: HttpSettings, refer: References) -> Options:
    if own.user is not None and not own.password:
        raise StepError("Logstash needs a `password` with `user`.")
    return {
        "user": refer("user", own.user),
        "password": refer("password", own.password),
        "request_timeout": _patience(own),
        "socket_timeout": _patience(own),
        # A redirect could take events and the login to a host that no resource names.
        "follow_redirects": False,
        **_verification(own.url, own.ca_file, refer),
    }


def _headers(own: HttpSettings, refer: References) -> Value:
    """The names are safe within quotes: `HttpSettings` allows only the characters of a token."""
    headers: Options = {name: refer(f"headers.{name}", text.strip()) for name, text in own.headers.items()}
    headers |= {name: refer(f"secret_headers.{name}", text.strip()) for name, text in own.secret_headers.items()}
    if own.token:
        headers["Authorization"] = f"Bearer {refer('token', own.token.strip())}"
    return headers or None


def _format(own: HttpSettings, *possible: str) -> str:
    if (name := stated_format(own) or "json") not in possible or is_compressed(own):
        raise StepError(f"Here Logstash takes only plain `{'` or `'.join(possible)}`. Check `format` and `url`.")
    return name


def _http_input(own: HttpSettings, refer: References) -> Plugin:
    request: Options = {"method": "get", "url": refer("url", own.filled_url)}
    if headers := _headers(own, refer):
        request["headers"] = headers
    codec = _decoder("json" if _format(own, "json", "jsonl") == "json" else "json_lines")
    polling: Options = {"urls": {refer.prefix.lower(): request}, "codec": codec}
    return Plugin("http_poller", polling | _http(own, refer), FAILED_REQUESTS)


def _http_output(own: HttpSettings, refer: References) -> Plugin:
    _format(own, "json")
    if own.method == "PUT":
        raise StepError("Logstash never has all rows, so it cannot `PUT` them as one file. Change `method`.")
    request: Options = {
        "url": refer("url", own.filled_url),
        "http_method": own.method.lower(),
        "format": "json_batch",
        "headers": _headers(own, refer),
    }
    return Plugin("http", request | _http(own, refer))


def _kafka(own: KafkaSettings, refer: References) -> Options:
    if own.messages != "json":
        raise StepError("Logstash takes only `messages: json` here.")
    options: Options = {
        "bootstrap_servers": refer("brokers", own.brokers.replace(" ", "")),
        "security_protocol": ("SASL_" if own.user else "") + ("SSL" if own.tls else "PLAINTEXT"),
        "request_timeout_ms": 1000 * _patience(own),
    }
    if own.tls:
        options["ssl_endpoint_identification_algorithm"] = "https"
    if own.ca_file:
        options |= {"ssl_truststore_type": "PEM", "ssl_truststore_location": refer("ca_file", own.ca_file)}
    if own.user:
        module = "plain.PlainLoginModule" if own.mechanism == "PLAIN" else "scram.ScramLoginModule"
        user, password = refer("user", _jaas_text(own.user)), refer("password", _jaas_text(own.password or ""))
        login = f"org.apache.kafka.common.security.{module} required username='{user}' password='{password}';"
        options |= {"sasl_mechanism": own.mechanism, "sasl_jaas_config": login}
    return options


def _jaas_text(text: str) -> str:
    """Kafka parses its login once Logstash has filled it in."""
    return text.translate(str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r"}))


def _kafka_input(own: KafkaSettings, refer: References) -> Plugin:
    reading: Options = {
        "topics": [refer("topic", own.topic)],
        "group_id": refer("group", own.group),
        "auto_offset_reset": "earliest",
        "auto_create_topics": False,
        "enable_auto_commit": False,
        "isolation_level": "read_committed",
        "codec": _decoder("json"),
    }
    return Plugin("kafka", _kafka(own, refer) | reading)


def _kafka_output(own: KafkaSettings, refer: References) -> Plugin:
    writing: Options = {
        "topic_id": refer("topic", own.topic),
        "message_key": refer.field("key_column", own.key_column),
        "max_request_size": own.max_message_bytes,
        "acks": "all",
        "codec": Plugin("json"),
    }
    return Plugin("kafka", _kafka(own, refer) | writing)


class Translation(NamedTuple):
    plugin: Callable[[Any, References], Plugin]
    honoured: list[str]
    """With those that only concern the other direction, `change` triggers or Kibana."""


_ANY = ["poll", "timeout", "ca_file", "user", "password"]
_ELASTICSEARCH = [*_ANY, "url", "index", "api_key", "mode", "keys", "page_size", "kibana_url", "kibana_ca_file"]
_HTTP = [*_ANY, "url", "url_values", "query", "headers", "secret_headers", "token", "format", "method"]
_KAFKA = [*_ANY, "brokers", "topic", "messages", "tls", "mechanism", "group", "max_message_bytes"]

TRANSLATIONS = {
    "inputs": {
        "elasticsearch": Translation(_elasticsearch_input, [*_ELASTICSEARCH, "query", "request_mb"]),
        "http": Translation(_http_input, [*_HTTP, "batch_rows"]),
        "kafka": Translation(_kafka_input, _KAFKA),
    },
    "outputs": {
        "elasticsearch": Translation(_elasticsearch_output, [*_ELASTICSEARCH, "id_column"]),
        "http": Translation(_http_output, _HTTP),
        "kafka": Translation(_kafka_output, [*_KAFKA, "key_column", "metadata"]),
    },
}
