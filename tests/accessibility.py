import json

from support import ROOT

# A rule's impact is fixed, so the others could find nothing serious. Playwright is slow to pass large objects.
_SCAN = """async () => {
  await Promise.allSettled(document.getAnimations().filter(a => a instanceof CSSTransition).map(a => a.finished));
  const slight = axe._audit.rules.filter(rule => ["minor", "moderate"].includes(rule.impact));
  const rules = Object.fromEntries(slight.map(rule => [rule.id, {enabled: false}]));
  return JSON.stringify((await axe.run({resultTypes: ["violations"], rules})).violations);
}"""


def serious_findings(page):
    """What axe finds serious or critical on the page as it is now."""
    if not page.evaluate("'axe' in window"):
        page.evaluate((ROOT / "web/node_modules/axe-core/axe.min.js").read_text())
    serious = (each for each in json.loads(page.evaluate(_SCAN)) if each["impact"] in ("serious", "critical"))
    return [(each["id"], node["html"][:200], node["failureSummary"]) for each in serious for node in each["nodes"]]
