"""A warehouse engineer's work with the Jaffle shop, from a folder of entities to production."""

import csv
import json
import re
import shutil
from collections import Counter
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import pytest
from harness import PASSWORD
from serving import Server
from support import SHARED, statuses, step_of

from towpath.client import read_sources
from towpath.errors import Invalid

ENTITIES = Path(__file__).with_name("jaffle.yaml").read_text()
FIGURES = "SELECT (SELECT count(*) FROM orders), count(*), sum(cents) FROM customers"


@pytest.fixture
def node(warehouse):
    folder = warehouse.project.folder
    variables = {"TOWPATH_REFS": str(folder / "refs.properties"), "TOWPATH_SECRET_SERVER_PASSWORD": PASSWORD}
    for file in (SHARED / "jaffle_shop").glob("*.csv"):
        shutil.copyfile(file, folder / file.name)
    with closing(Server(folder, env=variables)) as server:
        server.write("refs.properties", "")
        yield server.up()


def test_from_a_folder_of_entities_to_production(warehouse, node):
    client, key = node.client, "schema" if warehouse.server else "path"
    database = {"kind": "resource", "name": "warehouse"} | warehouse.resource | {key: "${refs.place}"}
    node.write("shop/warehouse.yaml", json.dumps(database))
    node.write("refs.properties", f"place = {warehouse.resource[key]}")

    def apply(text):
        node.write("shop/jaffle.yaml", text)
        return client.apply(read_sources([node.folder / "shop"]))

    with pytest.raises(Invalid, match=r"jaffle.yaml:47: loads\[0\].chekcs: .*'checks'"):
        apply(ENTITIES.replace("checks:", "chekcs:"))
    with pytest.raises(Invalid, match=r"names → customers → names|customers → names → customers"):
        apply(ENTITIES.replace("as name from raw_customers", "as name from customers"))

    node.write("shop/jaffle.yaml", ENTITIES)
    preview = node.cli("check", "shop").stdout
    assert "raw_payments: selects this schedule\n  orders: reads raw_payments\n  customers: reads orders" in preview
    apply(ENTITIES)

    # The first run finds no orders yet, since they belong to the other schedule.
    first = client.run("finance", wait=True)
    assert re.search("raw_orders.* If another schedule loads it, run that one first", first.error)
    assert client.run("sales", wait=True).status == "completed"
    assert warehouse.sql(FIGURES) == [(99, 100, 167_200)]

    together = [client.run(name, wait=False) for name in ("sales", "finance")]
    together = [client.status(run.id, wait=True) for run in together]
    assert [run.status for run in together] == ["completed"] * 2
    earlier, later = sorted((step_of(run, "orders") for run in together), key=lambda step: step.started_at)
    assert earlier.finished_at <= later.started_at

    orders = node.read("raw_orders.csv")
    node.write("raw_orders.csv", orders + "99,1,2018-04-09,placed\n")
    failed = client.run("sales", wait=True)
    assert "2 rows share their 'id'" in failed.error
    assert statuses(failed) == dict.fromkeys(["raw_customers", "raw_orders", "names"], "completed") | {
        "orders": "failed",
        "customers": "skipped",
    }
    assert warehouse.sql(FIGURES) == [(99, 100, 167_200)]

    node.write("raw_orders.csv", orders + "100,1,2018-04-09,placed\n")
    retried = client.retry(failed.id, wait=True)
    assert retried.status == "completed"
    assert [step.id for step in retried.steps if step.reused] == ["raw_customers", "names"]
    assert warehouse.sql(FIGURES) == [(100, 100, 167_200)]

    month = ["backfill", "daily", "--from", "2018-01-01", "--until", "2018-01-31", "--parallel", "2"]
    assert len(node.json(*month)) == 30
    assert client.runs("daily") == []
    node.cli(*month, "--yes")
    counts = Counter(row["order_date"] for row in csv.DictReader(orders.splitlines()))
    days = [date(2018, 1, 1) + timedelta(n) for n in range(30)]
    assert warehouse.sql("SELECT * FROM orders_by_day ORDER BY day") == [(day, counts[str(day)]) for day in days]
    runs = client.runs("daily", limit=100)
    assert max(sum(other.started_at <= run.started_at < other.finished_at for other in runs) for run in runs) == 2

    graph = node.request("GET", f"/runs/{retried.id}/graph").json()
    assert {edge["target"] for edge in graph["edges"]} == {"names", "orders", "customers"}

    if warehouse.server:
        place = f"{warehouse.schema}_production"
        warehouse.sql(f"SET search_path = {place}")
    else:
        place = warehouse.file = node.folder / "production.duckdb"
    node.write("refs.properties", f"place = {place}")
    client.run("finance", wait=True)
    assert client.run("sales", wait=True).status == "completed"
    assert warehouse.sql(FIGURES) == [(100, 100, 167_200)]
