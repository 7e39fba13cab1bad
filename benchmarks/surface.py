"""Routes, commands and pages on a small home, a usual one, and one of ten times that. See `furnished.py` for the sizes.

Arguments choose parts: routes, commands, pages. The default is all.
"""

import re
import shlex
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import httpx2
from furnished import LOGIN, Furnished, furnished
from measure import ENVIRONMENT, HERE, TOWPATH, seconds, verdict
from playwright.sync_api import Page, sync_playwright
from served import TOKEN

from towpath.node.operation import all_operations

SIZES = (1, 100, 1000)
NAMED = {
    "/contracts/{name}": "/contracts/here0",
    "/definitions/{kind}/{name}/diff": "/definitions/workflow/edited/diff?old=1&new=2",
    "/definitions/{kind}/{name}/dependants": "/definitions/resource/db/dependants",
    "/definitions/{kind}/{name}/versions": "/definitions/workflow/edited/versions",
    "/groups/{name}": "/groups/everything",
    "/instances/{name}": "/instances/switches",
    "/lineage/{kind}/{name}": "/lineage/entity/e0",
    "/offerings/{name}": "/offerings/o0",
    "/resources/{name}": "/resources/db",
    "/runs/{id}/approvals/{step}": "/runs/{asking}/approvals/approve",
    "/runs/{id}/charts": "/runs/{charted}/charts",
    "/runs/{id}/events": "/runs/{chatty}/events",
    "/runs/{id}/logs": "/runs/{chatty}/logs",
    "/runs/{id}/outputs/{step}": "/runs/{copy}/outputs/output",
    "/runs/{id}/rejects": "/runs/{file}/rejects",
    "/runs/{id}": "/runs/{long}",
    "/service-catalogue/{name}": "/service-catalogue/s0",
    "/services/{name}": "/services/s0",
    "/transfers/{id}": "/transfers/{transfer}",
    "/workflows/{name}/batches": "/workflows/mend/batches",
    "{kind}": "workflow",
    "{name}": "long",
}
"""What stands for the blanks in a route or a page: the largest of its kind. The first that fits counts."""
WITHOUT_A_SUBJECT = ("/backups/{id}", "/errors/{id}/file", "/pull/{file}", "/runs/{id}/first/", "/runs/{id}/transfer")
COMMANDS = """
    --help; run w0; run long; preview long; attributes mend; runs; status {long}; logs {chatty}; rejects {file};
    download {copy} --output download.csv; charts {charted}; dashboard; approvals; deployments; check all.yaml;
    apply all.yaml; list workflow; show workflow long; history workflow edited; diff workflow edited 1 2; export;
    schema; services; services export s0; triggers; pause w0; resume w0; next "0 3 * * *"; emit nothing; pools; ping r0;
    alert log; identity; catalogue; contracts; consume here0 --output got.csv; transfers; releases; verify got.csv;
    audit; secret list; user list; token list; holds; batches mend; doctor; encrypted; errors;
    errors list mend --values; errors list mend --reasons; errors list mend --search x99; errors show {reject}; refs;
    groups; groups everything; instances list switches; instances export switches; instances disable switches i0;
    key show; lineage; tasks; workers
"""
SETTLED = """() => new Promise(resolve => {
    let last = 0;
    new MutationObserver(() => last = performance.now()).observe(document, {childList: true, subtree: true});
    const isLoading = () => !document.querySelector("main *") || document.querySelector("[aria-label=Loading]");
    const look = () => !isLoading() && performance.now() - last > 300 ? resolve(last / 1000) : setTimeout(look, 20);
    look();
})"""
Work = Iterator[tuple[str, Callable[[], float]]]


def filled(path: str, home: Furnished) -> str:
    for blank, subject in NAMED.items():
        path = path.replace(blank, subject)
    return path.format_map(home.ids)


def routes(home: Furnished) -> Work:
    client = httpx2.Client(base_url=home.server.url + "/api/v1", headers={"Authorization": f"Bearer {TOKEN}"})

    def timed(method: str, path: str, body: Any = None) -> float:
        since = time.perf_counter()
        client.request(method, path, json=body, timeout=120).raise_for_status()
        return time.perf_counter() - since

    def edit(path: str) -> float:
        return timed("PUT", path, client.get(path).json() | {"description": str(time.time())})

    for method, path in sorted(each.route.split() for each in all_operations()):
        if method == "GET" and not path.startswith(WITHOUT_A_SUBJECT):
            yield f"GET {path}", partial(timed, method, filled(path, home))
    yield "GET /metrics", partial(timed, "GET", home.server.url + "/metrics")
    draft = client.get("/drafts/workflow/long").json()
    document = {"document": draft["document"]}
    for method, path, body in (
        *(("POST", f"/drafts/{name}", document) for name in ("outline", "attributes", "tidy")),
        ("POST", "/drafts/source", document | {"text": draft["text"]}),
        ("POST", "/drafts/parse", {"text": draft["text"]}),
        ("POST", "/errors/search", {"workflow": "mend", "text": "x99", "values": True}),
        ("POST", "/previews", {"workflow": "w0"}),
        ("POST", "/workflows/w0/runs?wait=true", {}),
        ("POST", "/workflows/w0/pause", None),
        ("POST", "/workflows/w0/resume", None),
        ("POST", "/events/nothing", {}),
        ("PUT", "/secrets/secret0", {"value": "another secret value"}),
    ):
        yield f"{method} {path}", partial(timed, method, path, body)
    for kind, name in (("workflow", "w1"), ("resource", "r0"), ("entity", "e1"), ("group", "everything")):
        yield f"PUT /definitions/{kind}/{name}", partial(edit, f"/definitions/{kind}/{name}")


def commands(home: Furnished) -> Work:
    ENVIRONMENT["TOWPATH_HOME"] = str(home.folder / "home")
    for line in map(str.strip, COMMANDS.split(";")):
        yield f"towpath {line}", partial(seconds, [TOWPATH, *shlex.split(line.format_map(home.ids))], home.folder)


def pages(home: Furnished) -> Work:
    """Until the page has stopped changing, with the app's own files in the cache."""

    def timed(page: Page, path: str) -> float:
        page.goto(path, wait_until="commit")
        return float(page.evaluate(SETTLED))

    files = (HERE.parent / "web" / "src").glob("*/routes.ts")
    paths = sorted(path for file in files for path in re.findall(r'path: "([^"]+)"', file.read_text()))
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = browser.new_page(base_url=home.server.url, viewport={"width": 1920, "height": 1080})
        page.request.post("/api/v1/login", data=LOGIN)
        for path in paths:
            yield f"page {path}", partial(timed, page, filled(re.sub(r":(\w+)", r"{\1}", path), home))


def main(parts: list[str]) -> None:
    times: dict[str, dict[str, list[float]]] = {part: {} for part in parts}
    for size in SIZES:
        with furnished(size) as home:
            for part in parts:
                for name, work in {"routes": routes, "commands": commands, "pages": pages}[part](home):
                    taken = [work() for _ in range(5 if part == "routes" else 2)]
                    times[part].setdefault(name, []).append(statistics.median_low(taken))
    for part, rows in times.items():
        print(f"{len(rows)} {part}, in ms on the small, the usual and the large home:")
        for name, row in sorted(rows.items(), key=lambda each: -each[1][-1]):
            print(f"  {name}: {', '.join(f'{each * 1000:,.0f}' for each in row)}")
        growth, name = max((row[2] / row[1], name) for name, row in rows.items())
        verdict(f"the most growth for ten times the home, {name}", growth, at_most=10)


if __name__ == "__main__":
    main(sys.argv[1:] or ["routes", "commands", "pages"])
