"""What a store answers to the requests of `multipart`."""

import re


class Failed(Exception):
    """Its text has what the client's errors have, so that both are explained alike."""

    def __init__(self, text: str, status: int = 0) -> None:
        """Without a `status`, there was no answer."""
        super().__init__(text)
        self.status, self.code = status, element("Code", text)


def element(name: str, xml: str) -> str:
    return found[1] if (found := re.search(f"<{name}>([^<]*)</{name}>", xml)) else ""
