"""How many threads the libraries start, and how those wait."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

CONTROL_GROUPS = Path("/sys/fs/cgroup")
_SPINS = "2000"
"""By default GNU OpenMP spins 300,000 times after each operation, and on a busy machine the thread that the others wait
for gets no core meanwhile."""


def usable_cores(control_groups: Path = CONTROL_GROUPS) -> int:
    """Those that this process may run on, or fewer if its container has a quota of time."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # versions 2 and 1
        with suppress(OSError, ValueError):
            quota, period = (int(word) for name in files for word in (control_groups / name).read_text().split())
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


def set_thread_defaults() -> None:
    """For the libraries that have yet to load, and only where the user has set nothing."""
    cores = usable_cores()
    if "torch" not in sys.modules:
        if "OMP_WAIT_POLICY" not in os.environ:
            os.environ.setdefault("GOMP_SPINCOUNT", _SPINS)
            os.environ.setdefault("KMP_BLOCKTIME", "0")  # LLVM's and Intel's OpenMP
        if cores < (os.cpu_count() or 1):  # otherwise torch's own choice leaves hyperthreads out
            os.environ.setdefault("OMP_NUM_THREADS", str(cores))
    if "numba" not in sys.modules and cores < (os.cpu_count() or 1):
        os.environ.setdefault("NUMBA_NUM_THREADS", str(cores))
