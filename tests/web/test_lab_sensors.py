"""The Lab offers the triggers that the schema marks. docs/test_extending.py shows that a server marks them."""

from lab_page import CHAIN, button
from playwright.sync_api import expect


def test_a_sensor_is_offered_as_a_trigger(server, visit):
    server.apply({"name": "sensing", "steps": CHAIN})
    schema = server.request("GET", "/schema").json()
    schema["$defs"]["Trigger"]["properties"]["low_disk"] = {"description": "When the disk is full", "x-sensor": True}
    page = visit("/")
    page.route("**/api/v1/schema", lambda route: route.fulfill(json=schema))
    page.goto("/workflows/sensing")
    button(page, "Add trigger").click()
    page.get_by_role("menuitem", name="When the disk is full").click()
    field = page.get_by_role("group", name="Trigger 1").get_by_role("combobox", name="low_disk")
    field.fill("10%")
    expect(field).to_have_value("10%")
