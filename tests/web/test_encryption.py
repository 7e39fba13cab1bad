from accessibility import serious_findings
from playwright.sync_api import expect
from support import own

PASSWORD = "correct horse battery"


def unlock(page, password=PASSWORD):
    page.get_by_label("Password of the workflow payroll").fill(password)
    page.keyboard.press("Enter")


def choose_password(page, password, verb):
    page.get_by_label("New password").fill(password)
    page.get_by_label("The same again").fill(password)
    page.get_by_role("dialog").get_by_role("button", name=verb, exact=True).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_workflow_is_encrypted_run_unlocked_and_decrypted(server, visit):
    server.code("def tell() -> None:\n    print('a trade secret')")
    server.apply({"name": "payroll", "description": "Hush", "steps": [own("tell")]})
    page = visit("/encryption")
    page.get_by_role("button", name="Encrypt a definition").click()
    page.get_by_role("combobox", name="Name").click()
    page.get_by_role("option", name="payroll").click()
    choose_password(page, PASSWORD, "Encrypt")
    expect(page.get_by_role("row", name="payroll")).to_contain_text("Unlocked")
    assert PASSWORD not in page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")
    page.get_by_role("button", name="Lock all").click()
    expect(page.get_by_role("button", name="Unlock payroll")).to_be_visible()

    page.get_by_role("link", name="Workflows").click()
    expect(page.get_by_role("img", name="Encrypted", exact=True)).to_be_visible()
    expect(page.get_by_text("Hush")).to_have_count(0)
    page.get_by_role("button", name="Run payroll").click()
    expect(page.get_by_text("it starts with its default parameters")).to_be_visible()
    page.get_by_role("dialog").get_by_role("button", name="Start run").click()
    expect(page.get_by_text("Its steps, log and parameters show with a password.")).to_be_visible()
    unlock(page, "a guess")
    expect(page.get_by_text("This is not the password")).to_be_visible()
    assert serious_findings(page) == []
    unlock(page)
    expect(page.get_by_text("a trade secret")).to_be_visible()
    expect(page.get_by_role("region", name="Graph").get_by_role("button", name="tell")).to_be_visible()

    page.goto("/workflows/payroll")
    unlock(page)
    expect(page.get_by_text("tell", exact=True).first).to_be_visible()

    page.get_by_role("link", name="Encryption").click()
    page.get_by_role("button", name="Actions for payroll").click()
    page.get_by_role("menuitem", name="Change password").click()
    choose_password(page, "another long password", "Change password")
    page.reload()
    page.get_by_role("button", name="Actions for payroll").click()
    expect(page.get_by_role("menuitem", name="Delete")).to_be_visible()
    page.get_by_role("menuitem", name="Decrypt").click()
    page.get_by_role("button", name="Decrypt", exact=True).click()
    unlock(page, "another long password")
    expect(page.get_by_role("dialog").get_by_text("Unlocked")).to_be_visible()
    page.get_by_role("button", name="Decrypt", exact=True).click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert server.client.get("workflow", "payroll")["description"] == "Hush"
