"""Which external references a definition looks up."""

import json
import re

from towpath.definitions.document import Document
from towpath.engine.references import References
from towpath.errors import Conflict

USING_KINDS = ("resource", "workflow", "service")
_LOOKUP = re.compile(r"(?<!\$)\$\{ *refs\.([\w.-]+) *\}")


def names_in(document: Document) -> list[str]:
    """In its own text, and not in what it uses."""
    return sorted(set(_LOOKUP.findall(json.dumps(document.data, ensure_ascii=False, default=str))))


def note_on_missing(references: References, document: Document) -> str:
    """It is no mistake: the definition may be meant for another environment."""
    try:
        references.values(names_in(document))
    except Conflict as error:
        return str(error)
    return ""
