"""The audio that a single file carries: all of it if it fits, or else the stretches around the best events."""

import io
import logging
import math
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile

from earmark.audio.decoder import AudioInfo
from earmark.audio.reading import audio_info
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.formats.events.clips import cut

log = logging.getLogger(__name__)

# Samples are stored unchanged under this rate, whatever their own, so a bat's band survives a codec made for people.
STORED_RATE = 16000
_BYTES_PER_SAMPLE = 0.42
_BYTES_PER_EXCERPT = 6000
_LONGEST_SAMPLES = 1 << 19


class Stretch(NamedTuple):
    recording: int
    start: float
    stop: float


class Recordings:
    """Audio files whose headers are read on demand, as an archive may have tens of thousands."""

    def __init__(self, paths: Sequence[Path | None]) -> None:
        self.paths = paths
        self._infos: dict[int, AudioInfo | None] = {}

    def info(self, recording: int) -> AudioInfo | None:
        """None for a file that is absent or unreadable. Its events are still listed."""
        if recording not in self._infos:
            path, self._infos[recording] = self.paths[recording], None
            try:
                self._infos[recording] = audio_info(path) if path else None
            except EarmarkError as error:
                log.warning("%s", error)
        return self._infos[recording]


def choose_stretches(wanted: Iterable[Stretch], recordings: Recordings, tile: float, size: float) -> list[Stretch]:
    """The first of the wanted stretches that fit into `size` bytes, joined where they share or abut a `tile`."""
    tiles: dict[int, set[int]] = defaultdict(set)
    for recording, start, stop in wanted:
        if (info := recordings.info(recording)) is None:
            continue
        taken = tiles[recording]
        new = set(range(int(max(start, 0) // tile), math.ceil(min(stop, info.duration) / tile))) - taken
        size -= len(new) * tile * info.sample_rate * _BYTES_PER_SAMPLE + bool(new) * _BYTES_PER_EXCERPT
        if size < 0:
            break
        taken |= new
    stretches: list[Stretch] = []
    for recording, taken in sorted(tiles.items()):
        info = recordings.info(recording)
        assert info is not None
        longest = max(int(_LONGEST_SAMPLES / info.sample_rate / tile), 1)
        for first, last in _runs(sorted(taken), longest):
            stretches.append(Stretch(recording, first * tile, min(last * tile, info.duration)))
    return stretches


def encode_excerpts(stretches: Sequence[Stretch], recordings: Recordings) -> list[dict[str, Any]]:
    """Each stretch as Ogg Vorbis in base 64, with what the page needs to place it."""

    def encode(group: list[Stretch]) -> list[dict[str, Any]]:
        path, info = recordings.paths[group[0].recording], recordings.info(group[0].recording)
        assert path is not None
        assert info is not None
        excerpts = []
        try:
            for stretch, samples in zip(group, cut(path, [stretch[1:] for stretch in group]), strict=True):
                if len(samples):
                    excerpts.append({**stretch._asdict(), "rate": info.sample_rate, **_compressed(samples)})
        except EarmarkError as error:
            log.warning("%s", error)
        return excerpts

    by_recording = [list(group) for _, group in groupby(stretches, lambda stretch: stretch.recording)]
    with ThreadPoolExecutor(4) as pool:
        return [excerpt for excerpts in pool.map(encode, by_recording) for excerpt in excerpts]


def _compressed(samples: Floats) -> dict[str, Any]:
    # At full level, so that the codec does not take a faint recording for silence.
    gain = max(float(np.abs(samples).max()), 1e-6) / 0.9
    file = io.BytesIO()
    soundfile.write(file, samples / gain, STORED_RATE, format="OGG", subtype="VORBIS")
    return {"gain": gain, "ogg": b64encode(file.getvalue()).decode()}


def _runs(numbers: Sequence[int], longest: int) -> list[list[int]]:
    """Sorted numbers as half-open runs."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number and number - runs[-1][0] < longest:
            runs[-1][1] += 1
        else:
            runs.append([number, number + 1])
    return runs
