from support import ROOT


def serious_findings(page):
    """What axe finds serious or critical on the page as it is now."""
    page.evaluate((ROOT / "web/node_modules/axe-core/axe.min.js").read_text())
    page.evaluate(
        "Promise.allSettled(document.getAnimations().filter(a => a instanceof CSSTransition).map(a => a.finished))"
    )
    violations = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    serious = (each for each in violations if each["impact"] in ("serious", "critical"))
    return [(each["id"], node["html"][:200], node["failureSummary"]) for each in serious for node in each["nodes"]]
