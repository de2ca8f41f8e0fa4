"""`earmark.synth`."""

from itertools import chain
from pathlib import Path

import numpy as np
import soundfile

from earmark.audio.files import find_audio
from earmark.audio.reading import audio_info, to_samples
from earmark.core.compiled import in_threads
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.files import PathLike, atomic
from earmark.data.synthesis import Mixer
from earmark.formats.events.writing import write_events

_BYTES_PER_SAMPLE = 64


def synth(
    sounds: PathLike,
    *,
    output: PathLike,
    backgrounds: PathLike | None = None,
    clips: int = 1000,
    duration: float = 10.0,
    sample_rate: int | None = None,
    events: tuple[int, int] = (1, 4),
    snr: tuple[float, float] = (6, 24),
    seed: int = 0,
) -> Events:
    """Mix soundscapes into the new folder `output`, as `audio/` and `labels.tsv`, and return their labels.

    `sounds` has a folder of isolated sounds per class. `earmark synth --help` describes the options.

    >>> synth("sounds", backgrounds="ambience", clips=5, output="scapes")
    """
    if Path(output).exists() and (Path(output).is_file() or any(Path(output).iterdir())):
        raise EarmarkError(f"{output} already exists: choose a new folder")
    if clips < 1 or not 0.1 <= duration <= 3600 or seed < 0 or (sample_rate is not None and sample_rate < 100):
        raise EarmarkError("clips must be 1 or more, duration 0.1 to 3,600 s, seed 0 or more and the rate 100 or more")
    if not 0 <= events[0] <= events[1] or not -100 <= snr[0] <= snr[1] <= 100:
        raise EarmarkError("events and snr each take their lowest value, then their highest")
    ambience = list(find_audio(backgrounds).values()) if backgrounds else []
    files = {name: path for name, path in find_audio(sounds).items() if path not in ambience}
    if not files:
        raise EarmarkError(f"{sounds} holds only the backgrounds")
    if loose := [name for name in files if "/" not in name]:
        raise EarmarkError(f"{sounds} needs a folder for each class, but {some_of(loose, 3)} is not in one")
    by_class: dict[str, list[Path]] = {}
    for name, path in files.items():
        by_class.setdefault(name.partition("/")[0], []).append(path)
    rate = sample_rate or max(audio_info(paths[0]).sample_rate for paths in by_class.values())
    mixer = Mixer(by_class, ambience, rate, duration, events, snr)

    names = [f"soundscape_{index:0{len(str(clips - 1))}}.wav" for index in range(clips)]

    def save(index: int) -> list[tuple[str, float, float, str]]:
        audio, labelled = mixer.mix(np.random.default_rng([seed, index]))
        soundfile.write(folder / "audio" / names[index], audio, rate, "PCM_16")
        return [(names[index], *event) for event in labelled]

    with atomic(output) as folder:
        (folder / "audio").mkdir(parents=True)
        samples = to_samples(duration, rate)
        rows = chain.from_iterable(in_threads(save, range(clips), memory_each=_BYTES_PER_SAMPLE * samples))
        labels = Events.from_rows(rows, recordings=names, durations=[samples / rate] * clips)
        write_events(labels, folder / "labels.tsv")
        if Path(output).exists():
            Path(output).rmdir()  # Windows does not rename onto an empty folder
    return labels
