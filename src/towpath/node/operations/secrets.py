"""The secret store. A value can be set and used, but never read back."""

import os
import re
from typing import Annotated

from pydantic import Field

from towpath.access.secrets import PREFIX, variable
from towpath.definitions.kinds import KINDS
from towpath.errors import Conflict, NotFound
from towpath.node.operation import Call, moment, operation
from towpath.views.access import Role, SecretInfo, SecretValue

SecretName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,200}$")]


@operation("GET /secrets", Role.DESIGNER)
async def list_secrets(call: Call) -> list[SecretInfo]:
    """The names of the secrets."""
    stored = [SecretInfo(name=n, author=by, updated_at=moment(at)) for n, by, at in call.node.secrets.stored_names()]
    names = sorted(name.removeprefix(PREFIX).lower() for name in os.environ if name.startswith(PREFIX))
    return stored + [SecretInfo(name=name, author=None, updated_at=None) for name in names]


@operation("PUT /secrets/{name}", Role.ADMIN, status=204)
async def set_secret(call: Call, name: SecretName, body: SecretValue) -> None:
    """Store a secret, sealed with the node's key."""
    if call.node.automation and os.environ.get(variable(name)):
        raise Conflict(f"The server has {variable(name)} in its environment, which would override this. Change that.")
    call.node.secrets.set(name, body.value, call.actor.name)
    call.audit("set", f"secret/{name}")


@operation("DELETE /secrets/{name}", Role.ADMIN, status=204)
async def delete_secret(call: Call, name: SecretName, force: bool = False) -> None:
    """Remove a stored secret, for good. Refused while a definition names it, unless it is forced."""
    stored = (each for kind in KINDS for each in call.node.store.definitions.all_current(kind))
    lookup = re.compile(rf"\$\{{\s*secrets\.{name}\s*\}}")
    with call.node.store.locks.as_node():
        users = [
            f"{each.kind} {each.name}" for each in stored if each.content and lookup.search(str(each.content.document))
        ]
    if users and not force:
        raise Conflict(f"The secret '{name}' is in use by: {', '.join(users[:50])}. Change those first, or force it.")
    if not call.node.store.access.delete_secret(name):
        raise NotFound(f"There is no stored secret '{name}'.")
    call.audit("delete", f"secret/{name}")
