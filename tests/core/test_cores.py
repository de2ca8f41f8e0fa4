import os
import subprocess
import sys

import pytest

from earmark.core.cores import usable_cores


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "1600000 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity")
def test_torch_and_numba_keep_to_the_cores_that_the_process_may_use():
    program = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import earmark
earmark.load
import numba, torch
print(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS, "GOMP_SPINCOUNT" in os.environ)
"""
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_", "NUMBA_NUM"))}
    assert subprocess.check_output([sys.executable, "-c", program], env=clean, text=True).split() == ["1", "1", "True"]
