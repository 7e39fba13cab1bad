"""The Workers page, on a real cluster."""

from contextlib import closing

import pytest
from accessibility import serious_findings
from clusters import Cluster
from lab_page import button, field
from playwright.sync_api import expect
from support import own


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as cluster:
        cluster.start_scheduler()
        cluster.start_worker("paris", "--label", "eu")
        yield cluster


@pytest.fixture(scope="module")
def server(cluster):
    return cluster.server.up()


def test_a_worker_is_watched_drained_and_resumed(cluster, server, visit):
    server.apply({"name": "held", "worker": "label:eu", "steps": [own("gate")]})
    server.client.run("held", wait=False)
    page = visit("/workflows/held", "designer")
    cluster.await_ready("paris")
    button(page, "Execution").click()
    field(page, "worker").click()
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(
        ["local", "paris", "label:eu", "least_load", "fewest_workflows"]
    )
    page = visit("/workers", "operator")
    row = page.get_by_role("row", name="paris")
    expect(row).to_contain_text("held / gate")
    assert serious_findings(page) == []
    button(page, "Drain paris").click()
    button(page, "Drain it").click()
    expect(row).to_contain_text("draining")
    button(page, "Resume paris").click()
    button(page, "Resume it").click()
    expect(row).to_contain_text("ready")
    cluster.end("scheduler")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
