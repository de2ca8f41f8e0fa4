"""Each step's clips and targets. They follow from the seed and the step alone, so a resumed run sees the same."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch

from earmark.core.arrays import Ints
from earmark.core.errors import EarmarkError
from earmark.data.cache import CachedWindows
from earmark.data.negatives import Negatives
from earmark.data.selection import draw_weights
from earmark.data.tensors import Batch, Inputs
from earmark.data.windows import LabelKind
from earmark.training.recipe import Training


class Batches:
    """The batches of one of several processes, each of which gets the same mix of kinds."""

    def __init__(
        self,
        data: CachedWindows,
        settings: Training,
        negatives: Negatives | None = None,
        *,
        rank: int = 0,
        processes: int = 1,
        sizes: tuple[int, ...] | None = None,
    ) -> None:
        """`sizes` are those of other batches that these take over from."""
        self.settings, self.negatives, self.rank, self.processes = settings, negatives, rank, processes
        data = replace(data, windows=data.windows.with_gaps(settings.gap)) if settings.gap else data
        self.by_kind = [data[data.windows.kinds == kind] for kind in LabelKind]
        # A kind with only a few windows gets fewer places, or every batch would repeat them.
        wanted = [min(size, -(-len(cached) // 2)) for size, cached in zip(settings.batch, self.by_kind, strict=True)]
        wanted += [settings.negatives] if negatives else []
        self.sizes = sizes or tuple(-(-size // processes) for size in wanted)
        if not self.sizes[LabelKind.STRONG] + self.sizes[LabelKind.WEAK]:
            raise EarmarkError("no labelled audio is left to train on")
        self.weights = [
            draw_weights(cached.windows) if settings.balance else np.ones(len(cached)) for cached in self.by_kind
        ]
        self._order = lru_cache(2 * len(LabelKind))(self._shuffle)

    @property
    def steps_per_epoch(self) -> int:
        pairs = zip(self.by_kind, self.sizes[: len(LabelKind)], strict=True)
        return max(min(len(cached) // (size * self.processes) for cached, size in pairs if size), 1)

    def __call__(self, step: int) -> Batch:
        chosen = [self._draw(kind, step) for kind in LabelKind]
        strong, weak = self.by_kind[LabelKind.STRONG].windows, self.by_kind[LabelKind.WEAK].windows
        shape = (sum(self.sizes), strong.architecture.frames, len(strong.labels.classes))
        frames, frames_known = np.zeros((2, *shape), np.float32)
        clips, clips_known = np.zeros((2, shape[0], shape[2]), np.float32)
        for row, window in enumerate(chosen[LabelKind.STRONG]):
            frames[row], frames_known[row] = strong.frame_targets(window)
        for row, window in enumerate(chosen[LabelKind.WEAK], self.sizes[LabelKind.STRONG]):
            clips[row], clips_known[row] = weak.clip_targets(window)
            if self.settings.absent_frames:
                frames_known[row] = 1 - clips[row]
        if self.settings.frame_labels == "touch":
            frames = np.ceil(frames)
        inputs = [cached.inputs(windows) for cached, windows in zip(self.by_kind, chosen, strict=True)]
        if self.negatives:
            count, strong_rows = self.sizes[-1], frames_known[: self.sizes[LabelKind.STRONG]]
            inputs.append(self.negatives.draw(count, np.random.default_rng([self.settings.seed, self.rank, step])))
            # Where only short spans were reviewed, whole negative clips would outweigh them.
            frames_known[-count:] = strong_rows.max(axis=2).mean() if len(strong_rows) else 1
            clips_known[-count:] = self.sizes[LabelKind.WEAK] > 0
        mel, *others = Inputs.join(inputs)
        targets = map(torch.from_numpy, (frames, frames_known, clips, clips_known))
        return Batch(mel, *targets, *others)

    def _draw(self, kind: LabelKind, step: int) -> Ints:
        size, available = self.sizes[kind], len(self.by_kind[kind])
        first = (step * self.processes + self.rank) * size
        places = (divmod(position, available) for position in range(first, first + size))
        return np.array([self._order(kind, round_)[place] for round_, place in places], np.int64)

    def _shuffle(self, kind: LabelKind, round_: int) -> Ints:
        """One pass over a kind, in which each window comes up as often as its weight says, to within one."""
        rng, weights = np.random.default_rng([self.settings.seed, kind, round_]), self.weights[kind]
        marks = (np.arange(len(weights)) + rng.random()) * weights.mean()
        return rng.permutation(np.searchsorted(weights.cumsum(), marks).clip(max=len(weights) - 1))
