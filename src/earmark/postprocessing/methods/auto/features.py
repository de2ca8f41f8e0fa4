"""What a learned model knows of a box: its own class's scores in it and around it, and nothing else."""

from typing import NamedTuple

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.compiled import allocation_free, inlined
from earmark.core.tracks import Track

_OF_BOX = ("constant", "mean", "mean logit", "spread", "peak", "length", "length squared", "peak nearby")
_OF_EDGE = ("just outside", "outside", "outside by length", "just inside", "share outside", "share inside")
FEATURES = (*_OF_BOX, *(f"{edge}: {name}" for edge in ("onset", "offset") for name in _OF_EDGE))
"""Stored weights follow this order. Levels are logits, and those at an edge are relative to the box's."""
REACH = 4
"""How many steps the features look beyond a box."""

_OFFSET = 1e-3
LOGIT_LIMIT = float(np.log(1 / _OFFSET + 1))
_BEYOND = 0.05
"""The score before and after a recording. With 0, any background would look like an event that fills it."""
_LONG = 8.0
"""Steps from which all lengths are alike, so that what was learned on clips holds for longer events."""


def logit(scores: Floats) -> Floats:
    """Log-odds that stay finite at 0 and 1."""
    return np.log((scores + _OFFSET) / (1 + _OFFSET - scores))


class FrameSequences(NamedTuple):
    """Frames, as the kernels take them."""

    onsets: Ints
    offsets: Ints
    scores: Floats
    logits: Floats
    bounds: Ints

    @classmethod
    def of(cls, frames: Track, bounds: Ints) -> "FrameSequences":
        return cls(frames.onsets, frames.offsets, frames.values, logit(frames.values), bounds)

    def means(self, sequences: Ints, starts: Ints, stops: Ints) -> Floats:
        """The mean score of each stretch."""
        means = np.empty(len(sequences))
        _average(self, sequences, starts, stops, means)
        return means

    def describe(self, sequences: Ints, starts: Ints, stops: Ints, steps: Ints) -> Floats:
        """Box × feature. `steps` is each sequence's time scale."""
        features = np.empty((len(sequences), len(FEATURES)), np.float32)
        _describe(self, sequences, starts, stops, steps, features)
        return features


@allocation_free
def _average(data: FrameSequences, sequences: Ints, starts: Ints, stops: Ints, means: Floats) -> None:
    for row in range(len(sequences)):
        means[row] = _levels(_frames_of(data, sequences[row]), starts[row], stops[row])[0]


@allocation_free
def _describe(data: FrameSequences, sequences: Ints, starts: Ints, stops: Ints, steps: Ints, features: Floats) -> None:
    for row in range(len(sequences)):
        frames = _frames_of(data, sequences[row])
        start, stop, step, out = starts[row], stops[row], steps[sequences[row]], features[row]
        mean, level, square, peak = _levels(frames, start, stop)
        length = np.log(min((stop - start) / step, _LONG))
        out[0], out[1], out[2], out[3] = 1, _logit(mean), level, np.sqrt(max(square - level * level, 0.0))
        out[4], out[5], out[6] = _logit(peak), length, length * length
        out[7] = _logit(_levels(frames, start - REACH * step, stop + REACH * step)[3])
        widths = step // 4, step, min((stop - start) // 3 + 1, REACH * step), -min(step // 4, stop - start)
        for side in range(2):
            column = len(_OF_BOX) + side * len(_OF_EDGE)
            for window in range(4):
                edge, far = (stop, stop + widths[window]) if side else (start, start - widths[window])
                near_mean, near_level, _, _ = _levels(frames, min(edge, far), max(edge, far))
                out[column + window] = near_level - level
                if window % 3 == 0:
                    out[column + 4 + window // 3] = 3 * min(near_mean / peak, 1.5) - 1.5


@inlined
def _frames_of(data: FrameSequences, sequence: int) -> tuple[Ints, Ints, Floats, Floats]:
    rows = slice(data.bounds[sequence], data.bounds[sequence + 1])
    return data.onsets[rows], data.offsets[rows], data.scores[rows], data.logits[rows]


@allocation_free
def _levels(frames: tuple[Ints, Ints, Floats, Floats], start: int, stop: int) -> tuple[float, float, float, float]:
    """A stretch's mean score, mean logit, mean squared logit and highest score.

    Each is summed afresh, as running sums would round differently in a stream.
    """
    onsets, offsets, scores, logits = frames
    frame, high = 0, len(offsets)
    while frame < high:
        middle = (frame + high) >> 1
        frame, high = (frame, middle) if offsets[middle] > start else (middle + 1, high)
    beyond, score, level, square, peak = stop - start, 0.0, 0.0, 0.0, 0.0
    while frame < len(onsets) and onsets[frame] < stop:
        width = min(offsets[frame], stop) - max(onsets[frame], start)
        score, level = score + width * scores[frame], level + width * logits[frame]
        square, peak = square + width * logits[frame] * logits[frame], max(peak, scores[frame])
        beyond, frame = beyond - width, frame + 1
    length = stop - start
    return (score + beyond * _BEYOND) / length, (level + beyond * _logit(_BEYOND)) / length, square / length, peak


@inlined
def _logit(score: float) -> float:
    level: float = np.log((score + _OFFSET) / (1 + _OFFSET - score))
    return level
