"""Several real servers that know each other."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from serving import Server
from support import files_in

PEOPLE = (
    "id,name,email,createdAt\n"
    "007,First Person,first@example.org,2027-01-31T10:00:00Z\n"
    "008,Second Person,second@example.org,2026-12-01T23:59:59Z\n"
)
DATES = {"inputFormat": "yyyy-MM-dd'T'HH:mm:ss'Z'", "outputFormat": "dd/MM/yyyy", "fields": ["createdAt"]}
REFORMAT = {
    "name": "reformat",
    "params": {
        "dateFormat": {
            "type": "object",
            "schema": {"required": [*DATES], "properties": {"fields": {"type": "array", "items": {"type": "string"}}}},
        }
    },
    "steps": [
        {"uses": "input"},
        {
            "uses": "format_dates",
            "with": {
                "columns": "${params.dateFormat.fields}",
                "input_format": "${params.dateFormat.inputFormat}",
                "output_format": "${params.dateFormat.outputFormat}",
            },
        },
        {"uses": "output"},
    ],
}
DATES_HOP = {"offering": "formatter/dates", "config": {"dateFormat": DATES}}
HELD = """
def held(rows: pl.DataFrame, *, name: str) -> pl.DataFrame:
    gate(name=name, step=None)
    return rows
"""


class Dataspace:
    """The hospital provides, the formatter processes, and the university consumes."""

    def __init__(self, nodes):
        self.nodes = nodes
        self.hospital, self.formatter, self.university = (nodes[n] for n in ("hospital", "formatter", "university"))
        documents = [node.client.set_identity(name, node.url) for name, node in nodes.items()]
        for node in nodes.values():
            node.write("steps.py", node.read("steps.py") + HELD)
            node.apply(*documents)
        self.formatter.apply(
            REFORMAT, {"kind": "offering", "name": "dates", "infrastructure": True, "workflow": "reformat"}
        )

    def offer(self, name, steps=(), data=PEOPLE, file="csv", **keys):
        """The hospital's resource, workflow and offering, all of this name."""
        self.hospital.write(f"{name}.{file}", data)
        return self.hospital.apply(
            {"kind": "resource", "name": name, "interface": "file", "path": f"{name}.{file}"},
            {"name": name, "steps": [{"uses": "input"}, *steps, {"uses": "output"}]},
            {"kind": "offering", "name": name, "resource": name, "workflow": name, "columns": "all"} | keys,
        )

    def process(self, name, steps=(), node=None, **keys):
        """An infrastructure offering of the formatter, as a hop."""
        (node or self.formatter).apply(
            {"name": name, "steps": [{"uses": "input"}, *steps, {"uses": "output"}]},
            {"kind": "offering", "name": name, "infrastructure": True, "workflow": name} | keys,
        )
        return {"offering": f"{(node or self.formatter).client.identity()['name']}/{name}"}

    def contract(self, name, offering=None, **keys):
        provider = f"hospital/{offering or name}"
        return {"kind": "contract", "name": name, "provider": provider, "consumer": "university"} | keys

    def agree(self, name, offering=None, **keys):
        contract = self.contract(name, offering, **keys)
        self.hospital.apply(contract)
        parties = self.hospital.client.contract(name).parties
        for party in parties:
            self.nodes[party].apply(contract)
        for party in parties:
            self.sign(party, name)

    def sign(self, party, name, proposed_by=None):
        client = self.nodes[party].client
        return client.sign(client.terms(name, proposed_by))

    def consume(self, name, node=None, **options):
        return (node or self.university).client.consume(name, wait=True, **options)

    def text(self, transfer, node=None):
        assert transfer.status == "completed", transfer.error
        (node or self.university).client.download_transfer(transfer.id, buffer := io.BytesIO())
        return buffer.getvalue().decode()


def held(name):
    """A step that waits until the file of this name exists."""
    return {"uses": "steps.py:held", "with": {"name": name}}


def spooled(node, transfer):
    return files_in(node.folder / ".towpath/spool/runs", f"{transfer.id}-*/**")


@contextmanager
def started(folder, *others):
    with ExitStack() as stack:
        names = ("hospital", "formatter", "university", *others)
        nodes = {name: stack.enter_context(closing(Server(folder / name))) for name in names}
        with ThreadPoolExecutor() as pool:
            list(pool.map(Server.up, nodes.values()))
        yield Dataspace(nodes)
