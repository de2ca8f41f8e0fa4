"""`auto` as a method: learned boxes for the classes with enough labels, and cSEBBs for the others."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from earmark.core.arrays import Bools, Ints, bounds_of, rows_of
from earmark.core.errors import EarmarkError
from earmark.core.tracks import Track
from earmark.metrics.criteria import Clip
from earmark.postprocessing.methods.auto.boxer import Learned, LearnedBoxer
from earmark.postprocessing.methods.auto.learning import in_groups, learn
from earmark.postprocessing.methods.base import (
    Boxer,
    Fitted,
    Grid,
    GridSearch,
    JointSearch,
    Setting,
    Trial,
)
from earmark.postprocessing.methods.csebb import STEP_RANGE, CSebb

_USUAL_FRAMES = 0.016, 0.128
"""The frame lengths that the grid's steps suit. For others they shrink or grow in proportion."""


@dataclass(frozen=True)
class Auto(Setting):
    """What was learned for a class, or where there was nothing to learn from, the fields of `CSebb`."""

    step: float | None = None
    merge_abs: float | None = None
    merge_rel: float | None = None
    learned: Learned | None = None

    grid: ClassVar[Grid] = {"step": (0.16, 0.32, 0.64, 1.28, 2.56)}

    def __post_init__(self) -> None:
        if self.learned is None:
            for name, value in vars(self.plain()).items():
                object.__setattr__(self, name, value)
        elif (self.step, self.merge_abs, self.merge_rel) != (None, None, None):
            raise EarmarkError("learned boxes take no step, merge_abs or merge_rel")

    def plain(self) -> CSebb:
        return CSebb(CSebb.step if self.step is None else self.step, self.merge_abs, self.merge_rel)

    @classmethod
    def boxer(cls, settings: Sequence[Self], choice: Ints) -> Boxer:
        learned = np.array([setting.learned is not None for setting in settings])
        places = np.where(learned, learned.cumsum(), (~learned).cumsum()) - 1
        models = [setting.learned for setting in settings if setting.learned is not None]
        plain = [setting.plain() for setting in settings if setting.learned is None]
        chosen = learned[choice]
        if not (plain and models):
            return LearnedBoxer(models, choice) if models else CSebb.boxer(plain, choice)
        return MixedBoxer(
            chosen, LearnedBoxer(models, places[choice[chosen]]), CSebb.boxer(plain, places[choice[~chosen]])
        )

    @classmethod
    def default_grid(cls, frame_length: float) -> Grid:
        stretch = frame_length / float(np.clip(frame_length, *_USUAL_FRAMES))
        return {"step": [float(np.clip(round(step * stretch, 6), *STEP_RANGE)) for step in cls.grid["step"]]}

    @classmethod
    def fit_together(cls, search: JointSearch) -> Iterator[Fitted]:
        frames, samples, labels, grid, criterion, _ = search
        if isinstance(criterion, Clip):  # tags say nothing of a box's edges
            yield from super().fit_together(search)
            return
        for group in in_groups(labels, frames):
            yield {
                label: [None if fit is None else Trial(cls(learned=fit.learned), fit.boxes) for fit in fits]
                for label, fits in zip(group, learn(frames, samples, group, grid["step"], criterion), strict=True)
            }

    @classmethod
    def search(cls, search: GridSearch) -> list[Trial]:
        """The cSEBBs for a class that has too few labels to learn from."""
        trials = CSebb.search(replace(search, grid={**CSebb.grid, **search.grid}))
        return [Trial(cls(**asdict(setting)), track) for setting, track in trials]

    def to_dict(self) -> dict[str, Any]:
        if self.learned is None:
            return super().to_dict()
        return {"learned": {name: list(values) for name, values in asdict(self.learned).items()}}


class MixedBoxer:
    """Gives the `chosen` sequences to one boxer, and the others to another."""

    def __init__(self, chosen: Bools, first: Boxer, second: Boxer) -> None:
        self._parts = (np.flatnonzero(chosen), first), (np.flatnonzero(~chosen), second)
        self._order = np.argsort(np.argsort(~chosen, kind="stable"))

    def feed(self, frames: Track, bounds: Ints, last: bool) -> Track:
        return Track.join(
            [
                boxer.feed(frames.where(rows_of(bounds, sequences)), bounds_of(np.diff(bounds)[sequences]), last)
                for sequences, boxer in self._parts
            ]
        )

    @property
    def needed(self) -> Ints:
        return np.concatenate([boxer.needed for _, boxer in self._parts])[self._order]

    @property
    def settled(self) -> Ints:
        return np.concatenate([boxer.settled for _, boxer in self._parts])[self._order]
