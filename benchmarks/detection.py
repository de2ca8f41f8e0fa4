"""Speed and peak memory of `detect`, reading and writing included, as a Markdown table.

    python benchmarks/detection.py [--model starter] [--scale 1] [--long-mp3]

Each figure comes from a process of its own. Shell times include start-up. Python times are those of
`earmark.detect(..., output=...)` after one warm-up call. Peak memory needs Linux or macOS.
"""

import argparse
import io
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

RATE = 16_000
IN_PYTHON = """
import sys, time, earmark
audio, warm_up, model, output = sys.argv[1:]
earmark.detect(warm_up, model=model)
started = time.perf_counter()
earmark.detect(audio, model=model, output=output)
print(time.perf_counter() - started)
"""


def measure(*arguments):
    """Seconds, peak MiB and the output of one Python process."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    return time.perf_counter() - started, usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10)), printed


def soundscape(seconds, rate, seed):
    """Noise with a tone and a burst in it. No window is silent."""
    random, clock = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    first, second = random.uniform(0, seconds, 2)
    samples = random.normal(0, 0.01, len(clock)) * (1 + 15 * (np.abs(clock - first) < 0.3))
    return samples + 0.3 * np.sin(2 * np.pi * random.uniform(300, 3000) * clock) * (np.abs(clock - second) < 0.5)


def write_long(path, seconds, rate, channels):
    parts = [np.stack([soundscape(7, rate, seed + side) for side in range(channels)], 1) for seed in range(9)]
    with soundfile.SoundFile(path, "w", rate, channels) as file:
        for index in range(round(seconds / 7)):
            file.write(parts[index % len(parts)])
    return soundfile.info(path).duration


def windows_in(seconds, geometry):
    frames = geometry.frames_in(round(seconds * geometry.sample_rate))
    return 1 + max(-((geometry.frames - frames) // geometry.hop), 0)


def mp3_frames(samples):
    """Without the first frame, which states the length. Each part has 576 samples per frame."""
    import av

    stored = io.BytesIO()
    soundfile.write(stored, samples, RATE, format="MP3", compression_level=0.9)
    with av.open(io.BytesIO(stored.getvalue())) as file:
        return [bytes(packet) for packet in file.demux() if packet.size]


def write_mp3(path, filling, ending, repeats):
    with path.open("wb") as file:
        for frames in [filling] * repeats + [ending]:
            file.write(b"".join(frames))


def long_mp3_rows(folder, model):
    """A sound in the last minute of joined MP3 frames, against the same sound after much less audio.

    The filling lasts a whole number of window hops, so every file puts the sound at the same place in a window.
    The MP3 encoder delays it by 36 ms.
    """
    import earmark

    filling = mp3_frames(soundscape(75, RATE, 0))[:2000]
    ending = np.random.default_rng(1).normal(0, 0.003, 50 * RATE)
    ending[30 * RATE : 32 * RATE] *= 80
    ending, period = mp3_frames(ending), len(filling) * 576 / RATE
    print("\n| MP3 | Time (s) | × real time | Peak (MiB) | Planted from 30 to 32 s of the ending; found |")
    print("|---|--:|--:|--:|---|")
    for hours in (0.02, 1.5, 15):
        repeats = round(hours * 3600 / period)
        write_mp3(folder / "long.mp3", filling, ending, repeats)
        arguments = ["detect", folder / "long.mp3", "--model", model, "-o", folder / "mp3.tsv", "--threshold=0.2"]
        seconds, peak, _ = measure("-m", "earmark", *arguments)
        events, start = earmark.read_events(folder / "mp3.tsv"), repeats * period
        nearest = np.argmin(np.abs(events.onsets - start - 30) + np.abs(events.offsets - start - 32))
        found = f"{events.onsets[nearest] - start:.3f} to {events.offsets[nearest] - start:.3f} s"
        print(f"| {hours} h | {seconds:.1f} | {(start + 50) / seconds:,.0f} | {peak:.0f} | {found} |", flush=True)


def speed_rows(folder, model, scale):
    from earmark.detection.windows import Geometry
    from earmark.formats.model import read_model_info
    from earmark.models.named import model_folder

    geometry, clips = Geometry.of(read_model_info(model_folder(model)).architecture), round(10_000 * scale)
    long = write_long(folder / "long.wav", 4 * 3600 * scale, RATE, 1)
    stereo = write_long(folder / "stereo.wav", 3600 * scale, 48_000, 2)
    (folder / "clips").mkdir()
    for index in range(clips):
        soundfile.write(folder / "clips" / f"{index:05}.wav", soundscape(1, RATE, index), RATE)

    print("| Audio | Through | Time (s) | × real time | ms per window | Peak (MiB) |\n|---|---|--:|--:|--:|--:|")
    for title, name, duration, windows in [
        (f"{long / 3600:.1f} h of 16 kHz WAV", "long.wav", long, windows_in(long, geometry)),
        (f"{clips:,} files of 1 s", "clips", clips, clips * windows_in(1, geometry)),
        (f"{stereo / 3600:.1f} h of 48 kHz stereo WAV", "stereo.wav", stereo, windows_in(stereo, geometry)),
    ]:
        shell = measure("-m", "earmark", "detect", folder / name, "--model", model, "-o", folder / "out.tsv")
        _, peak, printed = measure("-c", IN_PYTHON, folder / name, folder / "clip.wav", model, folder / "out.tsv")
        for door, seconds, memory in (("shell", *shell[:2]), ("Python", float(printed), peak)):
            figures = f"{seconds:.1f} | {duration / seconds:,.0f} | {1000 * seconds / windows:.1f} | {memory:.0f}"
            print(f"| {title} | {door} | {figures} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--scale", type=float, default=1.0, help="of the amounts of audio; 0 leaves those rows out")
    parser.add_argument("--long-mp3", action="store_true", help="also 1.5 and 15 hours of MP3 (needs PyAV)")
    options = parser.parse_args()
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        soundfile.write(folder / "clip.wav", soundscape(10, RATE, 0), RATE)
        commands = {
            "`import torch`": ["-c", "import torch"],
            "`earmark detect` on 10 s": ["-m", "earmark", "detect", folder / "clip.wav", "--model", options.model],
        }
        print("| Start-up, best of 3 | Time (s) | Peak (MiB) |\n|---|--:|--:|")
        for title, arguments in commands.items():
            seconds, peak, _ = min(measure(*arguments) for _ in range(3))
            print(f"| {title} | {seconds:.2f} | {peak:.0f} |", flush=True)
        if options.scale:
            print()
            speed_rows(folder, options.model, options.scale)
        if options.long_mp3:
            long_mp3_rows(folder, options.model)


if __name__ == "__main__":
    main()
