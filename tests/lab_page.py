"""The Lab's parts, and the gestures that its tests share."""

import re

from playwright.sync_api import expect

CHAIN = [{"uses": "input"}, {"uses": "filter", "with": {"where": "amount > 100"}}, {"uses": "output"}]


def node(page, name):
    return page.locator(f'.react-flow__node[data-id="{name}"]')


def edge(page, name):
    return page.locator(f'.react-flow__edge[data-id="{name}"]')


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, name):
    return (
        page.get_by_role("region", name="Settings").locator("input, textarea").and_(page.get_by_label(name, exact=True))
    )


def drag_in(page, name, target, **options):
    button(page.get_by_role("region", name="Palette"), name).drag_to(target, **options)


def link(page, source, target):
    node(page, source).locator(".source").drag_to(node(page, target).locator(".target"), steps=4)


def save(page, version):
    button(page, "Save").click()
    expect(page.get_by_text(f"Saved as version {version}")).to_be_visible()
    # After a first save the address follows a moment later, and a reload before that opens an empty Lab.
    expect(page).to_have_url(re.compile("/(workflows|templates)/"))


def stored(server, name, kind="workflow"):
    return server.request("GET", f"/definitions/{kind}/{name}").json()
