from contextlib import closing

import pytest
from playwright.sync_api import expect
from serving import Server

AIRFLOW = "https://airflow.invalid/team"
DAEMON = {"kind": "service", "name": "daemon", "command": ["sleep", "600"], "keep_running": True}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("server"), env={"TOWPATH_AIRFLOW_URL": f"{AIRFLOW}/"})) as server:
        yield server.up()


def test_the_list_and_the_lab_link_to_both_dags_and_download_them(server, visit):
    server.apply(DAEMON, {"name": "stack", "steps": [{"uses": "daemon"}]})
    page = visit("/workflows", "viewer")
    page.get_by_label("Actions for stack").click()
    page.get_by_role("menuitem", name="Airflow").click()
    expect(page.get_by_role("link", name="Deployment DAG")).to_have_attribute("href", f"{AIRFLOW}/dags/stack")
    page.goto("/workflows/stack")
    page.get_by_label("More").click()
    page.get_by_role("menuitem", name="Airflow").click()
    expect(page.get_by_role("link", name="Teardown DAG")).to_have_attribute("href", f"{AIRFLOW}/dags/stack_teardown")
    page.get_by_role("textbox", name="Schedule").fill("nightly")
    page.get_by_role("button", name="Download").click()
    expect(page.get_by_text("This is not a cron expression")).to_be_visible()
    page.get_by_role("textbox", name="Schedule").fill("0 8 * * *")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download").click()
    assert saved.value.suggested_filename == "towpath_stack.py"
    assert saved.value.path().read_text() == server.client.export_airflow("stack", cron="0 8 * * *").text
