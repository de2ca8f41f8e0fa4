"""Labelled soundscapes, mixed from isolated sounds and backgrounds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
import soundfile

from earmark.audio.files import find_audio
from earmark.audio.reading import audio_info, read_audio, to_samples
from earmark.core.arrays import Floats, Ints
from earmark.core.compiled import in_threads
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.files import PathLike, atomic
from earmark.formats.events.writing import write_events

QUIET_DB = 30
"""A sound counts as over where its level is this far below its loudest 10 ms."""
PAUSE = 0.25
"""Seconds of quiet that part two events. Events of one class are also kept this far apart."""
_LONGEST_SOUND = 60
_BYTES_PER_SAMPLE = 64


def write_soundscapes(
    sounds: PathLike,
    output: PathLike,
    *,
    backgrounds: PathLike | None,
    clips: int,
    duration: float,
    sample_rate: int | None,
    events: tuple[int, int],
    snr: tuple[float, float],
    seed: int,
) -> Events:
    """The options are those of `earmark.synth`."""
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


@dataclass(frozen=True)
class Mixer:
    sounds: Mapping[str, Sequence[Path]]
    """By class."""
    backgrounds: Sequence[Path]
    sample_rate: int
    duration: float
    events: tuple[int, int]
    """The fewest and the most sounds in a clip."""
    snr: tuple[float, float]
    """The range of a sound's level above the background, in dB."""

    def mix(self, rng: np.random.Generator) -> tuple[Floats, list[tuple[float, float, str]]]:
        """A clip, and the onset, offset and class of each event in it."""
        rate, clip, labelled = self.sample_rate, self._background(rng), list[tuple[float, float, str]]()
        for _ in range(rng.integers(*self.events, endpoint=True)):
            label = _one_of(list(self.sounds), rng)
            sound, spans = self._excerpt(rng, _one_of(self.sounds[label], rng), len(clip))
            for start in rng.integers(len(clip) - len(sound) + 1, size=10).tolist():  # a few tries at a free place
                onset, offset = start / rate - PAUSE, (start + len(sound)) / rate + PAUSE
                if not any(label == other and onset < stop and begin < offset for begin, stop, other in labelled):
                    clip[start : start + len(sound)] += sound * 10 ** (rng.uniform(*self.snr) / 20)
                    labelled += [(begin, stop, label) for begin, stop in np.round((start + spans) / rate, 6).tolist()]
                    break
        return clip * (rng.uniform(0.2, 0.95) / max(np.abs(clip).max(), 1e-9)), labelled

    def _background(self, rng: np.random.Generator) -> Floats:
        """At unit level. Without recordings, noise between white and brown."""
        length = to_samples(self.duration, self.sample_rate)
        if self.backgrounds:
            path = _one_of(self.backgrounds, rng)
            start = rng.uniform(0, max(audio_info(path).duration - self.duration, 0))
            audio = np.resize(
                read_audio(path, sample_rate=self.sample_rate, start=start, stop=start + self.duration), length
            )
        else:
            slope = np.arange(length // 2 + 1).clip(length // 800 + 1) ** -rng.uniform(0, 1)
            audio = np.fft.irfft(np.fft.rfft(rng.standard_normal(length)) * slope, length)
        return _at_unit_level(audio, audio)

    def _excerpt(self, rng: np.random.Generator, path: Path, limit: int) -> tuple[Floats, Ints]:
        """A few consecutive events of a file at unit level, within `limit` samples, and where they lie in it."""
        audio, spans = self._read(path)
        spans = spans[rng.integers(len(spans)) :][: rng.integers(1, 5)]
        start, stop = spans[0, 0], spans[-1, 1]
        if stop - start > 0.7 * limit:  # leave some background to be told from
            length = max(int(rng.uniform(0.2, 0.7) * limit), 1)
            start += rng.integers(max(spans[0, 1] - start - length, 0) + 1)
            spans = spans[spans[:, 0] < start + length].clip(start, start + length)
        sound, spans = audio[start : spans[-1, 1]], spans - start
        fade = np.minimum(np.arange(len(sound)) + 1, np.arange(len(sound), 0, -1)) / (0.002 * self.sample_rate)
        return _at_unit_level(sound * fade.clip(max=1), np.concatenate([sound[a:b] for a, b in spans])), spans

    @cached_property
    def _read(self) -> Callable[[Path], tuple[Floats, Ints]]:
        @lru_cache(512)
        def read(path: Path) -> tuple[Floats, Ints]:
            audio = read_audio(path, sample_rate=self.sample_rate, stop=_LONGEST_SOUND)
            if not audio.any():
                raise EarmarkError(f"{path} is silent, so it has no sound to mix")
            return audio, sounding_spans(audio, self.sample_rate)

        return read


def sounding_spans(audio: Floats, sample_rate: int) -> Ints:
    """The first and the last sample of each event in a recording of one isolated sound."""
    starts = np.arange(0, len(audio), hop := max(sample_rate // 100, 1))
    power = np.add.reduceat(audio**2, starts)
    loud = starts[power >= power.max() * 10 ** (-QUIET_DB / 10)]
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > PAUSE * sample_rate) + 1)
    return np.array([(run[0], min(run[-1] + hop, len(audio))) for run in runs])


def _one_of[Choice](choices: Sequence[Choice], rng: np.random.Generator) -> Choice:
    return choices[int(rng.integers(len(choices)))]


def _at_unit_level(audio: Floats, reference: Floats) -> Floats:
    return audio / (float(np.sqrt(np.mean(reference**2))) + 1e-9)
