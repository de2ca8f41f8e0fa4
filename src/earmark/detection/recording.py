"""One recording on its way from samples to events. Files, arrays, archives and live audio all go through this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from earmark.audio.samples import Resampler
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.masking import mask_by_clip
from earmark.core.scores import Scores
from earmark.detection.frames import Ensemble, Frames
from earmark.detection.windows import Averager, Blender, Cutter, Geometry, Window
from earmark.models.scorer import Scorer
from earmark.postprocessing.params import Params
from earmark.postprocessing.stream import Stream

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
    model: str | None = None
    """What the scores will say gave them."""
    lowest_hz: float = 0
    """Audio that holds only lower frequencies cannot have any of the classes."""

    def wanted(self, candidates: Events) -> Events:
        return candidates if self.keep_candidates else candidates.decided()


class Cut(NamedTuple):
    """The windows that a block of samples completed, for each member."""

    windows: list[list[Window]]
    seconds: float
    """Audio received so far."""
    last: bool


class Result(NamedTuple):
    events: Events
    scores: Scores | None
    fault: EarmarkError | None = None
    """Why these cover only the start of the recording."""


Outcome = tuple[str, Result | EarmarkError]
"""A recording's name with its result, or with the reason why it has none."""


class Recording:
    """Blocks go into `cut`, the scores of its windows into `blend`, and `box` gives the events of the frames so far.

    Cutting may run ahead, on another thread. The result depends neither on the blocks nor on when `box` is called.
    """

    def __init__(self, name: str, sample_rate: int, members: Sequence[Member], task: Task) -> None:
        if sample_rate / 2 <= task.lowest_hz:
            raise EarmarkError(
                f"{name}: at {sample_rate:,} Hz it holds nothing above {sample_rate / 2:,.0f} Hz,"
                f" and the model's sounds lie above {task.lowest_hz:,.0f} Hz"
            )
        self.name, self._sample_rate, self._task = name, sample_rate, task
        self.fault: EarmarkError | None = None
        self._tracks = [_Track(member, sample_rate, task.params.classes) for member in members]
        self._ensemble = Ensemble([track.geometry.frame_length for track in self._tracks])
        self._stream: Stream | None = None
        self._received = 0
        self.seconds = 0.0
        """Of audio that has been blended."""
        self._duration: float | None = None
        self._unboxed: list[Frames] = []
        self._kept: list[Frames] = []
        self._clip_scores = np.zeros(len(task.params.classes), np.float32)

    def cut(self, block: Floats | None) -> Cut:
        """Take the next mono samples, or None at the recording's end."""
        self._received += 0 if block is None else len(block)
        return Cut([track.cut(block) for track in self._tracks], self._received / self._sample_rate, block is None)

    def blend(self, cut: Cut, scored: Sequence[Sequence[WindowScores]]) -> None:
        """Take each member's scores for the windows of the next cut."""
        self.seconds, self._duration = cut.seconds, cut.seconds if cut.last else None
        members = zip(self._tracks, cut.windows, scored, strict=True)
        frames = self._ensemble.push(
            [track.blend(windows, scores, self._duration) for track, windows, scores in members]
        )
        if len(frames.scores):
            values, clip_scores = frames.scores[:, 0], frames.scores[:, 1]
            masked = mask_by_clip(values, clip_scores) if self._task.params.clip_mask else values
            self._unboxed.append(Frames(masked, frames.edges))
            if self._task.keep_scores:
                self._kept.append(Frames(values.copy(), frames.edges))
                self._clip_scores = np.maximum(self._clip_scores, clip_scores.max(axis=0))

    @property
    def backlog(self) -> int:
        """How many scores wait to be boxed."""
        return sum(frames.scores.size for frames in self._unboxed)

    @property
    def is_whole(self) -> bool:
        """Whether it has ended with nothing boxed yet, so that `box_together` can take it."""
        return self._duration is not None and self._stream is None

    def box(self) -> Events:
        """The events that have become final."""
        self._stream = self._stream or replace(self._task.params, clip_mask=False).stream(self.name)
        frames, self._unboxed = self._unboxed, []
        if not frames and self._duration is not None:
            return self._task.wanted(self._stream.finish(self._duration))
        return self._task.wanted(self._stream.push(*Frames.join(frames), duration=self._duration))

    def scores(self) -> Scores | None:
        """Once the recording is over, its scores if the task keeps them. A clip score is the highest of any window."""
        if not self._kept:
            return None
        return replace(self._as_scores(self._kept), clip_scores=self._clip_scores[None], model=self._task.model)

    def result(self, events: Events) -> Result:
        return Result(events, self.scores(), self.fault)

    def unboxed_scores(self) -> Scores:
        return self._as_scores(self._unboxed)

    def _as_scores(self, parts: Sequence[Frames]) -> Scores:
        values, edges = Frames.join(parts)
        return Scores(values, edges, np.array([0, len(values)]), (self.name,), self._task.params.classes, edges[-1:])


def box_together(recordings: Sequence[Recording], task: Task) -> Iterator[Outcome]:
    """The outcomes of whole recordings, in one call of the boxing method."""
    if recordings:
        scores = Scores.join([recording.unboxed_scores() for recording in recordings])
        scores.checked()  # a damaged network gives NaN
        events = task.wanted(replace(task.params, clip_mask=False).boxes(scores))
        for index, recording in enumerate(recordings):
            yield recording.name, recording.result(events.take([index]))


class _Track:
    """One member's view of a recording, at its own rate and on its own frames."""

    def __init__(self, member: Member, sample_rate: int, classes: Sequence[str]) -> None:
        self.geometry = Geometry.of(member.scorer.network.architecture)
        self._resampler = Resampler(sample_rate, self.geometry.sample_rate)
        self._cutter, self._blender = (
            Cutter(self.geometry),
            Averager() if self.geometry.slides else Blender(self.geometry),
        )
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
            used = frames[window.used]
            both = np.empty((len(used), 2, len(self._columns)), np.float32)
            both[:, 0], both[:, 1] = used[:, self._columns], clip[self._columns]
            parts.append(self._blender.push(both))
        scores = np.concatenate(parts if duration is None else [*parts, self._blender.finish()])
        first, self._frames_done = self._frames_done, self._frames_done + len(scores)
        edges = np.arange(first, self._frames_done + 1) * self.geometry.frame_samples / self.geometry.sample_rate
        if duration is not None:
            edges[-1] = duration
        return Frames(scores, edges)
