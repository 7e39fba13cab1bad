"""What the pages say outside their `sh` blocks: commands in passing, definitions and links."""

import re
from functools import cache
from textwrap import dedent
from zlib import crc32

import pytest
import typer
from manual import PAGES, blocks, commands
from support import ROOT

from towpath.cli.app import _app

PLAIN = "{kind: workflow, name: %s, steps: [{uses: input, with: {path: a.csv}}, {uses: output}]%s}\n---\n"
OFFERED = (ROOT / "examples/dataspace/formatter.yaml").read_text().partition("---")[0] + "---\n"
OFFERED += PLAIN % ("prepare", "") + "{kind: resource, name: customers, interface: file, path: a.csv}"
ASSUMED = {
    "attributes": """{kind: format, name: billing, layout: delimited, records: {row: {fields: [{name: label}]}},
      header: {fields: [{name: sequence}, {name: created}]}, trailer: {fields: [{value: T}, {name: rejected}]}}
---
"""
    + PLAIN % ("mediate", ""),
    "groups": "".join(PLAIN % (name, ", params: {format: {default: csv}}") for name in ("switches", "report"))
    + blocks("realtime", "yaml")[0]
    + "---\n"
    + "{kind: pool, name: night, slots: 1}",
    "prometheus-x": OFFERED,
    "realtime": "{kind: resource, name: calls, interface: kafka, brokers: a.invalid, topic: calls}",
    "sharing": OFFERED,
}
"""The definitions that a page names without showing them."""
CHECKED_ELSEWHERE = {"extending": "test_extending.py", "services": "test_project.py"}


@cache
def command_tree():
    return typer.main.get_command(_app(None))


def mistakes_in(words):
    """Arguments may be left out in passing, but every command and option that is named must exist."""
    command = command_tree()
    while words and hasattr(command, "commands") and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        if words[0] not in command.commands:
            return [words[0]]
        command, words = command.commands[words[0]], words[1:]
    known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)} | {"--help"}
    return [name for word in words if (name := re.match(r"\[?(--?[a-z][a-z-]*)", word)) and name[1] not in known]


def test_a_wrong_command_or_option_is_noticed():
    assert not mistakes_in(["errors", "list", "NAME", "[--values]"])
    assert all(map(mistakes_in, (["ran"], ["errors", "lost"], ["run", "FILE", "--wet-run"])))


def code_in(page):
    prose = re.sub(r"(?s)```.*?```", "", PAGES[page].read_text())
    return [*re.findall(r"`([^`]+)`", prose), *commands(page)]


def test_the_commands_in_passing_exist():
    towpath = re.compile(r"(?:^|\$\(|[|&] |exec \w+ )towpath ([^|&)]+)")
    named = [(page, found) for page in PAGES for code in code_in(page) for found in towpath.findall(code)]
    assert len(named) > 100
    assert [(page, line) for page, line in named if mistakes_in(line.split())] == []


def test_links_lead_somewhere():
    def anchors(path):
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = [
        (page, (path.parent / file if file else path), anchor)
        for page, path in PAGES.items()
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", path.read_text())
    ]
    assert [link for link in links if not link[1].exists() or (link[2] and link[2] not in anchors(link[1]))] == []


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml") and page not in CHECKED_ELSEWHERE])
def test_the_definitions_are_valid(project, page):
    project.write("steps.py", "\n".join(blocks(page, "python")))
    documents = [text if text.startswith("kind:") else in_a_workflow(text) for text in blocks(page, "yaml")]
    documents = [text for text in documents if "kind: contract" not in text]  # test_commands.py has its parties.
    sources = project.define("---\n".join(documents)) + project.define(ASSUMED.get(page, ""), "assumed.yaml")
    assert project.client.apply([each for each in sources if each.text], dry_run=True)


def in_a_workflow(steps):
    """Steps alone are shown with what they need left out."""
    head = f"kind: workflow\nname: around_{crc32(steps.encode())}\nparams: {{minimum: {{type: number}}}}\n"
    if "subscribe" in steps:
        return f"{head}mode: realtime\nsteps:\n{steps}"
    tail = '- {uses: write, with: {path: "${batch.name}"}}\n'
    return f'{head}steps:\n- {{uses: collect, with: {{path: "in/*.csv"}}}}\n{dedent(steps)}{tail}'
