from contextlib import closing

from accessibility import serious_findings
from playwright.sync_api import expect
from serving import Server
from tables import act, row

PASSPHRASE = "a passphrase for the backup"


def test_an_admin_rotates_backs_up_and_releases_what_the_restore_holds(server, visit, tmp_path):
    read = {"uses": "read", "with": {"path": "${refs.absent}"}}
    server.apply({"name": "needy", "steps": [read]})
    for role in ("viewer", "operator"):
        server.token(role)
    page = visit("/admin/maintenance")
    dialog = page.get_by_role("dialog")
    expect(page.get_by_role("row").filter(has_text="absent (for workflow needy)")).to_contain_text("failed")
    assert serious_findings(page) == []
    before = server.client.key().fingerprint
    page.get_by_role("button", name="Rotate the key").click()
    dialog.get_by_role("button", name="Rotate").click()
    expect(page.get_by_role("region", name="Key")).not_to_contain_text(before)
    page.get_by_role("button", name="Make a backup").click()
    for label in ("Passphrase", "Repeat it"):
        dialog.get_by_label(label).first.fill(PASSPHRASE)
    dialog.get_by_role("button", name="Back up").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()

    with closing(Server(tmp_path)) as restored:
        restored.cli("restore", download.value.path(), stdin=PASSPHRASE)
        page = visit("/admin/maintenance", name="restorer", dark=True, width=420, on=restored.up())
        page.get_by_role("button", name="Release viewer").click()
        page.get_by_role("dialog").get_by_role("button", name="Release").click()
        expect(row(page, "viewer")).to_have_count(0)
        act(page, "operator", "Drop")
        page.get_by_role("dialog").get_by_role("button", name="Drop").click()
        expect(page.get_by_role("dialog")).to_have_count(0)
        assert serious_findings(page) == []
        assert [each.name for each in restored.client.holds()] == ["the-admin"]
        page.close()
