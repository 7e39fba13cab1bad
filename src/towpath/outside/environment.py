"""For clients that cannot be told to leave the environment's credentials, hosts and proxies alone."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_changing = threading.Lock()


@contextmanager
def without_variables(pattern: str) -> Iterator[None]:
    with _changing:
        hidden = {name: os.environ.pop(name) for name in list(os.environ) if re.fullmatch(pattern, name, re.I)}
        try:
            yield
        finally:
            os.environ.update(hidden)
