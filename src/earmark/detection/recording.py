"""One recording on its way from samples to events. Files, arrays, archives and live audio all go through this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from earmark.audio.samples import Resampler
from earmark.boxing.params import Params
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.scores import Scores
from earmark.detection.frames import Ensemble, Frames
from earmark.detection.windows import Blender, Cutter, Geometry, Window
from earmark.models.scorer import Scorer

WindowScores = tuple[Floats, Floats]
"""Frame × class scores and clip scores."""


class Member(NamedTuple):
    """One model of an ensemble, or the only one."""

    scorer: Scorer
    classes: tuple[str, ...]


@dataclass(frozen=True)
class Task:
    """What to make of each recording."""

    params: Params
    """Which classes to keep, how to box them and where their thresholds lie."""
    channel: int | None = None
    keep_candidates: bool = False
    keep_scores: bool = False


class Cut(NamedTuple):
    """The windows that a block of samples completed, for each member."""

    windows: list[list[Window]]
    seconds: float
    """Audio received so far."""
    last: bool


class Result(NamedTuple):
    events: Events
    scores: Scores | None


Outcome = tuple[str, Result | EarmarkError]
"""A recording's name with its result, or with the reason why it has none."""


class Recording:
    """Blocks go into `cut`, and the scores of its windows into `box`. Cutting may run ahead, on another thread.

    The result does not depend on the size of the blocks.
    """

    def __init__(self, name: str, sample_rate: int, members: Sequence[Member], task: Task) -> None:
        self.name, self._sample_rate, self._task = name, sample_rate, task
        self._tracks = [_Track(member, sample_rate, task.params.classes) for member in members]
        self._ensemble = Ensemble([track.geometry.frame_length for track in self._tracks])
        self._stream = task.params.stream(name)
        self._received = 0
        self._kept: list[tuple[Floats, Floats]] = []
        self._clip_scores = np.zeros(len(task.params.classes), np.float32)

    def cut(self, block: Floats | None) -> Cut:
        """Take the next mono samples, or None at the recording's end."""
        self._received += 0 if block is None else len(block)
        return Cut([track.cut(block) for track in self._tracks], self._received / self._sample_rate, block is None)

    def box(self, cut: Cut, scored: Sequence[Sequence[WindowScores]]) -> list[Events]:
        """The events that are final, given each member's scores for the windows of the next cut."""
        duration = cut.seconds if cut.last else None
        members = zip(self._tracks, cut.windows, scored, strict=True)
        blended = [track.blend(windows, scores, duration) for track, windows, scores in members]
        frames, found = self._ensemble.push(blended), []
        if len(frames.scores):
            values, clip_scores = frames.scores[:, 0], frames.scores[:, 1]
            found.append(self._stream.push(values, frames.edges, clip_scores=clip_scores, duration=duration))
            if self._task.keep_scores:
                self._kept.append((values.copy(), frames.edges[1:]))
                self._clip_scores = np.maximum(self._clip_scores, clip_scores.max(axis=0))
        elif duration is not None:
            found.append(self._stream.finish(duration))
        return found if self._task.keep_candidates else [events.decided() for events in found]

    def scores(self) -> Scores | None:
        """Once the recording is over, its scores if the task keeps them. A clip score is the highest of any window."""
        if not self._kept:
            return None
        values, ends = map(np.concatenate, zip(*self._kept, strict=True))
        return Scores(
            values=values,
            edges=np.append(0.0, ends),
            bounds=np.array([0, len(values)]),
            recordings=(self.name,),
            classes=self._task.params.classes,
            durations=np.array([ends[-1]]),
            clip_scores=self._clip_scores[None],
        )


class _Track:
    """One member's view of a recording, at its own rate and on its own frames."""

    def __init__(self, member: Member, sample_rate: int, classes: Sequence[str]) -> None:
        self.geometry = Geometry.of(member.scorer.network.architecture)
        self._resampler = Resampler(sample_rate, self.geometry.sample_rate)
        self._cutter, self._blender = Cutter(self.geometry), Blender(self.geometry)
        position = {name: index for index, name in enumerate(member.classes)}
        self._columns = np.array([position[name] for name in classes])
        self._frames_done = 0

    def cut(self, block: Floats | None) -> list[Window]:
        if block is None:
            return self._cutter.push(self._resampler.finish()) + self._cutter.finish()
        return self._cutter.push(self._resampler.push(block))

    def blend(self, windows: Sequence[Window], scored: Sequence[WindowScores], duration: float | None) -> Frames:
        parts: list[Floats] = [np.empty((0, 2, len(self._columns)), np.float32)]
        for window, (frames, clip) in zip(windows, scored, strict=True):
            both = np.stack(np.broadcast_arrays(frames[window.used], clip), axis=1)
            parts.append(self._blender.push(both.take(self._columns, axis=2)))
        scores = np.concatenate(parts if duration is None else [*parts, self._blender.finish()])
        first, self._frames_done = self._frames_done, self._frames_done + len(scores)
        edges = np.arange(first, self._frames_done + 1) * self.geometry.frame_samples / self.geometry.sample_rate
        if duration is not None:
            edges[-1] = duration
        return Frames(scores, edges)
