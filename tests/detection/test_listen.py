import io
import json
import os
import sys
import threading
from contextlib import nullcontext
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import earmark
from earmark import Detector, EarmarkError, Events
from tests.detection.models import bursts, loudness_model, tiny_architecture

SPANS = [(0.5, 1.0), (1.5, 6.0), (9.0, 9.5), (13, 14)]


def pipe_in(monkeypatch, stored):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stored)))


@pytest.mark.parametrize(("rate", "ensemble"), [(8000, False), (44_100, False), (48_000, True)])
def test_blocks_of_any_size_give_the_events_of_detect(rate, ensemble):
    detector = Detector([loudness_model(), loudness_model(tiny_architecture(12_000, 40_000, hop=120))][: 1 + ensemble])
    audio, listener = bursts(14, SPANS, rate), detector.listen(sample_rate=rate)
    cuts = np.sort([0, 1, *np.random.default_rng(0).integers(len(audio), size=60)])
    heard = []
    for block in np.split(audio.copy(), cuts):
        heard.append(listener.push(block))
        block[:] = 0  # as a driver reuses its buffer
    events = Events.join([*heard, listener.finish()])
    assert len(events) == 12
    assert list(events) == list(detector.detect({"live": audio}, sample_rate=rate))
    with pytest.raises(EarmarkError, match="finished"):
        listener.push(audio)


def test_the_delay_is_a_window_and_the_filter_at_most(detector):
    listener, delays = detector.listen(sample_rate=8000), []
    for count, block in enumerate(np.split(bursts(18, SPANS), 180), 1):
        delays += [count / 10 - event.offset for event in listener.push(block)]
    assert len(delays) == 12
    assert 0.38 < min(delays) < max(delays) < 2 + 0.48 + 0.1


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        ({"format": "RAW", "subtype": "PCM_16"}, ["--sample-rate", 11_025, "--channels", 2]),
        ({"format": "RAW", "subtype": "FLOAT"}, ["--sample-rate", 11_025, "--channels", 2, "--encoding", "f32le"]),
        ({"format": "WAV", "subtype": "PCM_U8"}, []),
        ({"format": "WAVEX", "subtype": "PCM_24"}, []),
    ],
)
def test_piped_audio_gives_the_events_of_the_file(cli, detector, model, tmp_path, monkeypatch, layout, options):
    stereo = np.stack([bursts(14, SPANS, 11_025, seed) for seed in (0, 1)], 1)
    soundfile.write(tmp_path / "piped", stereo, 11_025, **layout)
    soundfile.write(tmp_path / "file.wav", stereo, 11_025, layout["subtype"])
    pipe_in(monkeypatch, (tmp_path / "piped").read_bytes())
    status, out, err = cli("listen", "--model", model, *options)
    assert status == 0, err
    expected = detector.detect({"live": tmp_path / "file.wav"})
    assert sorted(tuple(json.loads(line).values()) for line in out.splitlines()) == sorted(expected)


def test_an_event_comes_while_the_pipe_is_still_open(model, monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as ours, os.fdopen(writing, "wb", buffering=0) as theirs:
        monkeypatch.setattr(sys, "stdin", ours)
        audio = (bursts(2, [(0.2, 0.7)]) * 127 + 128).astype(np.uint8).tobytes()
        threading.Thread(target=theirs.write, args=(audio,)).start()  # a pipe may hold only 4 kB
        event = next(earmark.listen(model=model, sample_rate=8000, encoding="u8"))
    assert event[1:3] == pytest.approx((0.2, 0.7), abs=0.05)


@pytest.mark.parametrize(("stored", "cause"), [(b"", "empty"), (b"fLaC....", "decode it"), (b"RIFF....WAVE", "header")])
def test_what_is_not_pcm_is_refused(cli, model, monkeypatch, stored, cause):
    pipe_in(monkeypatch, stored)
    status, _, err = cli("listen", "--model", model)
    assert (status, cause in err) == (1, True)


def test_the_rate_of_bare_pcm_is_never_guessed(model, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(bytes(32_000))))
    with pytest.raises(earmark.EarmarkError, match="--sample-rate"):
        next(earmark.listen(model=model))


def test_a_microphone_is_heard(detector, model, monkeypatch):
    """Test machines have no sound card, so this stands in for sounddevice."""
    audio = bursts(6, [(1, 2)], 48_000)

    class InputStream(nullcontext):
        def __init__(self, *, callback, **_):
            super().__init__()
            self.samplerate = 48_000.0
            for number, block in enumerate(np.split(audio[:, None], 100)):
                time, status = (
                    SimpleNamespace(inputBufferAdcTime=7 + 0.06 * number),
                    SimpleNamespace(input_overflow=number == 9),
                )
                if not 4 <= number < 9:  # dropped, while all is silent
                    callback(block, len(block), time, status)

    module = SimpleNamespace(InputStream=InputStream, __spec__=ModuleSpec("sounddevice", None))
    monkeypatch.setitem(sys.modules, "sounddevice", module)
    heard = next(earmark.listen(model=model, microphone="default", classes="dog"))
    assert [heard] == list(detector.detect({"live": audio}, sample_rate=48_000, classes="dog"))
