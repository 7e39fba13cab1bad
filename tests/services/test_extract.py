import json

import pytest

from towpath.errors import Invalid


def extracted(project, pattern, *lines, **settings):
    step = {"uses": "extract", "with": {"column": "Line", "pattern": pattern, "keep": False} | settings}
    data = json.dumps([{"line": line} for line in lines])
    return json.loads(project.transform([step], data, input="in.json", output="out.json"))


@pytest.mark.parametrize(
    ("pattern", "line", "fields"),
    [
        (r"(\w)(?P<a>\d+)(?<b>x)?", "n007", {"a": "007", "b": None}),
        (r"^(?<a>x)?$", "", {"a": None}),
        ("%{TIMESTAMP_ISO8601:at} %{LOGLEVEL:level}", "2027-01-31T10:00:00.5Z WARNING", {"level": "WARNING"}),
        ("from %{IP:ip}", "from 2001:db8::8a2e:370:7334 port", {"ip": "2001:db8::8a2e:370:7334"}),
        ("%{IP:ip}", "at 10:00:00 from 192.0.2.1", {"ip": "192.0.2.1"}),
        ("%{IP:ip}", "std::bad_alloc in Net::HTTP at 192.0.2.2", {"ip": "192.0.2.2"}),
        ("%{LOGLEVEL:level}", "terraform userinfo WARN", {"level": "WARN"}),
        ("%{IP:ip}", "1:2:3:4:5:6:7:8", {"ip": "1:2:3:4:5:6:7:8"}),
        (
            "%{COMBINEDAPACHELOG}",
            '::1 - - [31/Jan/2027:10:00:00 +0100] "GET /a?b=1 HTTP/1.1" 304 - "-" "A \\"B\\""',
            {"clientip": "::1", "request": "/a?b=1", "response": "304", "bytes": None, "agent": 'A \\"B\\"'},
        ),
        ("%{SYSLOGLINE}", "Jan  2 03:04:05 host sshd[12]: a: b", {"program": "sshd", "pid": "12", "message": "a: b"}),
    ],
)
def test_fields(project, pattern, line, fields):
    [row] = extracted(project, pattern, line)
    assert row.items() >= fields.items()
    assert "line" not in row


def test_a_row_that_does_not_match_is_a_row_error(project):
    step, data = {"uses": "extract", "with": {"column": "a", "pattern": "%{INT:n}"}}, "a,b\nprivate,1\nx5,2\n,3\n"
    assert project.error([step], data).endswith("2 of in.csv, column 'a': it does not match the pattern.")
    run = project.attempt([step | {"on_error": "reject"}], data)
    assert (project.read("out.csv"), len(project.rejects(run))) == ("a,b,n\nx5,2,5\n", 2)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (r"(\d)", "names no field"),
        ("%{IPV:a}", "Did you mean"),
        ("%{INT:n:int}", "add a `cast`"),
        ("(?<n>a))(b", "not a usable regular expression"),
        ("(?<=a)(?<n>b)", "look-around"),
        ("(?<n>a)(?<n>b)", "duplicate capture group"),
    ],
)
def test_apply_finds_a_mistake_in_the_pattern(project, pattern, message):
    steps = [{"uses": "input"}, {"uses": "extract", "with": {"column": "a", "pattern": pattern}}]
    with pytest.raises(Invalid, match=message) as raised:
        project.client.apply(project.define(steps), dry_run=True)
    assert raised.value.problems[0].field.endswith("with.pattern")


@pytest.mark.parametrize(("pattern", "message"), [("(?<A>.)", "a column 'A' already"), ("(?<n>", "unclosed group")])
def test_a_run_finds_what_apply_cannot(project, pattern, message):
    project.write("in.csv", "a\n1\n")
    steps = [{"uses": "input"}, {"uses": "extract", "with": {"column": "a", "pattern": "${params.p}"}}]
    assert message in project.run({"params": {"p": {}}, "steps": steps}, {"p": pattern}, input="in.csv").error
