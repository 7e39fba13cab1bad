"""Every command in an `sh` block is run. `for_PAGE` provides what a page takes for granted."""

import re
import shutil
import sys
from contextlib import closing

import polars as pl
import pytest
from harness import PASSWORD
from manual import PAGES, Reader, blocks, commands, fenced, is_run
from ports import free_port
from postgres_store import ON_POSTGRES, shared_server
from s3_spool import shared_minio
from support import ROOT, eventually
from transcripts import follow

PASSPHRASE = "twelve characters or more"
SMALL = "{kind: workflow, name: %s, steps: [{uses: read, with: {path: a.csv}}, {uses: write, with: {path: b.csv}}]}"


def a_workflow(reader, name):
    reader.write("a.csv", "a\n1\n")
    reader.write(f"{name}.yaml", SMALL % name)
    reader.prepare(f"towpath apply {name}.yaml")


def folders(reader, *printed):
    for each in printed:
        reader.stand_ins[each] = folder = reader.folder / each.lstrip("~/")
        folder.mkdir(parents=True)


def a_program(reader, name, script):
    reader.write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o700)
    reader.prepare(f"PATH={reader.folder}/bin:$PATH")


PREPARED = {}


def prepares(function):
    PREPARED[function.__name__.removeprefix("for_").replace("_", "-")] = function


@prepares
def for_readme(reader):
    reader.through("towpath run")
    assert "@" not in reader.read("demo/shared.csv")


@prepares
def for_airflow(reader):
    a_workflow(reader, "report")
    folders(reader, "~/airflow/dags")
    reader.finish()
    assert "0 3 * * *" in next(reader.folder.glob("airflow/dags/*.py")).read_text()


@prepares
def for_api(reader):
    a_workflow(reader, "report")
    reader.prepare("TOKEN=$(towpath token create reader --role operator)")
    reader.keep_running("towpath serve --port 8642")
    assert '"status":"completed"' in reader.through("curl")


@prepares
def for_batch(reader):
    reader.save("mediate.yaml")
    reader.write("inbox/a.csv", "seconds\n30\n")
    reader.prepare("touch -d '1 hour ago' inbox/a.csv && towpath apply mediate.yaml")
    assert "a.csv" in reader.through("towpath batches")
    reader.write("inbox/b.csv", "seconds\n21\n")
    assert "42" in reader.through("towpath preview")


@prepares
def for_cluster(reader):
    folders(reader, "/etc/towpath", "/shared/spool", "/data")
    port = free_port()
    reader.stand_ins |= {"--host scheduler.example": f"--port {port}", "scheduler.example": f"127.0.0.1:{port}"}
    reader.keep_running(reader.take("towpath cluster scheduler"), "127.0.0.1")
    reader.keep_running(reader.take("towpath cluster worker"), "paris")
    reader.through("TOWPATH_SPOOL")
    listing = reader.take("towpath workers")
    eventually(lambda: re.search("paris.*ready", reader.prepare(listing)))


@prepares
def for_commands(reader):
    a_program(reader, "redis-server", f"exec {sys.executable} -m http.server --bind 127.0.0.1 $2")
    reader.stand_ins |= {"6380": free_port(), "redis-server": reader.folder / "bin/redis-server"}
    reader.save("stack.yaml", 1)
    reader.prepare("towpath apply stack.yaml")
    reader.keep_running("towpath serve")
    assert "healthy" in reader.through("towpath deployments")


@prepares
def for_encryption(reader):
    a_workflow(reader, "payroll")
    reader.answers["towpath encrypt "] = PASSPHRASE
    reader.through("towpath encrypt ")
    reader.prepare(f"export TOWPATH_UNLOCK='{PASSPHRASE}'")
    assert "a.csv" in reader.through("towpath show")


@prepares
def for_errors(reader):
    reader.write("inbox/a.csv", "number,charge\n1,much\n2,3\n")
    reader.write(
        "mediate.yaml",
        """{kind: workflow, name: mediate, steps: [{uses: collect, with: {path: "inbox/*.csv", settle: 1ms}},
          {uses: cast, with: {columns: {charge: number}}, on_error: reject},
          {uses: validate, with: {rules: {test number: number <> '2'}}, on_error: reject},
          {uses: write, with: {path: "out/${batch.sequence}.csv"}}]}""",
    )
    reader.prepare("towpath apply mediate.yaml && towpath run mediate")
    listed = reader.through("towpath errors list mediate --column")
    reader.stand_ins["7-3"] = re.search(r"(?m)^\s*(\d+-\d+)", listed)[1]
    assert "Discarded 1 reject." in reader.through("towpath errors discard")
    assert "1,1.2" in "".join(each.read_text() for each in reader.folder.glob("out/*.csv"))


@prepares
def for_instances(reader):
    reader.save("switches.yaml")
    reader.prepare("towpath apply switches.yaml")
    reader.stand_ins["[--replace] [--dry-run]"] = "--replace --dry-run"
    assert "ghent" in reader.through("towpath instances list")


@prepares
def for_own_services(reader):
    reader.save("score.yaml")
    reader.prepare("towpath apply score.yaml")
    reader.through("towpath services export")
    reader.prepare(f"TOWPATH_HOME={reader.folder}/other")
    reader.stand_ins["import score.json"] = "import score.json --yes"
    reader.finish()
    assert "score" in reader.prepare("towpath list service")


@prepares
def for_state(reader):
    reader.save("calls.yaml", 1)
    reader.prepare("towpath apply calls.yaml")


def on_postgres(reader):
    url = shared_server().url(reader.folder)
    printed = re.search(r"postgresql://[^\s']+", " ".join(commands(reader.page)))[0]
    reader.stand_ins[printed] = url


@prepares
def for_fail_over(reader):
    on_postgres(reader)
    folders(reader, "/mnt/shared/spool", "/mnt/shared/data", "/var/lib/towpath")
    reader.through("towpath serve")
    a_program(reader, "scp", f'cp {reader.folder}/var/lib/towpath/keys/node.key "$2"')
    reader.prepare(f"TOWPATH_HOME={reader.folder}/second")
    assert "stands by" in reader.through("towpath serve")


@prepares
def for_operations(reader):
    folders(reader, "/srv/towpath", "/srv/data")
    a_program(reader, "aws", "cat > uploaded.backup")
    reader.write(
        "mediate.yaml",
        """{kind: workflow, name: mediate, steps: [{uses: collect, with: {path: "inbox/*.csv"}},
          {uses: write, with: {path: "out/${batch.sequence}.csv"}}]}""",
    )
    reader.write("inbox/a.csv", "a\n1\n")
    reader.prepare("touch -d '1 hour ago' inbox/a.csv && towpath apply mediate.yaml && towpath run mediate")
    reader.prepare("towpath token create ci --role operator && towpath secret set sealed <<< value")
    reader.prepare(f"towpath user create former-colleague --role viewer --password <<< '{PASSPHRASE}'")
    reader.prepare(f"export TOWPATH_BACKUP_PASSPHRASE='{PASSPHRASE}'")
    reader.through("towpath serve")
    reader.stop_last()
    # The page goes on to release them one by one instead.
    reader.prepare(f"export TOWPATH_HOME={reader.folder}/again && towpath restore uploaded.backup")
    assert "former-colleague" in reader.through("towpath holds")
    reader.through("towpath holds drop")
    reader.prepare("rm $TOWPATH_HOME/keys/node.key")


@prepares
def for_postgresql(reader):
    on_postgres(reader)
    reader.through("towpath serve")
    reader.stop_last()
    reader.prepare(f"export TOWPATH_HOME={reader.folder}/old && unset TOWPATH_DATABASE_URL")
    a_workflow(reader, "report")
    reader.prepare(f"export TOWPATH_DATABASE_URL='{shared_server().url(reader.folder / 'old')}'")
    reader.finish()
    assert "report" in reader.prepare("towpath list workflow")


@prepares
def for_realtime(reader):
    reader.save("rate.yaml")
    reader.answers["towpath secret set"] = PASSPHRASE
    reader.prepare(f"TOKEN='{PASSPHRASE}'")
    assert '{"seconds":30,"charge":60}' in reader.through("curl")
    reader.keep_running(reader.take("towpath traffic"), "derive")


@prepares
def for_resources(reader):
    minio, postgres = shared_minio(), shared_server()
    minio.put("exports/january", pl.DataFrame({"id": ["4711"]}))
    reader.stand_ins |= {
        "bucket: billing": f"bucket: bucket\nendpoint: http://127.0.0.1:{minio.port}",
        "host: db.example.org": f"host: 127.0.0.1\nport: {postgres.port}\ntls: false",
        "database: billing": "database: postgres",
    }
    reader.save("resources.yaml")
    assert reader.read("resources.yaml").count("127.0.0.1") == 2
    secrets = {"S3_KEY_ID": minio.secrets["server_user"], "S3_SECRET": PASSWORD, "DB_PASSWORD": PASSWORD}
    reader.prepare("export " + " ".join(f"TOWPATH_SECRET_{name}='{value}'" for name, value in secrets.items()))
    reader.prepare("towpath apply resources.yaml")
    assert "4711" in reader.through("towpath preview")


@prepares
def for_sharing(reader):
    """The reader is the hospital at first, and then the university."""

    def on(node, command):
        return reader.prepare(f"TOWPATH_HOME={reader.folder}/{node} towpath {command}")

    shutil.copytree(ROOT / "examples/dataspace", reader.folder / "defined")
    reader.stand_ins["https://towpath.hospital.example"] = "http://127.0.0.1:8651"
    reader.prepare(f"TOWPATH_HOME={reader.folder}/hospital")
    reader.through("towpath identity")
    for port, node in enumerate(("hospital", "formatter", "university"), 8651):
        if node != "hospital":
            on(node, f"identity --name {node} --url http://127.0.0.1:{port} > {node}.yaml")
        reader.keep_running(f"TOWPATH_HOME={reader.folder}/{node} towpath serve --port {port}")
    on("hospital", "apply defined/hospital.yaml")
    on("formatter", "apply hospital.yaml university.yaml defined/formatter.yaml")
    reader.write("analyse.yaml", "{kind: workflow, name: analyse, steps: [{uses: input}, {uses: count}]}")
    on("university", "apply hospital.yaml formatter.yaml analyse.yaml")
    reader.save("printed.yaml", next(n for n, text in enumerate(blocks("sharing", "yaml")) if "kind: contract" in text))
    on("university", "check printed.yaml")
    assert "dates" in reader.through("towpath catalogue")

    def propose(purpose):
        reader.write("study.yaml", re.sub("purpose: .*", f"purpose: {purpose}", reader.read("defined/contract.yaml")))
        on("university", "apply study.yaml")
        for node in ("university", "formatter"):
            eventually(lambda: purpose in on(node, "contracts --json"))  # noqa: B023
            on(node, "sign study --yes" + " --from university" * (node != "university"))
        eventually(lambda: purpose in on("hospital", "contracts --json"))

    reader.stand_ins["towpath sign study"] = "towpath sign study --yes"
    propose("First")
    reader.through("towpath sign study")
    propose("Second")
    reader.through("towpath sign study")
    propose("Third")
    reader.through("towpath dismiss")
    revoke = reader.take("towpath revoke")
    propose("Fourth")
    on("hospital", "sign study --yes --from university")

    reader.prepare(f"TOWPATH_HOME={reader.folder}/university")
    reader.through("towpath consume study --workflow")
    kept = on("university", "consume study --no-wait").split()[0]
    reader.stand_ins |= {"[TRANSFER]": kept, "fetch TRANSFER": f"fetch {kept}"}
    eventually(lambda: "completed" in on("university", f"transfers {kept}").partition("\n")[0])
    reader.through("towpath fetch")
    reader.prepare("kill %2 && wait %2")  # Without the formatter, a transfer lasts long enough to be cancelled.
    reader.stand_ins["cancel TRANSFER"] = "cancel " + on("university", "consume study --no-wait").split()[0]
    reader.finish()
    reader.prepare(revoke)


@prepares
def for_spool(reader):
    folders(reader, "/mnt/shared/towpath")
    variables = shared_minio().variables(reader.folder)
    reader.prepare(f"export TOWPATH_SPOOL_ENDPOINT={variables['TOWPATH_SPOOL_ENDPOINT']}")
    reader.stand_ins["s3://BUCKET/PREFIX"] = variables["TOWPATH_SPOOL"]
    reader.stand_ins |= {f"{name}=…": f"{name}='{value}'" for name, value in variables.items()}
    reader.through("export TOWPATH_SPOOL=")
    a_workflow(reader, "report")
    reader.through("export TOWPATH_SPOOL_ACCESS")
    reader.prepare(f"TOWPATH_SPOOL={reader.folder}/mnt/shared/towpath")
    reader.finish()
    reader.prepare("towpath run report")


@prepares
def for_tasks(reader):
    a_workflow(reader, "report")


WITH_SERVERS = ("fail-over", "postgresql", "resources", "spool")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[ON_POSTGRES] * (page in WITH_SERVERS))
        for page in PAGES
        if any(map(is_run, commands(page)))
    ],
)
def test_the_commands_of_a_page_work(page, tmp_path):
    reader = Reader(page, tmp_path)
    with closing(reader.shell):
        PREPARED.get(page.lower(), lambda reader: None)(reader)
        reader.finish()


def test_the_transcript_of_entities(tmp_path):
    reader = Reader("entities", tmp_path)
    with closing(reader.shell):
        reader.save("warehouse.yaml")
        reader.write("orders.csv", "id,day,amount\n1,2027-01-01,5\n")
        assert follow(PAGES["entities"], reader.shell)


def test_no_other_page_has_a_transcript():
    """The tutorials' own tests follow theirs."""
    assert [page for page in PAGES for _, text in fenced(page) if text.startswith("$ ")] == ["entities"]
