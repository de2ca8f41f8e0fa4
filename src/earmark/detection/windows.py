"""A recording of any length through a network that hears one window at a time.

Windows start on whole output frames and overlap by a fifth. Across an overlap, the scores fade from one window's to
the next's. The last window ends with the recording, so it reaches further back: that part only gives it context.

A classifier gives one score for a whole window. Its windows start a frame apart, and a frame gets the mean of those
that hear it.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from earmark.config.architecture import Architecture
from earmark.core.arrays import Floats


@dataclass(frozen=True)
class Geometry:
    """How one network's windows and frames lie on a recording."""

    sample_rate: int
    window_samples: int
    frame_samples: int
    frames: int
    """In a window, less any that start at its very end."""
    slides: bool = False
    """Whether the network is a classifier."""

    @classmethod
    def of(cls, architecture: Architecture) -> Self:
        window, frame = architecture.window_samples, architecture.frame_samples
        whole = cls(architecture.sample_rate, window, frame, architecture.frames)
        return cls(whole.sample_rate, window, frame, whole.frames_in(window), architecture.is_classifier)

    @property
    def overlap(self) -> int:
        """Frames that neighbouring windows share."""
        return self.frames - 1 if self.slides else max(self.frames // 5, 1)

    @property
    def hop(self) -> int:
        """Frames from one window's start to the next's."""
        return self.frames - self.overlap

    @property
    def frame_length(self) -> float:
        return self.frame_samples / self.sample_rate

    def frames_in(self, samples: int) -> int:
        """The last frame takes in what a window has beyond its own last frame, and a sliver more."""
        spare = max(self.window_samples - self.frames * self.frame_samples, 0) + self.frame_samples // 8
        return max(-((spare - samples) // self.frame_samples), 1)


class Window(NamedTuple):
    samples: Floats
    used: slice
    """The frames of its scores that count."""


class Cutter:
    """Takes a recording's samples in blocks of any size, and gives each window as soon as it is full."""

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._blocks: list[Floats] = []
        self._first_sample = self._received = 0
        self._next_frame = 0

    def push(self, block: Floats) -> list[Window]:
        geometry, windows = self._geometry, []
        self._blocks.append(block)
        self._received += len(block)
        while self._next_frame * geometry.frame_samples + geometry.window_samples <= self._received:
            windows.append(Window(self._window_at(self._next_frame), slice(geometry.frames)))
            self._next_frame += geometry.hop
        return windows

    def finish(self) -> list[Window]:
        """The last window, unless those so far cover the recording."""
        geometry = self._geometry
        frames = geometry.frames_in(self._received)
        if self._next_frame and frames <= self._next_frame + geometry.overlap:
            return []
        start = max(frames - geometry.frames, 0)
        heard, samples = self._window_at(start), np.zeros(geometry.window_samples, np.float32)
        samples[: len(heard)] = heard
        return [Window(samples, slice(self._next_frame - start, frames - start))]

    def _window_at(self, frame: int) -> Floats:
        """No later window starts before this one, so what precedes it is let go."""
        start = frame * self._geometry.frame_samples
        held = self._blocks[0] if len(self._blocks) == 1 else np.concatenate(self._blocks)
        self._blocks, self._first_sample = [held[start - self._first_sample :]], start
        return self._blocks[0][: self._geometry.window_samples]


class Blender:
    """Takes the scores of consecutive windows, and gives the frames that no later window will change."""

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._shared: list[Floats] = []

    def push(self, scores: Floats) -> Floats:
        """`scores` has the window's used frames first, then any two axes. It is changed in place."""
        overlap, hop = self._geometry.overlap, self._geometry.hop
        for earlier in self._shared:
            fade = (np.arange(overlap, dtype=np.float32)[:, None, None] + 0.5) / overlap
            scores[:overlap] = earlier + fade * (scores[:overlap] - earlier)
        self._shared = [scores[hop:]]
        return scores[:hop]

    def finish(self) -> Floats:
        return self._shared[0]


class Averager:
    """What `Blender` is for a network, for a classifier."""

    def __init__(self) -> None:
        self._means: Floats | None = None
        self._windows = 0

    def push(self, scores: Floats) -> Floats:
        if self._means is not None:
            shared = len(self._means)
            heard_by = np.minimum(np.arange(shared, 0, -1, dtype=np.float32), self._windows)[:, None, None] + 1
            scores[:shared] = self._means + (scores[:shared] - self._means) / heard_by
        self._means, self._windows = scores[1:], self._windows + 1
        return scores[:1]

    def finish(self) -> Floats:
        assert self._means is not None
        return self._means
