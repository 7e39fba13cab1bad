"""What the stored definitions need of this installation: extras, secrets and external references."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from importlib.util import find_spec

from towpath.definitions.document import Document
from towpath.definitions.kinds import KINDS
from towpath.errors import TowpathError
from towpath.node import references
from towpath.node.doctor.findings import failed, ok, refused, some_of
from towpath.node.node import Node
from towpath.views.maintenance import Check

CLIENTS = {
    "asn1": "asn1tools",
    "kafka": "confluent_kafka",
    "postgres": "psycopg",
    "s3": "obstore",
    "sftp": "paramiko",
    "sql": "sqlalchemy",
    "sso": "joserfc",
}
"""By extra, the module that it installs. An interface's extra has its name."""
_SECRET = re.compile(r"(?<!\$)\$\{ *secrets\.([\w-]+) *\}")


def check_needs(node: Node) -> list[Check]:
    """Of the definitions that the caller may read."""
    (library := node.library).refresh()
    documents = [found for kind in KINDS for name in library.readable(kind) if (found := library.find(kind, name))]
    locked = sum(len(list(library.names(kind))) for kind in KINDS) - len(documents)
    fine = "None is missing." + (f" Encrypted definitions were left out: {locked:,}." if locked else "")

    def check(
        name: str, needs: Callable[[Document], Iterable[str]], is_there: Callable[[str], object], advice: str
    ) -> Check:
        users = defaultdict(list)
        for document in documents:
            for need in needs(document):
                users[need].append(f"{document.kind} {document.name}")
        try:
            lacking = {need: by for need, by in users.items() if not is_there(need)}
        except TowpathError as error:
            return refused(name, error, "Mend the file.")
        named = some_of([f"{need} (for {by[0]}{' and others' * (len(by) > 1)})" for need, by in lacking.items()])
        return (
            failed(name, f"Missing: {named}.", advice.format(",".join(sorted(lacking)))) if lacking else ok(name, fine)
        )

    return [
        check("extras", _extras, lambda extra: find_spec(CLIENTS[extra]), "pip install 'towpath[{}]'"),
        check("secrets", _secrets, node.secrets.exists, "Run `towpath secret set NAME`, or set TOWPATH_SECRET_NAME."),
        check(
            "references",
            lambda document: references.names_in(document) if document.kind in references.USING_KINDS else (),
            lambda name: node.engine.references.find([name]),
            "Add each to refs.properties in the home, or set TOWPATH_REF_NAME.",
        ),
    ]


def _extras(document: Document) -> set[str]:
    if document.kind == "format" and document.data.get("asn1"):
        return {"asn1"}
    if document.kind == "sign_on":
        return {"sso"}
    return CLIENTS.keys() & {document.data.get("interface")} if document.kind == "resource" else set()


def _secrets(document: Document) -> set[str]:
    return set(_SECRET.findall(json.dumps(document.data, default=str)))
