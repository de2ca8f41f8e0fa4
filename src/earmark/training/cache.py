"""Mel spectrograms on disk, so that a data set may exceed memory and is decoded once."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import torch

from earmark.audio.reading import read_audio
from earmark.core.arrays import Bools, Floats, Ints
from earmark.core.errors import EarmarkError, some_of
from earmark.core.files import atomic
from earmark.formats.architecture import Architecture
from earmark.nn.cpu.threads import on_each_core
from earmark.nn.front_end import FrontEnd
from earmark.training.windows import Windows

log = logging.getLogger(__name__)

_RUN = 16
"""Consecutive windows that are decoded in one go."""


def bytes_per_window(architecture: Architecture) -> int:
    return 2 * architecture.front_end.frames * architecture.front_end.bands


@dataclass(frozen=True)
class Cached:
    """Windows with their features."""

    windows: Windows
    stored: Floats
    rows: Ints
    """Each window's row in `stored`."""

    @classmethod
    def of(cls, windows: Windows, folder: Path) -> Self:
        """From the folder where it has them. Windows whose audio turns out to be damaged are left out."""
        path = folder / f"{audio_fingerprint(windows)}.npy"
        if not path.exists():
            _write(windows, path)
        stored = np.load(path, mmap_mode="r")
        rows = np.flatnonzero(~np.isnan(stored[:, 0, 0]))
        return cls(windows[rows], stored, rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Ints | Bools | slice) -> Self:
        return replace(self, windows=self.windows[chosen], rows=self.rows[chosen])

    def mel(self, chosen: Ints | slice) -> Floats:
        """Window × time × band, in float16."""
        return self.stored[self.rows[chosen]]


def audio_fingerprint(windows: Windows) -> str:
    """Changes with the front end, the windows, and any of their files."""
    digest = hashlib.sha256(windows.architecture.front_end.model_dump_json().encode())
    owners, positions = np.unique(windows.owners, return_inverse=True)
    digest.update(positions.tobytes() + (windows.numbers * windows.stride).tobytes())
    for owner in owners:
        status = Path(name := windows.labels.recordings[owner]).stat()
        digest.update(repr((name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()[:24]


def _write(windows: Windows, path: Path) -> None:
    architecture, front_end, failures = windows.architecture, FrontEnd(windows.architecture.front_end), {}
    rate, length = architecture.sample_rate, architecture.window_samples
    stride = architecture.frames * architecture.frame_samples
    shape = (len(windows), architecture.front_end.frames, architecture.front_end.bands)

    def features(run: Windows) -> Floats:
        name, start = run.labels.recordings[run.owners[0]], int(run.numbers[0]) * stride
        samples = (len(run) - 1) * stride + length
        try:
            audio = read_audio(name, sample_rate=rate, start=start / rate, stop=(start + samples) / rate)[:samples]
        except (EarmarkError, OSError) as error:
            failures[name] = str(error)
            return np.full((len(run), *shape[1:]), np.nan, np.float16)
        clips = torch.from_numpy(np.pad(audio, (0, samples - len(audio)))).unfold(0, length, stride)
        # float16 reaches 96 dB, and the front end cuts at 80.
        return np.concatenate([front_end.mel(clip[None]).clamp(max=6e4).half().numpy() for clip in clips])

    if len(windows):
        log.info("Caching the features of %d windows (%.2f GB).", len(windows), 2e-9 * np.prod(shape))
    with atomic(path) as draft, draft.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f2", "fortran_order": False, "shape": shape})
        for block in on_each_core(features, _runs(windows)):
            file.write(block.tobytes())
    if failures:
        log.warning("Skipped the damaged audio of %d files: %s", len(failures), some_of(failures.values(), 3))


def _runs(windows: Windows) -> Iterator[Windows]:
    starts = (np.diff(windows.owners, prepend=-1) != 0) | (np.diff(windows.numbers, prepend=-2) != 1)
    bounds = np.append(np.flatnonzero(starts | (windows.numbers % _RUN == 0)), len(windows))
    return (windows[start:stop] for start, stop in pairwise(bounds))
