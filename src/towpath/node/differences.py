"""A version as text, and how two versions differ."""

import difflib

from msgspec.structs import replace

from towpath.definitions import yaml_text
from towpath.store.definitions import Content


def text_of(content: Content) -> str:
    return content.text or yaml_text.dump([content.document])


def without_shared_steps(old: Content, new: Content) -> tuple[Content, Content]:
    """Writing thousands of steps as YAML, only to find them equal, would take longer than all else."""
    shared = set(map(repr, old.document["steps"])) & set(map(repr, new.document["steps"]))

    def rest(content: Content) -> Content:
        steps = [step for step in content.document["steps"] if repr(step) not in shared]
        return replace(content, document=content.document | {"steps": steps}, text="")

    return rest(old), rest(new)


def difference(old: Content | None, new: Content | None, old_label: str, new_label: str) -> str:
    before, after = _texts(old), _texts(new)
    return "".join(
        line
        for part in dict.fromkeys([*before, *after])
        for line in difflib.unified_diff(
            before.get(part, []), after.get(part, []), f"{old_label}{part}", f"{new_label}{part}"
        )
    )


def _texts(content: Content | None) -> dict[str, list[str]]:
    if content is None:
        return {}
    texts = {"": text_of(content), ": folder": content.base or "the data root"}
    texts |= {f": {file}": text for file, text in content.code.items()}
    return {part: [line + "\n" for line in text.splitlines()] for part, text in texts.items()}
