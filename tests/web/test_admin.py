from accessibility import serious_findings
from playwright.sync_api import expect
from tables import act, row


def press(page, button):
    page.get_by_role("dialog").get_by_role("button", name=button, exact=True).click()


def test_a_user_is_invited_changes_their_password_and_is_deleted(server, visit):
    page = visit("/admin/users")
    page.get_by_role("button", name="New user").click()
    page.get_by_role("textbox", name="Name").fill("steward@example.org")
    page.get_by_role("radio", name="operator").check()
    assert serious_findings(page) == []
    press(page, "Add user")
    link = page.get_by_label("One-time link").input_value()
    press(page, "Done")
    expect(row(page, "steward@example.org")).to_contain_text("Invited")
    act(page, "steward@example.org", "Change role")
    page.get_by_role("radio", name="designer").check()
    press(page, "Save")
    expect(row(page, "steward@example.org")).to_contain_text("designer")

    hers = visit(link, None)
    hers.get_by_label("Choose a password").fill("the first password")
    hers.get_by_label("Repeat it").fill("the first password")
    hers.get_by_role("button", name="Log in").click()
    expect(hers.get_by_role("link", name="Workflows").first).to_be_visible()
    hers.goto("/admin/users")
    expect(hers.get_by_role("heading", name="For admins only")).to_be_visible()
    hers.goto("/account")
    hers.get_by_label("Current password").fill("the first password")
    hers.get_by_label("New password").fill("the second password")
    expect(hers.get_by_role("button", name="Change password")).to_be_disabled()
    hers.get_by_label("Repeat it").fill("the second password")
    hers.get_by_role("button", name="Change password").click()
    hers.wait_for_url("**/login")
    login = {"name": "steward@example.org", "password": "the second password"}
    assert hers.request.post("/api/v1/login", data=login, headers={"Origin": server.url}).ok

    act(page, "steward@example.org", "Delete")
    press(page, "Delete")
    expect(row(page, "steward@example.org")).to_have_count(0)


def test_a_token_is_shown_once_and_revoked(server, visit):
    page = visit("/admin/tokens", dark=True)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="New token").click()
    page.get_by_role("textbox", name="Name").fill("ci")
    press(page, "Make token")
    press(page, "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    token = page.evaluate("navigator.clipboard.readText()")
    bearer = {"Authorization": f"Bearer {token}"}
    assert server.request("GET", "/me", headers=bearer).json() == {"name": "ci", "role": "viewer"}
    press(page, "Done")
    page.get_by_role("button", name="Revoke ci").click()
    assert token not in page.content()
    press(page, "Revoke")
    expect(page.get_by_role("cell", name="Revoked")).to_be_visible()
    assert server.request("GET", "/me", headers=bearer).status_code == 401
    assert serious_findings(page) == []


def test_a_secret_serves_an_alert_and_the_audit_trail_tells(server, visit):
    page = visit("/admin/secrets")
    page.get_by_role("button", name="New secret").click()
    page.get_by_role("textbox", name="Name").fill("chat")
    page.get_by_role("textbox", name="Value").fill(f"{server.url}/api/v1/hooks/nobody")
    press(page, "Save")
    expect(row(page, "chat")).to_contain_text("${secrets.chat}")
    assert "hooks/nobody" not in page.content()

    page.get_by_role("link", name="Alerts").click()
    page.get_by_role("button", name="New alert").click()
    page.get_by_role("textbox", name="Name").fill("operations")
    page.get_by_role("dialog").get_by_label("on", exact=True).press_sequentially("failed\n")
    page.get_by_role("dialog").get_by_label("webhook").fill("chat")
    page.get_by_role("option", name="${secrets.chat}").click()
    press(page, "Save")
    act(page, "operations", "Send a test")
    expect(page.get_by_text("It was not delivered by webhook")).to_be_visible()
    alert = {"kind": "alert", "name": "operations", "on": ["failed"], "webhook": "${secrets.chat}", "version": 1}
    assert server.client.get("alert", "operations") == alert

    page.goto("/admin/audit?subject=secret/chat")
    expect(page.get_by_role("row")).to_have_count(2)
    expect(page.get_by_role("row").last).to_contain_text("the-admin")
    assert serious_findings(page) == []
    page.get_by_placeholder("A user or token").fill("nobody")
    expect(page.get_by_text("No entries match")).to_be_visible()


def test_a_pool_is_made_resized_and_deleted(visit):
    page = visit("/admin/pools", dark=True)
    page.get_by_role("button", name="New pool").click()
    page.get_by_role("textbox", name="Name").fill("warehouse")
    press(page, "Save")
    page.get_by_role("button", name="Edit warehouse").click()
    page.get_by_role("textbox", name="Slots").fill("12")
    press(page, "Save")
    expect(row(page, "warehouse")).to_contain_text("0 of 12")
    assert serious_findings(page) == []
    act(page, "warehouse", "Delete")
    press(page, "Delete")
    expect(page.get_by_text("No pools yet")).to_be_visible()
