"""Events as audio files, in a folder per class."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from pathlib import Path

import numpy as np
import soundfile

from earmark.audio.reading import audio_info
from earmark.audio.sound_file import system_name
from earmark.audio.stretches import StretchReader
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.formats.folders import file_for
from earmark.formats.replacing import Output

log = logging.getLogger(__name__)


def write_clips(events: Events, audio: Sequence[Path], output: Output, *, pad: float = 0.0) -> None:
    """Cut each event out of its recording's file in `audio`, with `pad` seconds on both sides, as mono WAV."""
    with output.folder() as drafts:
        written, outside = _write_all(events, audio, drafts, pad)
    log.info("Wrote %d clips to %s", written, output.path)
    if outside:
        log.warning("Left out %d events that have no length or lie past the end of their recording", outside)


def _write_all(events: Events, audio: Sequence[Path], folder: Path, pad: float) -> tuple[int, int]:
    class_folders = dict(zip(events.classes, _distinct(list(map(_portable, events.classes))), strict=True))
    stems = _distinct([_portable("_".join(file_for(name, "").parts)) for name in events.recordings])
    written, outside = set(), 0
    for owner in np.unique(events.owners).tolist():
        rows, rate = list(events.take([owner])), audio_info(audio[owner]).sample_rate
        stretches = [(max(event.onset - pad, 0.0), event.offset + pad) for event in rows]
        for event, samples in zip(rows, cut(audio[owner], stretches), strict=True):
            if not len(samples):
                outside += 1
                continue
            clip = (
                folder / class_folders[event.event_label] / f"{stems[owner]}_{event.onset:.3f}-{event.offset:.3f}.wav"
            )
            clip.parent.mkdir(exist_ok=True)
            try:
                soundfile.write(system_name(clip), samples, rate, "FLOAT" if np.abs(samples).max() > 1 else "PCM_24")
            except soundfile.LibsndfileError as error:
                raise EarmarkError(f"{clip.name}: cannot be written ({error.error_string})") from error
            written.add(clip)
    return len(written), outside


def cut(path: Path, stretches: Iterable[tuple[float, float]]) -> Iterator[Floats]:
    """The mono samples between each start and stop, in seconds."""
    with StretchReader(path) as reader:
        yield from starmap(reader.read, stretches)


def _portable(name: str) -> str:
    """A name that every file system takes as one visible file."""
    name = name.encode(errors="replace")[-150:].decode(errors="ignore")  # file systems count bytes
    name = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", r"\1_", name)  # devices on Windows
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$', "_", name)


def _distinct(names: Sequence[str]) -> list[str]:
    """The names, numbered where a file system that ignores case would take two for one."""
    taken: dict[str, str] = {}
    for name in names:
        unique, count = name, 1
        while unique.casefold() in taken:
            count += 1
            unique = f"{name} ({count})"
        taken[unique.casefold()] = unique
    return list(taken.values())
