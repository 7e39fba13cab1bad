"""What a `change` trigger watches: a resource, as its look-ups come out for one workflow."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from towpath.definitions.document import Document
from towpath.definitions.triggers import Trigger
from towpath.definitions.workflow import Param
from towpath.engine.engine import Engine
from towpath.engine.probing import settings_alone
from towpath.planning.params import bind_params, plan_param
from towpath.planning.plan import Settings
from towpath.planning.resources import checked_settings
from towpath.planning.triggers import params_in


@dataclass
class Watched:
    resource: Document
    params: dict[str, Any]
    """Those that its path looks up."""

    @classmethod
    def by(cls, trigger: Trigger, declared: dict[str, Param], resource: Document) -> "Watched":
        used = params_in(resource) & declared.keys()
        planned = {name: plan_param(declared[name], "", lambda at, text: None) for name in used}
        return cls(resource, bind_params(planned, {name: trigger.params.get(name) for name in used}))

    @property
    def name(self) -> str:
        """Workflows that watch the same place share it."""
        return self.resource.name + (json.dumps(self.params, sort_keys=True) if self.params else "")

    @property
    def is_local(self) -> bool:
        return bool(self.resource.data["interface"] == "file")

    def path(self, engine: Engine) -> str:
        """Of a local one, with the references as they are now."""
        if "${" not in (path := str(self.resource.data["path"])):
            return os.path.join(self.resource.base, os.path.expanduser(path))
        return str(settings_alone(engine, self._checked, self.params).values["resource"]["path"])

    @cached_property
    def _checked(self) -> tuple[Settings, list[str]]:
        return checked_settings(self.resource)
