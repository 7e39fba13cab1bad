"""The four files of docs/extending.md, added to a copy of the package."""

import re
import shutil
from contextlib import closing

import pytest
from serving import Server
from support import ROOT

from towpath.errors import Invalid

PAGE = (ROOT / "docs" / "extending.md").read_text()
READ_BACK = {
    "name": "recall",
    "steps": [
        {"uses": "read", "with": {"resource": "names"}},
        {"uses": "derive", "with": {"columns": {"word": "key || '=' || value"}}},
        {"uses": "write", "with": {"path": "recalled.words"}},
    ],
}


def test_a_service_a_format_an_interface_and_a_trigger_take_one_file_each(tmp_path):
    shutil.copytree(ROOT / "src", tmp_path / "src", ignore=shutil.ignore_patterns("static"))
    added = re.findall(r"```python\n# (src/\S+)\n(.*?)```", PAGE, re.DOTALL)
    assert len(added) == 4
    for name, text in added:
        assert not (tmp_path / name).exists()
        (tmp_path / name).write_text(text)

    with closing(Server(tmp_path, env={"PYTHONPATH": str(tmp_path / "src")})) as server:
        server.write("names.words", "Grace Ada\nEdsger\n")
        server.up().client.apply(server.define(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]))
        (run,) = server.ended("remember")
        assert (run.trigger, run.status, run.error) == ("low_disk", "completed", None)

        assert server.request("GET", "/schema").json()["$defs"]["Trigger"]["properties"]["low_disk"]["x-sensor"]

        wrong = {"name": "wrong", "triggers": [{"low_disk": "little"}], "steps": READ_BACK["steps"]}
        with pytest.raises(Invalid, match="low_disk"):
            server.apply(wrong)

        # The other workflow shows that the restarted server has looked again.
        server.down()
        server.up().apply(READ_BACK | {"triggers": [{"low_disk": "100%"}]})
        assert server.ended("recall")[0].status == "completed"
        assert server.read("recalled.words") == "Ada=A Edsger=E Grace=G "
        assert len(server.client.runs("remember")) == 1
