"""A definition's relative paths count from the folder that it was applied from, which a new machine may lack."""

import os

from towpath.node.doctor.findings import ok, some_of, warning
from towpath.node.library import Library
from towpath.views.maintenance import Check

_KINDS_WITH_PATHS = ("resource", "workflow", "service")


def check_folders(library: Library) -> Check:
    documents = (library.find(kind, name) for kind in _KINDS_WITH_PATHS for name in library.readable(kind))
    users = {each.base: f"{each.kind} {each.name}" for each in documents if each and not each.follows_data_root}
    if not (gone := [f"{folder} (for {user})" for folder, user in users.items() if not os.path.isdir(folder)]):
        return ok("folders", "None is missing.")
    return warning(
        "folders",
        f"Relative paths count from folders that are not here: {some_of(gone)}.",
        "Put the files back there, or run `towpath apply` on the definitions where they are now.",
    )
