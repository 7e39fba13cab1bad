from towpath.client.transport import Transport
from towpath.views.definitions import Source


class Calls:
    """One subject's share of the client."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self._call = transport.call

    def _placed(self, sources: list[Source]) -> list[Source]:
        return sources if self.transport.shares_files else [each.model_copy(update={"base": None}) for each in sources]
