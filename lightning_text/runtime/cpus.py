"""How many CPUs this process may use. joblib can tell too, but importing it slows a bundle's start by a fifth."""

import math
import os
from contextlib import suppress
from pathlib import Path

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def usable_cpus() -> int:
    """The lower of two limits: the CPUs that `taskset` allows, and the quota of CPU time that a container has."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [[_CGROUPS / "cpu/cpu.cfs_quota_us", _CGROUPS / "cpu/cpu.cfs_period_us"]]  # Version 1 of cgroups
    with suppress(OSError):
        own = Path(_OWN_CGROUPS.read_text().rpartition("0::/")[2].strip())
        quotas += [[_CGROUPS / group / "cpu.max"] for group in (own, *own.parents)]
    for files in quotas:
        with suppress(OSError, ValueError):  # Without a limit, the quota is "max" or -1.
            quota, period = (int(word) for file in files for word in file.read_text().split())
            if quota > 0:
                allowed = min(allowed, math.ceil(quota / period))
    return allowed
