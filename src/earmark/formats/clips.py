"""Events as audio files, in a folder per class."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

from earmark.audio.reading import audio_info, read_audio
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.files import atomic
from earmark.formats.folders import file_for

log = logging.getLogger(__name__)


def write_clips(events: Events, audio: Sequence[Path], folder: Path, *, pad: float = 0.0) -> None:
    """Cut each event out of its recording's file in `audio`, with `pad` seconds on both sides, as mono WAV."""
    class_folders = _distinct([_portable(label) for label in events.classes])
    stems = _distinct([_portable("_".join(file_for(name, "").parts)) for name in events.recordings])
    written, outside = set(), 0
    for owner, label, event in zip(events.owners.tolist(), events.labels.tolist(), events, strict=True):
        samples = read_audio(audio[owner], start=max(event.onset - pad, 0.0), stop=event.offset + pad)
        if not len(samples):
            outside += 1
            continue
        clip = folder / class_folders[label] / f"{stems[owner]}_{event.onset:.3f}-{event.offset:.3f}.wav"
        subtype = "FLOAT" if np.abs(samples).max() > 1 else "PCM_24"
        with atomic(clip) as draft:
            try:
                soundfile.write(draft, samples, audio_info(audio[owner]).sample_rate, subtype)
            except soundfile.LibsndfileError as error:
                raise EarmarkError(f"{clip}: cannot be written ({error.error_string})") from error
        written.add(clip)
    log.info("Wrote %d clips to %s", len(written), folder)
    if outside:
        log.warning("Left out %d events that have no length or lie past the end of their recording", outside)


def _portable(name: str) -> str:
    """A name that every file system takes as one visible file."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$', "_", name[-150:])


def _distinct(names: Sequence[str]) -> list[str]:
    """The names, numbered where a file system that ignores case would take two for one."""
    taken: dict[str, str] = {}
    for name in names:
        own, count = name, 1
        while own.casefold() in taken:
            count += 1
            own = f"{name} ({count})"
        taken[own.casefold()] = own
    return list(taken.values())
