import os
from pathlib import Path
from typing import NamedTuple

import pytest

from earmark.cli import main

# Torch's idle threads would spin, and take the cores from the tests that run beside them.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

SHARED = Path(__file__).resolve().parents[2] / "shared"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return SHARED


@pytest.fixture
def cli(capsys):
    """Runs `earmark` with the given arguments in this process."""

    def run(*arguments):
        capsys.readouterr()
        try:
            main([str(argument) for argument in arguments])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run
