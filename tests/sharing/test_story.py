"""The hospital's data steward, from registering the file to the account of who received what."""

import csv
import io
import os
import random
import signal
import socket
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from dataspaces import REFORMAT, held, started
from support import ROOT, TOWPATH, eventually, step_of

from towpath.errors import Forbidden

KEY = "the hospital's own pseudonym key"
PLANTED = "0009999"
STEPS = [
    {"uses": "input"},
    {"uses": "select", "with": {"columns": ["patient", "age", "town", "seen", "diagnosis"]}},
    {"uses": "pseudonymise", "with": {"columns": ["patient"], "key": "${secrets.pseudonym_key}"}},
    {
        "uses": "anonymise",
        "with": {"quasi_identifiers": ["age", "town"], "k": 10, "keep": ["patient", "seen", "diagnosis"]},
    },
    {"uses": "approve"},
    {"uses": "output"},
]
DATES = {"dateFormat": {"inputFormat": "yyyy-MM-dd", "outputFormat": "dd/MM/yyyy", "fields": ["seen"]}}


def patients(count, extra=""):
    chance = random.Random(1)
    rows = (
        f"{n:07},{chance.randrange(18, 90)},town {chance.randrange(9)},2026-05-{n % 28 + 1:02},d{n % 5}"
        f"{extra and ',x'}\n"
        for n in (123, int(PLANTED), *range(1000, 998 + count))
    )
    return f"patient,age,town,seen,diagnosis{extra}\n" + "".join(rows)


def approve_next(hospital):
    steward = hospital.as_role("designer")
    [asked] = eventually(steward.approvals)
    steward.approve(asked.run)
    return asked


def test_the_story(tmp_path):
    with started(tmp_path, "institute") as space:
        hospital, formatter, university = space.hospital, space.formatter, space.university
        hospital.client.set_secret("pseudonym_key", KEY)
        hospital.write("patients.csv", patients(500))
        hospital.apply({"kind": "resource", "name": "patients", "interface": "file", "path": "patients.csv"})
        with pytest.raises(Forbidden):
            hospital.as_role("viewer").preview("patients")
        designer = hospital.as_role("designer")
        assert designer.preview("patients").rows[0][0] == "0000123"
        designer.put({"kind": "workflow", "name": "release", "steps": STEPS})
        dry = hospital.client.run(
            "release", inputs={"": hospital.client.file(hospital.folder / "patients.csv")}, dry_run=True, wait=True
        )
        assert step_of(dry, "anonymise").attributes["k"] >= 10

        columns = ["patient", "age", "town", "seen", "diagnosis"]
        hospital.apply(
            {"kind": "offering", "name": "patients", "resource": "patients", "workflow": "release", "columns": columns}
        )
        formatter.apply(REFORMAT | {"steps": [REFORMAT["steps"][0], held("stall"), *REFORMAT["steps"][1:]]})
        formatter.cli("pin", "dates", "--yes")
        space.agree(
            "study",
            "patients",
            chain=[{"offering": "formatter/dates", "config": DATES}],
            warn_after="1s",
            purpose="=1+1",
        )
        transfer = university.cli("consume", "study", "--output", "study.csv", "--no-wait").stdout.strip()
        hospital.write("patients.csv", patients(300, ",national_id"))

        eventually(designer.approvals)
        hospital.down(signal.SIGKILL)
        hospital.up()
        assert approve_next(hospital).audience == "university/study"
        eventually(lambda: "formatter/dates is late" in university.cli("transfers", transfer).stdout)
        assert not (university.folder / "study.csv").exists()
        formatter.write("stall", "")
        assert university.client.transfer(transfer, wait=True).status == "completed"
        first = list(csv.DictReader(io.StringIO(university.read("study.csv"))))
        assert len(first) == 500
        assert min(Counter((row["age"], row["town"]) for row in first).values()) >= 10
        assert {row["seen"][2:] for row in first} == {"/05/2026"}
        university.cli("verify", "study.csv")

        designer.put({"kind": "workflow", "name": "release", "steps": [STEPS[0], STEPS[-1]]})
        institute = space.nodes["institute"]
        space.agree("second", "patients", consumer="institute")
        ordered = institute.client.consume("second")
        approve_next(hospital)
        second = list(
            csv.DictReader(io.StringIO(space.text(institute.client.transfer(ordered.id, wait=True), institute)))
        )
        assert (len(second), list(second[0])) == (300, columns)
        assert not {row["patient"] for row in second} & {PLANTED, *(row["patient"] for row in first)}

        hospital.write("patients.csv", patients(9))
        too_few = university.cli("consume", "study", "--output", "none.csv", status=1).stderr
        hospital.client.delete("workflow", "release", force=True)
        deleted = university.cli("consume", "study", "--output", "none.csv", status=1).stderr
        for told in (too_few, deleted):
            assert "could not prepare the data" in told
            assert not any(word in told for word in ("anonymise", "release", "patients.csv"))
        assert not (university.folder / "none.csv").exists()

        hospital.cli("revoke", "study")
        assert "hospital has revoked it" in university.cli("consume", "study", "-o", "none.csv", status=1).stderr
        hospital.cli("releases", "--output", "releases.csv")
        releases = list(csv.DictReader(io.StringIO(hospital.read("releases.csv"))))
        assert [(each["consumer"], each["rows"], each["status"]) for each in releases] == [
            ("university", "500", "completed"),
            ("institute", "300", "completed"),
        ]
        assert releases[0]["purpose"] == "'=1+1"
        assert releases[0]["approvals"].startswith("designer at 20")
        assert "workflow/release 1" in releases[0]["versions"]
        for node in space.nodes.values():
            kept = b"".join(
                path.read_bytes() for path in (*node.folder.glob(".towpath/store.db*"), node.folder / "server.log")
            )
            assert f",{PLANTED}".encode() not in kept
            assert f'"{PLANTED}"'.encode() not in kept
            assert KEY.encode() not in kept


def three_free_ports():
    for first in range(20_000 + os.getpid() % 9000, 30_000, 3):
        try:
            for port in range(first, first + 3):
                socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return first
    raise AssertionError


def test_the_example_runs():
    environment = os.environ | {"PATH": f"{Path(TOWPATH).parent}:{os.environ['PATH']}", "PORT": str(three_free_ports())}
    script = ROOT / "examples/dataspace/run.sh"
    result = subprocess.run(
        [script], env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert "study.csv is verified" in result.stdout
    assert ",01/03/2026,24/12/2026\n" in result.stdout
    assert "@" not in result.stdout
