"""The web app in Chromium: its first page, a status change, a large graph and a long log. Run `make web` first."""

import json
import shutil
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measure import HERE, verdict
from playwright.sync_api import Browser, Page, sync_playwright
from served import Served, fresh_folder, serve

from towpath.views.access import Role
from towpath.views.definitions import Source

TUVA = HERE.parent.parent / "shared" / "data" / "tuva_model_graph.json"
LOGIN = {"name": "watcher", "password": "a password for the benchmark"}
ROUNDS = 3
CHANGES = 9
LOG_LINES = 100_000
CODE = f"""
import os, time
from towpath.sdk import Step

def gate(*, file: str, step: Step) -> None:
    while not os.path.exists(file):
        time.sleep(0.002)
    step.report(at=time.time())

def chatter(*, step: Step) -> None:
    for number in range({LOG_LINES}):
        step.log(f"Batch {{number}} has been checked against the reference data, and nothing was wrong with it.")
"""
# It gives the time after the first frame that holds a match: since the page was asked for, and on the wall clock.
SHOWN = """selector => new Promise(resolve => {
    const note = () => resolve({sinceStart: performance.now(), at: Date.now()});
    const look = () => document.querySelector(selector) ? setTimeout(note) : requestAnimationFrame(look);
    requestAnimationFrame(look);
})"""
BYTES = """["navigation", "resource"].flatMap(type => performance.getEntriesByType(type))
    .reduce((sum, entry) => sum + entry.transferSize, 0)"""
# Half as with a fast wheel, and half as with the scroll bar, which replaces every row in each frame.
FRAMES = """async log => {
    const times = [];
    let last = await new Promise(requestAnimationFrame);
    for (let frame = 0; frame < 240; frame++) {
        log.scrollTop += frame < 120 ? 120 : log.scrollHeight / 120;
        const now = await new Promise(requestAnimationFrame);
        times.push(now - last);
        last = now;
    }
    return times;
}"""


class Visitor:
    def __init__(self, browser: Browser, url: str) -> None:
        self._browser, self._url = browser, url

    @contextmanager
    def page(self, path: str) -> Iterator[Page]:
        """Logged in, with nothing in the cache."""
        with self._browser.new_context(base_url=self._url, viewport={"width": 1920, "height": 1080}) as context:
            context.request.post("/api/v1/login", data=LOGIN)
            page = context.new_page()
            page.goto(path, wait_until="commit")
            yield page


def apply(server: Served, name: str, steps: list[dict[str, object]]) -> None:
    text = json.dumps({"kind": "workflow", "name": name, "steps": steps})
    server.client.apply([Source(text=text, code={"watched.py": CODE})])


def first_page(visitor: Visitor) -> None:
    times, sizes = [], []
    for _ in range(ROUNDS):
        with visitor.page("/") as page:
            times.append(page.evaluate(SHOWN, "[aria-label='Latest runs']")["sinceStart"] / 1000)
            sizes.append(page.evaluate(BYTES) / 1000)
    verdict("first page, s", statistics.median(times), at_most=1)
    verdict("first page, kB as sent", max(sizes), at_most=400)


def status_change(server: Served, visitor: Visitor, folder: Path) -> None:
    gates = [folder / f"gate_{number}" for number in range(CHANGES)]
    apply(server, "gates", [{"id": g.name, "uses": "watched.py:gate", "with": {"file": str(g)}} for g in gates])
    run, shown = server.client.run("gates"), []
    with visitor.page(f"/runs/{run.id}") as page:
        for gate in gates:
            page.evaluate(SHOWN, f"[data-id={gate.name}] [data-status=running]")
            time.sleep(0.1)
            gate.touch()
            shown.append(page.evaluate(SHOWN, f"[data-id={gate.name}] [data-status=completed]")["at"])
    steps = server.client.status(run.id, wait=True).steps
    delays = [at - 1000 * step.attributes["at"] for at, step in zip(shown, steps, strict=True)]
    verdict(f"from a step's end to the screen, worst of {CHANGES}, ms", max(delays), at_most=200)


def large_graph(server: Served, visitor: Visitor) -> None:
    graph = json.loads(TUVA.read_text())
    steps = [{"id": name, "uses": "steps.py:nothing", "after": after} for name, after in graph.items()]
    server.apply({"name": "tuva", "steps": steps})
    run, times = server.client.run("tuva", wait=True), []
    first_step = f"[data-id={run.steps[0].id}] [data-status]"
    for _ in range(ROUNDS):
        with visitor.page(f"/runs/{run.id}") as page:
            page.evaluate(SHOWN, first_step)
            page.evaluate("selector => document.querySelector(selector).click()", first_step)
            times.append(page.evaluate(SHOWN, "section[aria-label^='Step ']")["sinceStart"] / 1000)
    verdict(f"{len(graph):,} steps drawn and a click answered, s", statistics.median(times), at_most=2)


def large_graph_in_the_lab(visitor: Visitor) -> None:
    opened, edited = [], []
    for _ in range(ROUNDS):
        with visitor.page("/workflows/tuva") as page:
            page.evaluate(SHOWN, ".react-flow__node")
            page.evaluate("document.querySelector('.react-flow__node').click()")
            opened.append(page.evaluate(SHOWN, "[aria-label='Back to the details']")["sinceStart"] / 1000)
            start = page.evaluate("document.querySelector('[aria-label=Delete]').click(), performance.now()")
            edited.append((page.evaluate(SHOWN, "[aria-label=Undo]:enabled")["sinceStart"] - start) / 1000)
    verdict("the same in the Lab, s", statistics.median(opened), at_most=2)
    verdict("deleting one of those steps, s", statistics.median(edited), at_most=2)


def large_lineage(server: Served, visitor: Visitor) -> None:
    graph, times = json.loads(TUVA.read_text()), []
    documents: list[object] = [{"kind": "resource", "name": "db", "interface": "duckdb", "path": "db.duckdb"}]
    for name, sources in graph.items():
        sql = " union all ".join(f"select id from {source}" for source in sources) or "select 1 as id"
        documents.append({"kind": "entity", "name": name, "database": "db", "loads": [{"sql": sql}]})
    server.client.apply([Source(text=json.dumps(each)) for each in documents])
    for _ in range(ROUNDS):
        with visitor.page("/lineage") as page:
            page.evaluate(SHOWN, ".react-flow__node button")
            page.evaluate("document.querySelector('.react-flow__node button').click()")
            times.append(page.evaluate(SHOWN, "[aria-label=Upstream]")["sinceStart"] / 1000)
    verdict(
        f"the lineage of {len(graph):,} entities drawn and a click answered, s", statistics.median(times), at_most=2
    )


def long_log(server: Served, visitor: Visitor) -> None:
    apply(server, "chatty", [{"uses": "watched.py:chatter"}])
    run = server.client.run("chatty", wait=True)
    with visitor.page(f"/runs/{run.id}?tab=logs") as page:
        page.get_by_text(f"{LOG_LINES + 1:,} lines").wait_for()  # The engine adds one when the step ends.
        times = page.get_by_role("region", name="Log", exact=True).evaluate(FRAMES)
    print(f"  scrolling {LOG_LINES:,} lines: median frame {statistics.median(times):.1f} ms, worst {max(times):.1f} ms")
    # At 60 Hz, a frame of 33.3 ms means that one was dropped.
    verdict("95th percentile of those frames, ms", statistics.quantiles(times, n=20)[-1], at_most=34)


def main() -> None:
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        raise SystemExit("Chromium is not installed. `make browser` installs it.")
    folder = fresh_folder("web")
    with serve(folder) as server, sync_playwright() as playwright:
        server.client.create_user(LOGIN["name"], Role.DESIGNER, LOGIN["password"])
        url = json.loads((folder / "home" / "keys" / "server.json").read_text())["url"]
        visitor = Visitor(playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"]), url)
        print("The web app, in Chromium at 1920 by 1080 without a GPU")
        status_change(server, visitor, folder)
        first_page(visitor)
        if TUVA.exists():
            large_graph(server, visitor)
            large_graph_in_the_lab(visitor)
            large_lineage(server, visitor)
        else:
            print(f"  The large graph is left out, because there is no {TUVA}.")
        long_log(server, visitor)


if __name__ == "__main__":
    main()
