"""Spectrograms and embeddings on disk, so that a data set may exceed memory and is decoded once."""

import hashlib
import logging
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import torch

from earmark.audio.reading import read_audio
from earmark.core.arrays import Bools, Floats, Ints
from earmark.core.errors import EarmarkError, some_of
from earmark.core.files import atomic
from earmark.data.features import Feature
from earmark.data.tensors import Inputs
from earmark.data.windows import Windows
from earmark.nn.cpu.threads import on_each_core

log = logging.getLogger(__name__)

_RUN = 16
"""Consecutive windows that are decoded in one go, and about as many as one thread takes at a time."""
_LARGEST = 6e4
"""float16 reaches 96 dB, and the front end cuts at 80."""


class Rows(Protocol):
    """Window × time × channel."""

    def __getitem__(self, rows: Ints, /) -> Floats: ...


@dataclass(frozen=True)
class CachedWindows:
    """Windows with their features."""

    windows: Windows
    stored: Mapping[str, Sequence[Rows]]
    """By field of `Inputs`. Each frozen encoder has its own file, which any later run with that encoder can use."""
    rows: Ints
    """Each window's row in those."""

    @classmethod
    def of(cls, windows: Windows, features: Sequence[Feature], folder: Path) -> Self:
        """From the folder where it has them. Windows whose audio turns out to be damaged are left out."""
        stem = audio_fingerprint(windows)
        files = [(folder / f"{stem}{feature.suffix}.npy", feature) for feature in features]
        missing = {path: feature for path, feature in files if not _is_whole(path)}
        causes = _write(windows, missing, folder) if missing else {}
        stored: dict[str, list[Floats]] = {}
        damaged = np.zeros(len(windows), bool)
        for path, feature in files:
            stored.setdefault(feature.field, []).append(values := np.load(path, mmap_mode="r"))
            damaged |= np.isnan(values[:, 0, 0])
        if names := [windows.labels.recordings[owner] for owner in np.unique(windows.owners[damaged])]:
            listed = some_of([causes.get(name, name) for name in names], 3)
            if damaged.all():
                raise EarmarkError(f"none of the audio can be read: {listed}")
            log.warning("Skipped the damaged audio of %d files: %s", len(names), listed)
        return cls(windows[~damaged], stored, np.flatnonzero(~damaged))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Ints | Bools | slice) -> Self:
        return replace(self, windows=self.windows[chosen], rows=self.rows[chosen])

    def among(self, windows: Windows) -> Self:
        return self[np.isin(self.windows.keys, windows.keys)]

    def inputs(self, chosen: Ints | Bools | slice) -> Inputs:
        """In float16."""
        rows = self.rows[chosen]
        joined = {field: np.concatenate([array[rows] for array in arrays], 2) for field, arrays in self.stored.items()}
        return Inputs(**{field: torch.from_numpy(values) for field, values in joined.items()})


def as_stored(features: torch.Tensor) -> torch.Tensor:
    return features.clamp(-_LARGEST, _LARGEST).half()


def audio_fingerprint(windows: Windows) -> str:
    """Changes with the front end, the windows, and any of their files."""
    digest = hashlib.sha256(windows.architecture.front_end.model_dump_json().encode())
    owners, positions = np.unique(windows.owners, return_inverse=True)
    digest.update(positions.tobytes() + (windows.numbers * windows.stride).tobytes())
    for owner in owners:
        status = Path(name := windows.labels.recordings[owner]).stat()
        digest.update(repr((name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()[:24]


def _is_whole(path: Path) -> bool:
    """After a power cut, a file may have its name and not its contents."""
    try:
        np.load(path, mmap_mode="r")
    except (OSError, EOFError, ValueError):
        return False
    return True


def _write(windows: Windows, files: Mapping[Path, Feature], folder: Path) -> dict[str, str]:
    """Returns what is wrong with each recording that could not be read."""
    size = len(windows) * sum(feature.bytes_per_window for feature in files.values())
    folder.mkdir(parents=True, exist_ok=True)
    if size > (free := shutil.disk_usage(folder).free):
        raise EarmarkError(
            f"the features take {size / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f} GB free:"
            " pass another folder as --cache, or lower training.unlabelled_gb"
        )
    log.info("Caching the features of %d windows (%.2f GB).", len(windows), size / 1e9)
    computes, causes = [feature.prepare() for feature in files.values()], dict[str, str]()

    def blocks_of(runs: Sequence[Windows]) -> list[Floats]:
        clips = torch.cat([_decode(run, causes) for run in runs])
        damaged = clips[:, 0].isnan()
        blocks = (as_stored(compute(clips.nan_to_num())) for compute in computes)
        return [block.masked_fill(damaged[:, None, None], np.nan).numpy() for block in blocks]

    with ExitStack() as stack:
        drafts = [stack.enter_context(stack.enter_context(atomic(path)).open("wb")) for path in files]
        for draft, feature in zip(drafts, files.values(), strict=True):
            header = {"descr": "<f2", "fortran_order": False, "shape": (len(windows), *feature.shape)}
            np.lib.format.write_array_header_1_0(draft, header)
        done, told = 0, time.monotonic()
        for blocks in on_each_core(blocks_of, _shares(windows)):
            for draft, block in zip(drafts, blocks, strict=True):
                draft.write(block.tobytes())
            done += len(blocks[0])
            if time.monotonic() - told > 60:
                log.info("Cached %d of %d.", done, len(windows))
                told = time.monotonic()
    return causes


def _decode(run: Windows, causes: dict[str, str]) -> torch.Tensor:
    """Window × sample, and NaN where the audio is damaged."""
    architecture = run.architecture
    rate, length = architecture.sample_rate, architecture.window_samples
    stride = architecture.frames * architecture.frame_samples
    name, start = run.labels.recordings[run.owners[0]], int(run.numbers[0]) * stride
    samples = (len(run) - 1) * stride + length
    try:
        audio = read_audio(name, sample_rate=rate, start=start / rate, stop=(start + samples) / rate)[:samples]
    except (EarmarkError, OSError) as error:
        causes[name] = str(error)
        return torch.full((len(run), length), np.nan)
    return torch.from_numpy(np.pad(audio, (0, samples - len(audio)))).unfold(0, length, stride)


def _shares(windows: Windows) -> Iterator[list[Windows]]:
    """Runs of consecutive windows, in lists of about `_RUN` windows."""
    starts = (np.diff(windows.owners, prepend=-1) != 0) | (np.diff(windows.numbers, prepend=-2) != 1)
    bounds = np.append(np.flatnonzero(starts | (windows.numbers % _RUN == 0)), len(windows))
    for _, runs in groupby(pairwise(bounds), lambda run: run[0] // _RUN):
        yield [windows[start:stop] for start, stop in runs]
