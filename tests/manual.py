"""The pages of the manual, and a reader who types what their `sh` blocks say. The tutorials have tests of their own."""

import re
import shlex
from collections import deque

from support import ROOT, Project, eventually
from transcripts import Shell

PAGES = {page.stem: page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
NOT_RUN = {
    r"make ": "It runs in the clone, and these tests are one of its targets. Their recipes' commands have tests.",
    r"pip install ": "It needs a registry. test_project.py installs the package.",
    r"docker ": "It needs a container engine.",
    r"airflow ": "It needs Airflow's database. tests/airflow runs the DAGs with such a connection.",
}
"""By the start of a command, why it is only parsed."""
_BEYOND_THE_TEST = re.compile(r"(?<![\w/}.:-])[/~][\w/]|\bexample\b")


def fenced(page):
    """The language and the text of each block."""
    found = re.findall(r"^( *)```(\w*)\n(.*?)^\1```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)
    return [(language, re.sub(rf"(?m)^{indent}", "", text)) for indent, language, text in found]


def blocks(page, language):
    return [text for its, text in fenced(page) if its == language]


def commands(page):
    """Also those in a block that does not say `sh`."""
    texts = (text for language, text in fenced(page) if language in ("sh", "bash") or text.startswith("towpath "))
    lines = "".join(texts).replace("\\\n", " ").splitlines()
    return [command for line in lines if (command := re.sub(r"(^|\s+)#.*", "", line))]


def is_run(command):
    return not any(re.match(start, command) for start in NOT_RUN)


class Reader(Project):
    """Goes through a page from the top, in one shell. Every command must succeed."""

    def __init__(self, page, folder):
        super().__init__(folder, None)
        self.page, self.shell = page, Shell(folder, {"TOWPATH_HOME": str(folder / ".towpath")})
        self._ahead = deque(filter(is_run, commands(page)))
        self.stand_ins = {}
        """What the test has in place of the page's hosts, folders and placeholders."""
        self.answers = {}
        """By the start of a command, what is typed at its prompt."""

    def own(self, text):
        for printed, actual in self.stand_ins.items():
            text = text.replace(printed, str(actual))
        return text

    def save(self, name, block=0):
        self.write(name, self.shell.with_free_ports(self.own(blocks(self.page, "yaml")[block])))

    def prepare(self, command):
        """Something that the page takes for granted."""
        status, output = self.shell.run(command)
        assert status == 0, f"$ {command}\n{output}"
        return output

    def keep_running(self, command, ready="is serving|stands by"):
        if "towpath serve" in command and "--port" not in command:
            command += " --port 0"
        _, output = self.shell.start(f"{command} &")
        eventually(lambda: re.search(ready, output.read_text()) or self.shell.run("kill -0 $!")[0])
        assert re.search(ready, output.read_text()), f"$ {command}\n{output.read_text()}"
        return output.read_text()

    def stop_last(self):
        self.prepare("kill $! && wait $!")

    def take(self, start):
        """Read on up to the command that starts so, and hand it over instead of typing it."""
        while not self._ahead[0].startswith(start):
            self._type(self._next())
        return self._next()

    def through(self, start):
        """Read on, up to and with the command that starts so. It gives that one's output."""
        return self._type(self.take(start))

    def finish(self):
        while self._ahead:
            self._type(self._next())

    def _next(self):
        command = self.own(self._ahead.popleft())
        if not command.startswith("echo "):
            beyond = _BEYOND_THE_TEST.search(command.replace(str(self.folder), "."))
            assert not beyond, f"Give {self.page} a stand-in for the place in: {command}"
        return command

    def _type(self, command):
        if re.search(r"\btowpath serve\b", command):
            return self.keep_running(command.removesuffix("&"))
        typed = next((text for start, text in self.answers.items() if command.startswith(start)), None)
        return self.prepare(command if typed is None else f"{{ {command}; }} <<< {shlex.quote(typed)}")
