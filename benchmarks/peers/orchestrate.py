"""What the peers' scripts share: each line on standard input names a workload, and is answered with its seconds."""

import sys
import time
from collections.abc import Callable


def answer(**workloads: Callable[[], object]) -> None:
    for name in map(str.strip, sys.stdin):
        since = time.time()
        result = workloads[name]()
        # The trigger workload returns the moment at which its first step ran.
        print("seconds", (result if name == "trigger" else time.time()) - since, flush=True)
