import csv
from collections import Counter


def test_only_anonymised_rows_leave_and_nothing_else_keeps_a_value(tutorial, shell, tmp_path):
    contracts = tmp_path / "clone/examples/dataspace/patient_contracts.yaml"
    contracts.write_text(contracts.read_text().replace("purpose: A forecast", "purpose: =1+1 A forecast"))
    printed, folder = tutorial("hospital"), tmp_path / "hospital"
    first, second = (
        list(csv.DictReader((folder / name).read_text().splitlines())) for name in ("admissions.csv", "planning.csv")
    )
    for rows, count in ((first, 200), (second, 100)):
        assert (len(rows), ",".join(rows[0])) == (count, "patient,age,sex,postcode,admitted,diagnosis")
        assert min(Counter((row["age"], row["sex"], row["postcode"], row["admitted"]) for row in rows).values()) >= 10
    assert {row["admitted"] for row in first + second} == {"FY/2026", "2026-01-01"}
    assert len({row["patient"] for row in first + second}) == 300
    assert not (folder / "none.csv").exists()
    assert ",'=1+1 A forecast" in (folder / "releases.csv").read_text()

    told = "".join(output for command, output in printed.items() if command.startswith("university consume"))
    assert not any(word in told for word in ("anonymise", "patients.csv"))
    logged = "".join(output for command, output in printed.items() if "towpath serve" in command).encode()
    kept = logged + b"".join(path.read_bytes() for path in folder.glob("*/store.db*"))
    assert b"university/admissions" in kept
    key = shell.run("printf $key")[1].encode()
    assert not any(value in kept for value in (key, b"patient1@example.org", b"85073003328", b"pneumonia"))
