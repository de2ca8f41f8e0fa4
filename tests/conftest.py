import os
from pathlib import Path
from typing import NamedTuple

import pytest

import earmark
from earmark.cli import main
from tests.data.sounds import write_sounds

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


@pytest.fixture(scope="session")
def scapes(tmp_path_factory):
    """Two-second soundscapes in four sets, each with `audio/` and `labels.tsv`. `weak` also has `tags.tsv`."""
    root = tmp_path_factory.mktemp("scapes")
    sounds = write_sounds(root / "sounds")
    for seed, (name, clips) in enumerate({"strong": 60, "weak": 12, "unlabelled": 12, "test": 20}.items()):
        labels = earmark.synth(sounds, output=root / name, clips=clips, duration=2, events=(1, 2), seed=seed)
        if name == "weak":
            tags = {
                name: {event.event_label for event in labels if event.filename == name} for name in labels.recordings
            }
            rows = "".join(f"{name}\t{','.join(sorted(labels))}\n" for name, labels in tags.items())
            (root / "weak/tags.tsv").write_text("filename\tevent_labels\n" + rows)
    return root
