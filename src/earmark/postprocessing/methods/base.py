"""What a method provides: a class's settings, a boxer that applies them, and a search that tunes them.

A boxer works on several *sequences* of frames at once, each with its own settings and state. For a whole data set they
are one class's recordings, fed once. For a stream they are one recording's classes, fed again and again. So each
method's logic is written once, and both uses give the same boxes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.errors import EarmarkError
from earmark.core.tracks import FrameTracks, Track
from earmark.metrics.criteria import Case, Criterion
from earmark.metrics.measures import Measure
from earmark.metrics.truth import Truth

Grid = Mapping[str, Sequence[Any]]

TWENTIETHS = tuple(step / 20 for step in range(1, 20))
_TIE = 1e-12


class Boxer(Protocol):
    """Turns frames into boxes, in one step or many."""

    def feed(self, frames: Track, bounds: Ints, last: bool) -> Track:
        """The boxes that are final now. Sequence i has the frames `bounds[i]:bounds[i + 1]`, from `needed` on."""

    @property
    def needed(self) -> Ints:
        """Per sequence, the earliest time that the next step will look at."""

    @property
    def settled(self) -> Ints:
        """Per sequence, a time before which no further box will start."""


@dataclass(frozen=True)
class Setting(ABC):
    """One class's settings for one method. The fields are what a settings file stores."""

    __pydantic_config__: ClassVar[Any] = {"allow_inf_nan": False}

    grid: ClassVar[Grid]
    """The values that a search tries for each field: the paper's, for its methods."""
    has_candidates: ClassVar[bool] = True
    """Whether the boxes are fixed before the decision threshold, which then only picks among them."""
    shares_thresholds: ClassVar[bool] = False
    """Whether its classes are tuned as one, so that those with few events or none get the others' threshold."""

    @classmethod
    @abstractmethod
    def boxer(cls, settings: Sequence[Self], choice: Ints) -> Boxer:
        """A boxer whose sequence i follows `settings[choice[i]]`."""

    @classmethod
    def search(cls, search: "GridSearch") -> list["Trial"]:
        """One class's best trial for each sample, chosen with its labels alone, where `fit_together` gave none."""
        raise NotImplementedError

    @classmethod
    def default_grid(cls, frame_length: float) -> Grid:
        """The grid for scores with frames of this length."""
        return cls.grid

    @classmethod
    def fit_together(cls, search: "JointSearch") -> Iterator["Fitted"]:
        """For a method that learns from several classes at once, one group of them after another."""
        yield {label: [None] * len(search.samples.weights) for label in search.labels}

    def track(self, frames: Track, bounds: Ints) -> Track:
        """What a decision threshold acts on, for one class's frames in whole recordings."""
        return self.boxer([self], same_setting(bounds)).feed(frames, bounds, True)

    def decide(self, track: Track, threshold: float) -> Track:
        """That track, marked with what passes a threshold."""
        return track.at(threshold)

    def at(self, threshold: float) -> "Setting":
        """The setting that makes the boxes for a decision threshold. Candidates are the same for any."""
        return self

    def calibrated(self, case: Case, sample: int, target: Measure) -> Self:
        """With anything that is read from the threshold sweep of the winning trial."""
        return self

    def to_dict(self) -> dict[str, Any]:
        """The fields as a settings file has them."""
        stored = {name: value for name, value in asdict(self).items() if value is not None}
        if "frames" in stored:
            del stored["length"]
        return stored

    def _require(self, name: str, low: float, high: float = np.inf) -> None:
        value = getattr(self, name)
        if value is not None and not low <= value <= high:
            wanted = f"at least {low}" if high == np.inf else f"from {low} to {high}"
            raise EarmarkError(f"{name} must be {wanted}, not {value}")


class Trial(NamedTuple):
    """A setting, and what it makes of one class in every recording."""

    setting: Setting
    track: Track


Fitted = Mapping[int, Sequence[Trial | None]]
"""By class, a trial for each sample, or None where the search is to find one."""


class JointSearch(NamedTuple):
    """All classes' frames and truth, for a method that learns from them together."""

    frames: FrameTracks
    samples: Truth
    """Weighted as the whole set, then as each fold's training part."""
    labels: Sequence[int]
    grid: Grid
    criterion: Criterion
    start: Sequence[Setting] | None
    """By class, settings that other labels gave. A method keeps of its own kind what it does not search."""


@dataclass(frozen=True)
class GridSearch:
    """One class's frames, the values to try, and the means to judge a trial.

    It serves several *samples* of the recordings in one pass: the whole set, then each fold's training part.
    """

    frames: Track
    bounds: Ints
    grid: Grid
    samples: int
    merit: Callable[[Track], Floats]
    """Per sample. Higher is better, and NaN means that the sample has no true event."""

    def best(self, trials: Iterable[Trial]) -> list[Trial]:
        """Per sample, the first of the best trials."""
        winners: list[Trial] = []
        record = np.full(self.samples, -np.inf)
        for trial in trials:
            merit = self.merit(trial.track)
            winners = winners or [trial] * self.samples
            for sample in np.flatnonzero(merit > record + _TIE):
                winners[sample], record[sample] = trial, merit[sample]
        return winners


def same_setting(bounds: Ints) -> Ints:
    """The choice that gives every sequence a boxer's first setting."""
    return np.zeros(len(bounds) - 1, np.int64)


def per_sequence(settings: Sequence[Setting], choice: Ints, name: str, unset: float = np.nan) -> Any:
    """One field of each sequence's settings."""
    values = [getattr(setting, name) for setting in settings]
    return np.array([unset if value is None else value for value in values], np.float64)[choice]
