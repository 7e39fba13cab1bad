"""In Logstash's place: it loads a pipeline as strictly as Logstash 9 is documented to, and moves no events.

It prints what it has loaded, and serves the health report. `load` can also be called in a test's process.
"""

import argparse
import json
import os
import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

TOKEN = re.compile(
    r"""\s+|#.*|(if .*(?= \{\n)|"(?:\\"|[^"])*"|'(?:\\'|[^'])*'|=>|[{}\[\],]|-?\d+(?:\.\d*)?|[A-Za-z_][\w-]+)""",
    re.ASCII,
)
REFERENCE = re.compile(r"\$\{([A-Za-z_.][\w.]*)(?::([^}]*))?\}", re.ASCII)


def text(value):
    return isinstance(value, str)


def number(value):
    return isinstance(value, float)


def mapping(value):
    return isinstance(value, dict)


def path(value):
    return text(value) and os.path.isfile(value)


def one_of(*choices):
    return lambda value: value in choices


def list_of(check):
    return lambda value: all(map(check, value if isinstance(value, list) else [value]))


def cron(value):
    return text(value) and len(value.split()) in (5, 6)


def codec(value):
    name, options = value if isinstance(value, tuple) else (value, {})
    return name in ("json", "json_lines", "plain") and options.keys() <= {"ecs_compatibility", "charset", "target"}


def requests(value):
    allowed = {"url", "method", "headers", "user", "password", "body"}
    return mapping(value) and all(text(each) or {"url"} <= each.keys() <= allowed for each in value.values())


boolean = one_of("true", "false")
LOGIN = {
    "user": text,
    "password": text,
    "ssl_certificate_authorities": list_of(path),
    "ssl_verification_mode": one_of("full", "none"),
}
ELASTICSEARCH = LOGIN | {
    "hosts": list_of(text),
    "index": text,
    "api_key": lambda value: value.count(":") == 1,
    "ssl_enabled": boolean,
}
HTTP = LOGIN | {"request_timeout": number, "socket_timeout": number, "follow_redirects": boolean}
KAFKA = {
    "bootstrap_servers": text,
    "codec": codec,
    "request_timeout_ms": number,
    "sasl_jaas_config": re.compile(r"[\w.]+LoginModule required( \w+='(\\.|[^'\\\n])*')+;").fullmatch,
    "sasl_mechanism": text,
    "security_protocol": one_of("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "ssl_endpoint_identification_algorithm": text,
    "ssl_truststore_location": path,
    "ssl_truststore_type": text,
}
PLUGINS = {
    ("input", "elasticsearch"): ELASTICSEARCH
    | {"query": json.loads, "size": number, "schedule": cron}
    | {"request_timeout_seconds": number, "socket_timeout_seconds": number},
    ("input", "http_poller"): HTTP | {"urls": requests, "schedule": lambda value: cron(value["cron"]), "codec": codec},
    ("input", "kafka"): KAFKA
    | {"topics": list_of(text), "group_id": text, "auto_offset_reset": one_of("earliest", "latest", "none")}
    | {"auto_create_topics": boolean, "enable_auto_commit": boolean}
    | {"isolation_level": one_of("read_committed", "read_uncommitted")},
    ("filter", "mutate"): {"add_field": mapping, "replace": mapping, "remove_field": list_of(text)},
    ("filter", "uuid"): {"target": text, "overwrite": boolean},
    ("filter", "ruby"): {"code": text},
    ("filter", "drop"): {},
    ("output", "elasticsearch"): ELASTICSEARCH
    | {"action": one_of("index", "create", "update", "delete"), "doc_as_upsert": boolean, "document_id": text}
    | {"data_stream": one_of("true", "false", "auto"), "ilm_enabled": one_of("true", "false", "auto")}
    | {"manage_template": boolean, "timeout": number, "retry_on_conflict": number},
    ("output", "http"): HTTP
    | {"url": text, "headers": mapping, "format": one_of("json", "json_batch", "form", "message")}
    | {"http_method": one_of("put", "post", "patch", "delete", "get", "head")},
    ("output", "kafka"): KAFKA
    | {"topic_id": text, "message_key": text, "max_request_size": number, "acks": one_of("0", "1", "all")},
}
REQUIRED = {
    ("input", "http_poller"): {"urls", "schedule"},
    ("output", "http"): {"url", "http_method"},
    ("output", "kafka"): {"topic_id"},
}


class Parser:
    """Logstash's grammar, except that a condition is taken unread."""

    def __init__(self, source, environment):
        if stray := TOKEN.sub("", source):
            raise ValueError(f"Unexpected characters: {stray}")
        self.tokens, self.environment = [*filter(None, TOKEN.findall(source)), ""], environment

    def take(self, pattern):
        if not re.fullmatch(pattern, token := self.tokens.pop(0), re.DOTALL):
            raise ValueError(f"Expected {pattern} at '{token}'")
        return token

    def skip(self, token):
        return self.tokens[0] == token and self.tokens.pop(0)

    def plugins(self):
        while self.tokens[0]:
            yield from self.block(self.take("input|filter|output"))

    def block(self, section):
        self.take("{")
        while not self.skip("}"):
            if self.tokens[0].startswith("if "):
                self.tokens.pop(0)
                yield from self.block(section)
            else:
                yield section, self.take(r"[\w-]+"), self.pairs()

    def pairs(self):
        self.take("{")
        found = {}
        while not self.skip("}"):
            if (key := self.take(r"[\w\"'].*").strip("\"'")) in found:
                raise ValueError(f"Duplicate key {key}")
            self.take("=>")
            found[key] = self.value()
        return found

    def value(self):
        if self.tokens[0] == "{":
            return self.pairs()
        if self.skip("["):
            items = [] if self.tokens[0] == "]" else [self.value()]
            while self.skip(","):
                items.append(self.value())
            self.take(r"\]")
            return items
        token = self.take(r"[\w\"'-].*")
        if token[0] in "\"'":
            return REFERENCE.sub(self.looked_up, token[1:-1])
        if token[0] in "-0123456789":
            return float(token)
        return (token, self.pairs()) if self.tokens[0] == "{" else token

    def looked_up(self, reference):
        if (value := self.environment.get(reference[1], reference[2])) is None:
            raise ValueError(f"Cannot evaluate {reference[0]}")
        return value


def load(source, environment):
    """Each plugin's section, name and options."""
    plugins = list(Parser(source, environment).plugins())
    for section, name, options in plugins:
        if (known := PLUGINS.get((section, name))) is None:
            raise ValueError(f"Couldn't find any {section} plugin named '{name}'")
        if lacking := REQUIRED.get((section, name), set()) - options.keys():
            raise ValueError(f"Missing a required setting for {name}: {lacking}")
        for key, value in options.items():
            if key not in known or not known[key](value):
                raise ValueError(f"{'Invalid' if key in known else 'Unknown'} setting '{key}' for {name}")
    return plugins


def main():
    flags = argparse.ArgumentParser(allow_abbrev=False)
    for name in ("path.settings", "path.config", "path.data", "path.logs", "api.http.host", "api.http.port"):
        flags.add_argument(f"--{name}", required=True)
    given = vars(flags.parse_args())
    lines = Path(given["path.settings"], "logstash.yml").read_text().splitlines()
    settings = {name: json.loads(value) for name, value in (line.split(": ", 1) for line in lines)}
    if settings.get("queue.type") == "persisted":
        page = Path(settings["path.queue"], "page.0")
        print("Queue", "recovered" if page.exists() else "created", flush=True)
        page.touch()
    try:
        print("Loaded", json.dumps(load(Path(given["path.config"]).read_text(), os.environ)), flush=True)
    except ValueError as error:
        sys.exit(str(error))
    states = iter([("yellow", "LOADING")])

    class Api(BaseHTTPRequestHandler):
        def do_GET(self):
            status, state = next(states, ("green", "RUNNING"))
            print("Reported", state, flush=True)
            own = {settings.get("pipeline.id", "main"): {"status": status, "details": {"status": {"state": state}}}}
            report = {"status": status, "indicators": {"pipelines": {"status": status, "indicators": own}}}
            self.send_response(200 if self.path == "/_health_report" else 404)
            self.end_headers()
            self.wfile.write(json.dumps(report if self.path == "/_health_report" else {}).encode())

        def log_message(self, *arguments):
            pass

    HTTPServer((given["api.http.host"], int(given["api.http.port"])), Api).serve_forever()


if __name__ == "__main__":
    main()
