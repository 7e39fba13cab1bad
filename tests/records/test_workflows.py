"""`decode` and `encode` in real runs."""

import gzip
import hashlib
import zlib

import pytest
import yaml
from support import ROOT, step_of

from towpath.definitions.document import Document
from towpath.errors import Conflict, Invalid
from towpath.planning.catalog import Overlay
from towpath.planning.planner import Planner

FORMAT = """
kind: format
name: cdr
layout: fixed
header:
  fields:
    - {value: H, width: 1}
    - {name: sequence, width: 4, type: integer, public: true}
    - {name: clerk, width: 5}
records:
  call:
    fields:
      - {value: C, width: 1}
      - {name: caller, width: 8}
      - {name: charge, width: 6, type: number, decimals: 2}
  sms:
    fields:
      - {value: S, width: 1}
      - {name: sender, width: 6}
      - {width: 1}
      - {name: parts, width: 2, type: integer}
trailer:
  fields:
    - {value: T, width: 1}
    - {holds: count, width: 4}
    - {holds: sum, of: charge, width: 8, decimals: 2}
    - {holds: crc32, width: 8}
    - {holds: sha256, width: 64}
"""
BODY = "C+32470  001250\nS00123  02\nC007     -00005\nS+1     01\n"
READ, WRITE = {"uses": "read", "with": {"path": "in.dat"}}, {"uses": "write", "with": {"path": "out.dat"}}
DECODE = {"uses": "decode", "with": {"format": "cdr"}}
HEADER = {"sequence": 7, "clerk": "Ann"}
ENCODE = {"uses": "encode", "from": ["decode.call", "decode.sms"], "with": {"format": "cdr", "header": HEADER}}
COPY = [READ, DECODE, ENCODE, WRITE]


def file(body=BODY, cents=1245, count=None):
    count, data = body.count("\n") if count is None else count, body.encode()
    return f"H0007Ann  \n{body}T{count:04}{cents:08}{zlib.crc32(data):08X}{hashlib.sha256(data).hexdigest()}\n"


def having(step, **settings):
    return step | {"with": step["with"] | settings}


@pytest.fixture(autouse=True)
def _format(project):
    project.client.apply(project.define(FORMAT, "format.yaml"))
    project.write("in.dat", file())


def counts(run):
    return {step.id: (step.rows_in, step.rows_out, step.rejected) for step in run.steps}


@pytest.mark.parametrize("own_stage", [None, 0, 1, 2, 3])
def test_a_file_comes_out_as_it_went_in_wherever_stages_are_cut(project, own_stage):
    run = project.run([step | {"retries": 1} if n == own_stage else step for n, step in enumerate(COPY)])
    assert run.status == "completed", run.error
    assert project.read("out.dat") == file()
    assert counts(run) == {"read": (None, None, 0), "decode": (4, 4, 0), "encode": (4, 4, 0), "write": (4, 4, 0)}


def test_only_public_fields_are_attributes_and_can_be_looked_up(project):
    header = {"sequence": "${steps.decode.header_sequence}", "clerk": "Ann"}
    run = project.run([READ, DECODE, having(ENCODE, header=header), WRITE])
    assert project.read("out.dat") == file()
    assert step_of(run, "decode").attributes == {"header_sequence": 7}
    with pytest.raises(Invalid, match="no step attribute 'header_clerk'"):
        project.run([READ, DECODE, having(ENCODE, header=HEADER | {"clerk": "${steps.decode.header_clerk}"}), WRITE])


def test_inputs_can_follow_each_other(project):
    project.run([READ, DECODE, having(ENCODE, order="inputs"), WRITE])
    assert project.read("out.dat") == file("".join(BODY.splitlines(keepends=True)[n] for n in (0, 2, 1, 3)))


def test_each_compressed_file_of_a_glob_is_verified_alone(project):
    for name in "ab":
        project.write(f"in/{name}.gz", gzip.compress(file().encode()))
    steps = [having(READ, path="in/*.gz"), DECODE, ENCODE, having(WRITE, path="out.dat.gz")]
    project.run(steps)
    assert gzip.decompress((project.folder / "out.dat.gz").read_bytes()).decode() == file(BODY * 2, 2490)
    project.write("in/c.gz", gzip.compress(b""))
    assert "c.gz: it is empty" in project.run(steps).error


def test_a_caller_gives_and_takes_the_files(project):
    project.run([{"uses": "input"}, DECODE, ENCODE, {"uses": "output"}], input="in.dat", output="copy.dat")
    assert project.read("copy.dat") == file()


def test_a_bad_record_fails_the_run_or_is_rejected(project):
    project.write("in.dat", file(BODY + "S+1     x1\nX?\nSshort\n"))
    assert "Record 6 of in.dat, column 'parts': it is not a number" in project.run(COPY).error
    run = project.run([READ, DECODE | {"on_error": "reject"}, ENCODE, WRITE])
    assert counts(run)["decode"] == (7, 4, 3)
    assert [(each["position"], each["row"]["text"]) for each in project.rejects(run)] == [
        (6, "S+1     x1"),
        (7, "X?"),
        (8, "Sshort"),
    ]
    assert project.read("out.dat") == file()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (file(count=5), "its trailer counts 5 records, but it has 4"),
        (file(cents=1), "the sum of 'charge' in its trailer does not match"),
        (file().replace("+32470", "+32471"), "the CRC-32 in its trailer does not match"),
        (file()[:-3] + "00\n", "the SHA-256 in its trailer does not match"),
        (f"H0007Ann  \n{BODY}", "its trailer is missing"),
        (file()[11:], "its header is missing"),
        (file()[:20], "it ends in the middle of record 2"),
        (file()[:-9], "it ends in the middle of record 6"),
    ],
    ids=range(8),
)
def test_a_damaged_file_fails_whole(project, content, message):
    project.write("in.dat", content)
    run = project.run([READ, DECODE | {"on_error": "reject"}, ENCODE, WRITE])
    assert f"in.dat: {message}" in run.error
    assert not list(project.folder.glob("*out.dat*")) + list(project.folder.glob(".towpath-*"))


def test_a_value_that_does_not_fit_is_rejected_and_left_out_of_the_totals(project):
    project.write("in.csv", "caller,charge\n123456789,1\n1,1.005\n2,10000\né234567é,1\n+4,2.5\n5,\n")
    encode = {"uses": "encode", "with": {"format": "cdr", "header": HEADER, "records": ["call"]}}
    assert "Row 2 of in.csv, column 'caller'" in project.run([having(READ, path="in.csv"), encode, WRITE]).error
    run = project.run([having(READ, path="in.csv"), encode | {"on_error": "reject"}, WRITE])
    assert counts(run)["encode"] == (6, 2, 4)
    assert project.read("out.dat") == file("C+4      000250\nC5             \n", 250)


def test_a_header_value_that_does_not_fit_fails_the_step(project):
    run = project.run([READ, DECODE, having(ENCODE, header=HEADER | {"clerk": "Annabel"}), WRITE])
    assert "The header, field 'clerk': the value does not fit the width of 5" in run.error


def test_a_record_type_is_only_dropped_if_asked(project):
    write = having(WRITE, path="out.csv") | {"from": "decode.call"}
    assert "No step takes the port 'sms', but record 3 of in.dat" in project.run([READ, DECODE, write]).error
    decode = step_of(project.run([READ, having(DECODE, discard=["sms"]), write]), "decode")
    assert (decode.rows_in, decode.rows_out, decode.filtered) == (4, 2, 2)
    assert project.read("out.csv") == "caller,charge\n+32470,12.50\n007,-0.05\n"


def test_every_step_has_a_preview(project):
    def shown(step, **options):
        return project.client.preview(None, step=step, sources=project.define(COPY), **options)

    assert shown("decode.call").rows == [["+32470", "12.50"], ["007", "-0.05"]]
    for step in ("read", "encode", None):
        assert shown(step).rows == [[line] for line in file().splitlines()]
    first = shown("decode.call", sample=1)
    assert (first.total, first.sampled) == (1, True)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([READ, {"uses": "count"}, DECODE], "takes the bytes of `read`, `input` or `collect`"),
        ([READ, DECODE, {"uses": "count", "from": "read"}], "'read' gives bytes, since `decode` follows it"),
        ([READ, DECODE, ENCODE, WRITE, {"uses": "count"}], "'write' gives bytes, and `count` takes rows"),
        ([having(READ, delimiter=";"), DECODE], "Leave out `delimiter`"),
        ([having(READ, as_bytes=True)], "There is no setting 'as_bytes'"),
        ([READ, having(DECODE, format="cdrs")], "There is no format 'cdrs'. Did you mean 'cdr'"),
        ([READ, having(DECODE, format="${run.id}")], "cannot be looked up"),
        ([READ, having(DECODE, format={"layout": "fixed"})], r"steps\[1\].with.format.records: This is required"),
        ([READ, DECODE, having(ENCODE, header={})], "needs a value for: sequence, clerk"),
        ([READ, ENCODE | {"from": "read"}], "Say in `records` which record type"),
        ([READ, DECODE, ENCODE | {"from": "decode.mms"}], "has no port 'mms'"),
    ],
)
def test_mistakes_are_found_before_the_run(project, steps, message):
    with pytest.raises(Invalid, match=message):
        project.run(steps)


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("{name: caller, width: 8}", "{name: caller}", r":14: records.call.fields\[1\]: .* needs a `width`"),
        ("value: S", "value: C", r":16: records.sms: Nothing tells this from 'call'"),
        ("of: charge", "of: chrage", r":26: trailer.fields\[2\].of: .* Did you mean 'charge'"),
        ("width: 8, decimals: 2", "width: 8", "Say how the sum shows them"),
        ("{value: H, width: 1}", "{width: 1}", "a record would pass for it"),
        ("crc32, width: 8", "crc32, width: 6", "needs a width of 8"),
        ("layout: fixed", "layout: fixed\nencoding: utf-16", ":5: encoding: This must be utf-8"),
        ("layout: fixed", "layout: fixed\ndelimiter: ';'", "has no use for `delimiter`"),
        ("type: integer}", "type: integer, align: left, pad: 0}", "would change the number"),
        ("name: caller,", "name: caller, public: true,", "Only a field of the header or trailer"),
    ],
)
def test_a_format_is_checked_on_apply(project, old, new, problem):
    with pytest.raises(Invalid, match=problem):
        project.client.apply(project.define(FORMAT.replace(old, new), "format.yaml"))


def test_a_draft_is_wired_before_and_after_its_format_is_chosen():
    def wiring(steps):
        catalog = Overlay([Document(yaml.safe_load(FORMAT), "/")])
        vertices, _ = Planner(catalog).survey(Document({"kind": "workflow", "name": "a", "steps": steps}, "/"))
        return [vertex.inputs for vertex in vertices]

    assert wiring([{"uses": step["uses"]} for step in COPY]) == [[], ["read"], ["decode"], ["encode"]]
    assert wiring(COPY) == [[], ["read"], ["decode.call", "decode.sms"], ["encode"]]


def test_workflows_pass_each_other_no_bytes(project):
    child = {"name": "child", "steps": [{"uses": "input"}, DECODE, ENCODE, WRITE]}
    project.client.apply(project.define(child))
    with pytest.raises(Invalid, match="'input' of 'child' deals in bytes"):
        project.run([READ, {"uses": "workflow", "with": {"name": "child"}}])
    project.run([{"uses": "workflow", "with": {"name": "child", "for_each": {"files": "in.dat"}}}])
    assert project.read("out.dat") == file()
    project.client.delete("workflow", "child")


def test_a_format_knows_who_uses_it(project):
    project.client.apply(project.define({"name": "copy_cdr", "steps": COPY}))
    assert [each.name for each in project.client.dependants("format", "cdr")] == ["copy_cdr"]
    with pytest.raises(Conflict):
        project.client.delete("format", "cdr")
    with pytest.raises(Invalid, match="no port 'sms'"):
        project.client.apply(project.define(FORMAT.replace("  sms:", "  text:"), "format.yaml"))
    project.client.delete("workflow", "copy_cdr")


def test_the_definitions_in_the_manual_are_valid(project):
    blocks = [block.partition("```")[0] for block in (ROOT / "docs/records.md").read_text().split("```yaml\n")[1:]]
    assert len(project.client.apply(project.define("---\n".join(blocks)), dry_run=True)) == 3
