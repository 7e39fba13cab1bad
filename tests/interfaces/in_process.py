from towpath.data import interfaces


def reached(site):
    """The site's interface, in this process."""
    return interfaces.reach({"resource": site.remote.with_secrets(site.settings)})
