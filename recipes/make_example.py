"""Makes the recording that `earmark demo` runs on: a synthetic voice, and rain and a clock built from noise.

    pip install piper-tts huggingface_hub
    python recipes/make_example.py src/earmark/api/example.flac

The voice is Piper's en_US-ljspeech-medium, which was trained on the public-domain LJ Speech recordings.
"""

import sys

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

RATE, SECONDS = 16_000, 14
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
rng = np.random.default_rng(0)


def shaped(signal: np.ndarray, low_hz: float, high_hz: float) -> np.ndarray:
    """With gentle slopes below and above a band."""
    hz = np.fft.rfftfreq(len(signal), 1 / RATE)
    return np.fft.irfft(np.fft.rfft(signal) * hz / np.hypot(hz, low_hz) / np.hypot(1, hz / high_hz), len(signal))


def speech(voice: PiperVoice, text: str) -> np.ndarray:
    spoken = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
    return soxr.resample(spoken, voice.config.sample_rate, RATE)


def rain(seconds: float) -> np.ndarray:
    """A hiss, and some hundreds of drops a second."""
    length = int(seconds * RATE)
    drops = (rng.random(length) < 400 / RATE) * rng.exponential(4, length)
    splash = rng.standard_normal(80) * np.exp(-np.arange(80) / 12) / 3
    return shaped(rng.standard_normal(length) + np.convolve(drops, splash, "same"), 500, 4000)


def clock(ticks: int) -> np.ndarray:
    """Tick and tock, each a click that rings a small case."""
    time = np.arange(RATE // 2) / RATE
    beats = []
    for beat in range(ticks):
        ring = sum(np.sin(2 * np.pi * hz * (1 - beat % 2 / 9) * time) for hz in (1100, 2300, 3700))
        click = shaped(rng.standard_normal(len(time)), 800, 3000)
        beats.append(ring * np.exp(-time / 0.04) / 3 + click * np.exp(-time / 0.02))
    return np.concatenate(beats)


if __name__ == "__main__":
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json")))
    mix = 0.01 * shaped(rng.standard_normal(SECONDS * RATE), 30, 300)
    for onset, level, sound in [
        (1.0, 0.02, clock(8)),
        (3.8, 0.06, speech(voice, "Listen, I think it is going to rain.")),
        (7.2, 0.03, rain(6.0)),
        (9.3, 0.08, speech(voice, "We had better close the window.")),
    ]:
        mix[int(onset * RATE) :][: len(sound)] += level * sound / sound.std()
    soundfile.write(sys.argv[1], 0.9 * mix / np.abs(mix).max(), RATE)
