"""What this machine has, and how much of it is in use."""

import os
from collections.abc import Collection


def usable_cores() -> Collection[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 2)


def machine_load() -> tuple[int, float, float]:
    """The number of usable cores, the share of them that was busy since the last call, and the share of memory."""
    import psutil

    cores, usage = usable_cores(), psutil.cpu_percent(percpu=True)
    busy = sum(usage[core] for core in cores if core < len(usage))
    return len(cores), round(busy / len(cores) / 100, 3), round(psutil.virtual_memory().percent / 100, 3)
