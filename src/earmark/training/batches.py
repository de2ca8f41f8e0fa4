"""Each step's clips and targets. They follow from the seed and the step alone, so a resumed run sees the same."""

from functools import lru_cache

import numpy as np
import torch

from earmark.core.arrays import Ints
from earmark.core.errors import EarmarkError
from earmark.data.cache import Cached
from earmark.data.selection import draw_weights
from earmark.data.tensors import Batch
from earmark.data.windows import Kind
from earmark.training.recipe import Training


class Batches:
    """The batches of one of several processes, each of which gets the same mix of kinds."""

    def __init__(self, data: Cached, settings: Training, *, rank: int = 0, processes: int = 1) -> None:
        self.settings, self.rank, self.processes = settings, rank, processes
        self.parts = [data[data.windows.kinds == kind] for kind in Kind]
        # A kind with only a few windows gets fewer places, or every batch would repeat them.
        wanted = [min(size, -(-len(part) // 2)) for size, part in zip(settings.batch, self.parts, strict=True)]
        self.sizes = tuple(-(-size // processes) for size in wanted)
        if not self.sizes[Kind.STRONG] + self.sizes[Kind.WEAK]:
            raise EarmarkError("no labelled audio is left to train on")
        self.weights = [draw_weights(part.windows) if settings.balance else np.ones(len(part)) for part in self.parts]
        self._order = lru_cache(2 * len(Kind))(self._shuffle)

    @property
    def steps_per_epoch(self) -> int:
        pairs = zip(self.parts, self.sizes, strict=True)
        return max(min(len(part) // (size * self.processes) for part, size in pairs if size), 1)

    def __call__(self, step: int) -> Batch:
        chosen = [self._draw(kind, step) for kind in Kind]
        strong, weak = self.parts[Kind.STRONG].windows, self.parts[Kind.WEAK].windows
        shape = (sum(self.sizes), strong.architecture.frames, len(strong.labels.classes))
        frames, frames_known = np.zeros((2, *shape), np.float32)
        clips, clips_known = np.zeros((2, shape[0], shape[2]), np.float32)
        for row, window in enumerate(chosen[Kind.STRONG]):
            frames[row], frames_known[row] = strong.frame_targets(window)
        for row, window in enumerate(chosen[Kind.WEAK], self.sizes[Kind.STRONG]):
            clips[row], clips_known[row] = weak.clip_targets(window)
            if self.settings.absent_frames:
                frames_known[row] = 1 - clips[row]
        if self.settings.frame_labels == "touch":
            frames = np.ceil(frames)
        parts = [part.inputs(own) for part, own in zip(self.parts, chosen, strict=True)]
        mel, embeddings, audio = map(torch.cat, zip(*parts, strict=True))
        targets = map(torch.from_numpy, (frames, frames_known, clips, clips_known))
        return Batch(mel, *targets)._replace(embeddings=embeddings, audio=audio)

    def _draw(self, kind: Kind, step: int) -> Ints:
        size, available = self.sizes[kind], len(self.parts[kind])
        first = (step * self.processes + self.rank) * size
        places = (divmod(position, available) for position in range(first, first + size))
        return np.array([self._order(kind, round_)[place] for round_, place in places], np.int64)

    def _shuffle(self, kind: Kind, round_: int) -> Ints:
        """One pass over a kind, in which each window comes up as often as its weight says, to within one."""
        rng, weights = np.random.default_rng([self.settings.seed, kind, round_]), self.weights[kind]
        marks = (np.arange(len(weights)) + rng.random()) * weights.mean()
        return rng.permutation(np.searchsorted(weights.cumsum(), marks).clip(max=len(weights) - 1))
