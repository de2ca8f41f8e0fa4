"""`earmark detect` on hours of MP3: its memory, and the time that it gives a sound in the last minute."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

import earmark
from benchmarks.inputs import RATE, soundscape
from benchmarks.timing import print_table, python, short

FRAME = 576


def run(options):
    header = "MP3", "Time (s)", "× real time", "Peak (MiB)", "A sound from 30.036 to 32.036 s of the ending is found"
    with TemporaryDirectory() as folder:
        print_table(header, (_row(Path(folder), hours) for hours in (1.5, 15) if options.only in f"{hours} h"))


def _frames(samples):
    """Without the first frame, which states the length. The encoder delays the sound by 36 ms."""
    import av

    stored = io.BytesIO()
    soundfile.write(stored, samples, RATE, format="MP3", compression_level=0.9)
    with av.open(io.BytesIO(stored.getvalue())) as file:
        return [bytes(packet) for packet in file.demux() if packet.size]


def _row(folder, hours):
    """The filling lasts a whole number of window hops, so every length puts the sound at one place in a window."""
    filling, ending = _frames(soundscape(75, RATE, 0)[0])[:2000], np.random.default_rng(1).normal(0, 0.003, 50 * RATE)
    ending[30 * RATE : 32 * RATE] *= 80
    period = len(filling) * FRAME / RATE
    repeats = round(hours * 3600 / period)
    with (folder / "long.mp3").open("wb") as file:
        file.writelines(map(b"".join, [filling] * repeats + [_frames(ending)]))
    process = python("-m", "earmark", "detect", "long.mp3", "-o", "out.tsv", "--threshold=0.2", cwd=folder)
    events, start = earmark.read_events(folder / "out.tsv"), repeats * period
    nearest = np.argmin(np.abs(events.onsets - start - 30) + np.abs(events.offsets - start - 32))
    found = f"{events.onsets[nearest] - start:.3f} to {events.offsets[nearest] - start:.3f} s"
    return f"{hours} h", short(process.seconds), short((start + 50) / process.seconds), short(process.mebibytes), found
