from accessibility import serious_findings
from lab_page import button
from playwright.sync_api import expect


def test_one_person_starts_and_another_decides(server, visit):
    server.write("people.csv", "town\n" + "Ghent\n" * 6 + "Bruges\n")
    steps = [
        {"uses": "read", "with": {"path": "people.csv"}},
        {"uses": "assess", "with": {"quasi_identifiers": ["town"]}},
        {"uses": "approve", "with": {"message": "Is <b>k</b> enough?"}},
        {"uses": "write", "with": {"path": "released.csv"}},
    ]
    server.apply({"name": "release", "steps": steps})
    starter = visit("/workflows", "designer", name="starter")
    button(starter, "Run release").click()
    button(starter, "Start run").click()
    asked = starter.get_by_role("region", name="Approval of release")
    expect(asked.get_by_role("note")).to_have_text("You started this run, so someone else has to decide.")
    expect(button(asked, "Approve")).to_have_count(0)

    viewer = visit("/approvals", "viewer")
    expect(viewer.get_by_role("note")).to_contain_text("designer")
    expect(button(viewer, "Show the first rows")).to_have_count(0)

    steward = visit("/", "designer", name="steward", dark=True)
    expect(steward.get_by_role("group", name="Approvals")).to_contain_text("1")
    steward.get_by_role("link", name="Approvals 1").click()
    panel = steward.get_by_role("region", name="Approval of release")
    expect(panel).to_contain_text("Is <b>k</b> enough?")
    expect(panel.get_by_role("group", name="k-anonymity")).to_contain_text("1Some rows stand alone.")
    expect(panel.get_by_role("table", name="Rows by the size").get_by_role("row").last).to_contain_text(
        "6 (in 1 class)"
    )
    button(panel, "Show the first rows").click()
    expect(panel.get_by_role("cell", name="Bruges")).to_be_visible()
    assert serious_findings(steward) == []
    panel.get_by_label("Comment").fill("One row stands out")
    button(panel, "Decline").click()
    expect(steward.get_by_text("Nothing awaits a decision")).to_be_visible()
    expect(asked).to_contain_text("steward declined it")
    expect(asked).to_contain_text("One row stands out")
    assert not (server.folder / "released.csv").exists()

    steward.goto(f"/runs/{server.client.run('release').id}")
    button(panel, "Approve").click()
    expect(steward.get_by_role("status", name="Status of the run")).to_have_text("completed")
    assert "Bruges" in server.read("released.csv")
    steward.get_by_role("tab", name="Privacy report").click()
    expect(steward.get_by_role("group", name="Unique rows")).to_contain_text("1")
