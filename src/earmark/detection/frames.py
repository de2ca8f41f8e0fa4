"""Stretches of a recording's frames, and the mean of several models' on one time axis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from earmark.core.arrays import Floats


class Frames(NamedTuple):
    """Consecutive frames of one recording."""

    scores: Floats
    """Frame × class. Until they are blended, frame × 2 × class: a frame's own, then its window's clip scores."""
    edges: Floats

    @staticmethod
    def join(parts: Sequence["Frames"]) -> "Frames":
        edges = np.concatenate([*(part.edges[:-1] for part in parts), parts[-1].edges[-1:]])
        return Frames(np.concatenate([part.scores for part in parts]), edges)

    def since(self, time: float) -> "Frames":
        """The frames that end after this time."""
        first = int(np.searchsorted(self.edges[1:], time, side="right"))
        return Frames(self.scores[first:], self.edges[first:])

    def on(self, edges: Floats) -> Floats:
        """Time-weighted means in frames no longer than these, each of which therefore touches one or two."""
        first = np.searchsorted(self.edges[1:], edges[:-1], side="right")
        second = np.minimum(first + 1, len(self.scores) - 1)
        share = np.maximum(edges[1:] - self.edges[first + 1], 0) / np.diff(edges)
        mixed: Floats = self.scores[first]
        mixed += share.astype(np.float32)[:, None, None] * (self.scores[second] - mixed)
        return mixed


class Ensemble:
    """Averages models whose frames differ in length and arrive at different times, on the shortest frames."""

    def __init__(self, frame_lengths: Sequence[float]) -> None:
        self._finest = int(np.argmin(frame_lengths))
        self._waiting: list[Frames] = []

    def push(self, arrived: list[Frames]) -> Frames:
        """The mean, as far as every model has got."""
        if len(arrived) == 1:
            return arrived[0]
        if self._waiting:
            arrived = [Frames.join(pair) for pair in zip(self._waiting, arrived, strict=True)]
        edges = arrived[self._finest].edges
        edges = edges[edges <= min(frames.edges[-1] for frames in arrived)]
        self._waiting = [frames.since(edges[-1]) for frames in arrived]
        return Frames(np.mean([frames.on(edges) for frames in arrived], axis=0), edges)
