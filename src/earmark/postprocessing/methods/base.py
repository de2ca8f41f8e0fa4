"""What a boxing method provides: a class's settings, and a boxer that applies them.

A boxer works on *lanes*, each a run of frames with its own settings and state. For a whole data set the lanes are one
class's recordings, fed once. For a stream they are one recording's classes, fed again and again. So each method's
logic is written once, and both uses give the same boxes.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from earmark.core.arrays import Bools, Ints, bounds_of, rows_of
from earmark.core.errors import EarmarkError
from earmark.core.tracks import Track


class Boxer(Protocol):
    """Turns frames into boxes, in one step or many."""

    def feed(self, frames: Track, bounds: Ints, last: bool) -> Track:
        """The boxes that are final now. Lane i has the frames `bounds[i]:bounds[i + 1]`, from `needed` on."""

    @property
    def needed(self) -> Ints:
        """Per lane, the earliest time that the next step will look at."""

    @property
    def settled(self) -> Ints:
        """Per lane, a time before which no further box will start."""


class MixedBoxer:
    """Gives the `chosen` lanes to one boxer, and the others to another."""

    def __init__(self, chosen: Bools, first: Boxer, second: Boxer) -> None:
        self._parts = (np.flatnonzero(chosen), first), (np.flatnonzero(~chosen), second)
        self._order = np.argsort(np.argsort(~chosen, kind="stable"))

    def feed(self, frames: Track, bounds: Ints, last: bool) -> Track:
        return Track.join(
            [
                boxer.feed(frames.where(rows_of(bounds, lanes)), bounds_of(np.diff(bounds)[lanes]), last)
                for lanes, boxer in self._parts
            ]
        )

    @property
    def needed(self) -> Ints:
        return np.concatenate([boxer.needed for _, boxer in self._parts])[self._order]

    @property
    def settled(self) -> Ints:
        return np.concatenate([boxer.settled for _, boxer in self._parts])[self._order]


@dataclass(frozen=True)
class Setting(ABC):
    """One class's settings for one method. The fields are what a settings file stores."""

    __pydantic_config__: ClassVar[Any] = {"allow_inf_nan": False}

    @classmethod
    @abstractmethod
    def boxer(cls, settings: Sequence[Self], choice: Ints) -> Boxer:
        """A boxer whose lane i follows `settings[choice[i]]`."""

    def track(self, frames: Track, bounds: Ints) -> Track:
        """What a decision threshold acts on, for one class's frames in whole recordings."""
        return self.boxer([self], np.zeros(len(bounds) - 1, np.int64)).feed(frames, bounds, True)

    def decide(self, track: Track, threshold: float) -> Track:
        """That track, marked with what passes a threshold."""
        return track.at(threshold)

    def _require(self, name: str, low: float, high: float = np.inf) -> None:
        value = getattr(self, name)
        if value is not None and not low <= value <= high:
            wanted = f"at least {low}" if high == np.inf else f"from {low} to {high}"
            raise EarmarkError(f"{name} must be {wanted}, not {value}")


def per_lane(settings: Sequence[Setting], choice: Ints, name: str, unset: float = np.nan) -> Any:
    """One field of each lane's settings."""
    values = [getattr(setting, name) for setting in settings]
    return np.array([unset if value is None else value for value in values], np.float64)[choice]
