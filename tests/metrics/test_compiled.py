import os
import subprocess
import sys

KERNEL = """
from earmark.core.compiled import compiled

def double(value):
    return 2 * value

double.__module__ = "earmark.core.compiled"
print(compiled(double)(21))
"""


def test_a_read_only_installation_compiles_once_and_says_so(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "__pycache__").touch()  # blocks the cache beside the source, even for an administrator
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    first, second = (
        subprocess.run([sys.executable, tmp_path / "kernel.py"], env=environment, capture_output=True, text=True)
        for _ in range(2)
    )
    assert first.stdout == second.stdout == "42\n"
    assert "Compiling" in first.stderr
    assert second.stderr == ""
