"""However a good file is damaged, reading it gives a result or an `EarmarkError`."""

import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile

from earmark import EarmarkError, Events, read_events, read_params, read_scores, write_events
from earmark.audio.reading import read_audio
from earmark.config.model_info import read_model_info

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

STORED = Path(__file__).parents[1] / "stored/1"
EVENTS = Events.from_rows([("a.wav", 1.0, 2.5, 'Grün"fink', 0.5), ("a.wav", 2.0, 3.0, "dog, small", 0.25)])
PIECES = [*(bytes([byte]) for byte in b'\0\xff\n\t",-[]{}'), b"1e300", b"nan", b"null", b"9" * 400, b"\xff" * 4]


def mutations(good, count=100):
    dice = random.Random(0)
    for _ in range(count):
        data = bytearray(good)
        for _ in range(dice.randint(1, 3)):
            at = dice.randrange(min(len(data), dice.choice([100, len(data)])) + 1)
            piece = dice.choice([*PIECES, dice.randbytes(1), data[dice.randrange(len(good)) :][:20]])
            data[at : at + dice.choice([0, len(piece), len(piece), 5])] = piece
        yield data[: dice.randrange(len(good))] if dice.random() < 0.1 else data


def results(path, read):
    """What `read` makes of each mutation that it accepts. It must notice some of them."""
    read(path)
    damaged, accepted = list(mutations(path.read_bytes())), []
    for data in damaged:
        path.write_bytes(data)
        with suppress(EarmarkError):
            accepted.append(read(path))
    assert len(accepted) < len(damaged)
    return accepted


@pytest.mark.parametrize("suffix", ["tsv", "csv", "json", "selections.txt", "txt", "TextGrid", "rttm"])
def test_events(tmp_path, suffix):
    write_events(EVENTS, path := tmp_path / f"a.{suffix}")
    for events in results(path, read_events):
        assert all(0 <= event.onset <= event.offset < 1e7 and event.event_label for event in events)


@pytest.mark.parametrize("name", ["scores.npz", "a.tsv"])
def test_scores(tmp_path, name):
    table = b"onset\toffset\tdog\tcat\n0\t0.5\t0.1\t0.2\n0.5\t1\t0.3\t1e-05\n"
    (path := tmp_path / name).write_bytes(table if name == "a.tsv" else (STORED / name).read_bytes())
    for scores in results(path, read_scores):
        assert not np.isnan(scores.values).any()
        assert (np.diff(scores.edges_of(0)) > 0).all()


def test_settings(tmp_path):
    (path := tmp_path / "params.json").write_bytes((STORED / "params.json").read_bytes())
    assert all(np.isfinite(params.thresholds).all() for params in results(path, read_params))


def test_a_models_json(tmp_path):
    (path := tmp_path / "model.json").write_bytes((STORED / "model/model.json").read_bytes())
    assert all(info.version == 1 for info in results(path, lambda path: read_model_info(path.parent)))


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac", "ogg", "mp3"])
def test_audio(tmp_path, suffix):
    soundfile.write(path := tmp_path / f"a.{suffix}", np.random.default_rng(0).uniform(-0.1, 0.1, 3000), 16_000)
    assert all(len(samples) and np.isfinite(samples).all() for samples in results(path, read_audio))
