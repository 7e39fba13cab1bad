"""Using the tables of the library and the admins' pages."""


def row(page, name):
    return page.get_by_role("row").filter(has=page.get_by_role("button", name=f"Actions for {name}", exact=True))


def act(page, name, action):
    page.get_by_role("button", name=f"Actions for {name}", exact=True).click()
    page.get_by_role("menuitem", name=action).click()
