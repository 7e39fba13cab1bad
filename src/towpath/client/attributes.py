from typing import TYPE_CHECKING

from towpath.client.definitions import DefinitionCalls
from towpath.views.definitions import Source
from towpath.views.runs import Target

if TYPE_CHECKING:  # A plain run needs none of these.
    from towpath.definitions.attributes import Attribute


class AttributeCalls(DefinitionCalls):
    def attributes(self, workflow: str | None, sources: list[Source] | None = None) -> "list[Attribute]":
        from towpath.definitions.attributes import Attribute

        body = Target(workflow=workflow, sources=self._placed(sources or []))
        return self._call("POST /attributes", list[Attribute], body=body)
