"""Data that a small network learns in seconds."""

import numpy as np
import soundfile

RATE = 16_000
TINY = [
    "adapt=false",
    "front_end={window_samples=32000, fft_size=512, hop=512, bands=16}",
    "network={widths=[8,16,16,16], gru_units=16}",
    "training.validations=1",
    "training.batch=[4,2,2]",
]
TINY_OPTIONS = [f"--set={change}" for change in TINY]


def tone(hz, seconds, rate=RATE):
    return np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)


def write_sounds(folder):
    """Isolated beeps and hisses, with silence around them."""
    rng = np.random.default_rng(0)
    for index in range(4):
        seconds = 0.3 + 0.1 * index
        for label, sound in {
            "beep": tone(800 + 100 * index, seconds),
            "hiss": rng.normal(0, 0.3, len(tone(1, seconds))),
        }.items():
            (folder / label).mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / label / f"{index}.wav", np.pad(0.5 * sound, 4000), RATE)
    return folder


def write_recording(path, seconds, events=(), rate=RATE, seed=0):
    """Faint noise, with a tone for each (onset, offset, hz)."""
    audio = np.random.default_rng(seed).normal(0, 0.003, round(seconds * rate))
    for onset, offset, hz in events:
        sound = tone(hz, offset - onset, rate)
        audio[round(onset * rate) :][: len(sound)] += 0.3 * sound
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, audio, rate)
