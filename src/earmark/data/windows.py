"""Recordings cut into the network's windows, and what the labels say about each."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from earmark.config.architecture import Architecture
from earmark.core.arrays import Bools, Floats, Ints, bounds_of
from earmark.core.events import Events, Span

_GAP_SHARE = 0.3
"""Of the shorter event. People place the edges of long events less exactly, which would blur a narrow gap away."""


class LabelKind(IntEnum):
    STRONG = 0
    WEAK = 1
    UNLABELLED = 2


@dataclass(frozen=True)
class Windows:
    """Some windows of labelled recordings. A recording's windows follow each other frame by frame."""

    labels: Events
    architecture: Architecture
    owners: Ints
    """Each window's recording."""
    numbers: Ints
    """Its place in that recording."""

    @classmethod
    def of(cls, labels: Events, architecture: Architecture) -> Self:
        """All windows of all recordings."""
        nothing = np.empty(0, np.int64)
        counts = cls(labels, architecture, nothing, nothing).counts
        owners = np.repeat(np.arange(len(counts)), counts)
        return cls(labels, architecture, owners, np.arange(len(owners)) - bounds_of(counts)[owners])

    def __len__(self) -> int:
        return len(self.owners)

    def __getitem__(self, chosen: Ints | Bools | slice) -> Self:
        return replace(self, owners=self.owners[chosen], numbers=self.numbers[chosen])

    def union(self, other: Self) -> Self:
        """With other windows of the same recordings, in order."""
        owners, numbers = np.divmod(np.union1d(self.keys, other.keys), 1 << 32)
        return replace(self, owners=owners, numbers=numbers)

    @property
    def keys(self) -> Ints:
        return self.owners << 32 | self.numbers

    @property
    def frame_length(self) -> float:
        return self.architecture.frame_samples / self.architecture.sample_rate

    @property
    def stride(self) -> float:
        """Seconds from one window's start to the next one's."""
        return self.architecture.frames * self.frame_length

    @cached_property
    def counts(self) -> Ints:
        """Windows per recording. A rest of under a frame gets none of its own."""
        assert self.labels.durations is not None
        return np.maximum(np.ceil((self.labels.durations - self.frame_length) / self.stride), 1).astype(np.int64)

    @cached_property
    def kinds(self) -> Ints:
        labels = self.labels
        tagged = np.array([name in labels.tags for name in labels.recordings], bool)[self.owners]
        reviewed = np.array([name not in labels.reviewed for name in labels.recordings], bool)[self.owners]
        spans = [(index, *span[:2]) for index, name in enumerate(labels.recordings) for span in self._spans(name)]
        if spans:
            owners, onsets, offsets = np.array(spans).T
            reviewed[self._overlaps(owners.astype(np.int64), onsets, offsets)[0]] = True
        return np.select([reviewed, tagged], [LabelKind.STRONG, LabelKind.WEAK], LabelKind.UNLABELLED)

    @cached_property
    def presence(self) -> tuple[Ints, Ints]:
        """A window and a class for each class that is labelled in a window."""
        labels = self.labels
        windows, rows = self._overlaps(labels.owners, labels.onsets, labels.offsets)
        tags = [
            (window, labels.classes.index(name))
            for window in np.flatnonzero(self.kinds == LabelKind.WEAK)
            for name in labels.tags[labels.recordings[self.owners[window]]]
        ]
        pairs = np.concatenate([np.stack([windows, labels.labels[rows]], 1), np.array(tags, np.int64).reshape(-1, 2)])
        windows, classes = np.unique(pairs, axis=0).T
        return windows, classes

    def frame_targets(self, window: int) -> tuple[Floats, Floats]:
        """Frame × class: the share of each frame that events cover, and whether it was reviewed."""
        labels, owner, frames = self.labels, self.owners[window], self.architecture.frames
        edges = self.numbers[window] * self.stride + np.arange(frames + 1) * self.frame_length

        def cover(onsets: Floats | float, offsets: Floats | float) -> Floats:
            return np.asarray(np.diff(edges.clip(onsets, offsets)) / self.frame_length).round(6)

        targets, known = np.zeros((2, frames, len(labels.classes)), np.float32)
        rows = np.arange(*labels.bounds[owner : owner + 2])
        rows = rows[(labels.onsets[rows] < edges[-1]) & (labels.offsets[rows] > edges[0])]
        for label, shares in zip(
            labels.labels[rows], cover(labels.onsets[rows, None], labels.offsets[rows, None]), strict=True
        ):
            targets[:, label] += shares
        if labels.recordings[owner] not in labels.reviewed:
            known[:] = 1
        for onset, offset, label in self._spans(labels.recordings[owner]):
            if onset < edges[-1] and offset > edges[0] and label in (None, *labels.classes):
                columns = slice(None) if label is None else [labels.classes.index(label)]
                known[:, columns] += cover(onset, offset)[:, None]
        return targets.clip(max=1), known.clip(max=1)

    def with_gaps(self, frames: float) -> Self:
        """With a class's events moved this many frames apart or more where they follow closely, or they would fuse."""
        labels = self.labels
        order = np.lexsort((labels.onsets, labels.labels, labels.owners))
        first, second = order[:-1], order[1:]
        lengths = labels.offsets - labels.onsets
        shorter = np.minimum(lengths[first], lengths[second])
        gaps = np.maximum(frames * self.frame_length, _GAP_SHARE * shorter)
        cuts = (gaps - (labels.onsets[second] - labels.offsets[first])) / 2
        neighbours = (labels.owners[first] == labels.owners[second]) & (labels.labels[first] == labels.labels[second])
        cuts *= neighbours & (cuts > 0) & (cuts < shorter / 3)
        onsets, offsets = labels.onsets.copy(), labels.offsets.copy()
        onsets[second] += cuts
        offsets[first] -= cuts
        return replace(self, labels=replace(labels, onsets=onsets, offsets=offsets))

    def clip_targets(self, window: int) -> tuple[Floats, Floats]:
        """Per class of a weakly labelled window: its tag, and how sure that is for this window of the recording."""
        tags = self.labels.tags[self.labels.recordings[self.owners[window]]]
        present = np.array([name in tags for name in self.labels.classes], np.float32)
        return present, np.where(present, 1 / self.counts[self.owners[window]], 1)

    def truth(self) -> Events:
        """The labels of the recordings that have a window here, reviewed only where they have one."""
        labels, owners = self.labels, np.unique(self.owners)
        reviewed = {}
        for owner in owners:
            name, numbers = labels.recordings[owner], self.numbers[self.owners == owner]
            if name in labels.tags and not self._spans(name):
                continue
            if len(numbers) == self.counts[owner]:
                if name in labels.reviewed:
                    reviewed[name] = list(self._spans(name))
                continue
            runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
            reviewed[name] = [
                Span(max(span.onset, run[0] * self.stride), min(span.offset, (run[-1] + 1) * self.stride), span.label)
                for run in runs
                for span in labels.reviewed.get(name, [Span(0.0, np.inf)])
                if span.onset < (run[-1] + 1) * self.stride and span.offset > run[0] * self.stride
            ]
        return replace(labels.take(owners), reviewed=reviewed)

    def _spans(self, name: str) -> tuple[Span, ...]:
        return tuple(self.labels.reviewed.get(name, ()))

    def _overlaps(self, owners: Ints, onsets: Floats, offsets: Floats) -> tuple[Ints, Ints]:
        """A window and a stretch for each pair that overlaps. Windows must be in order."""
        firsts = bounds_of(self.counts)
        places = firsts[self.owners] + self.numbers
        starts, stops = (
            np.searchsorted(places, firsts[owners] + numbers.clip(0, self.counts[owners]).astype(np.int64))
            for numbers in (np.floor(onsets / self.stride), np.ceil(offsets / self.stride))
        )
        stretches = np.repeat(np.arange(len(owners)), stops - starts)
        return starts[stretches] + np.arange(len(stretches)) - bounds_of(stops - starts)[stretches], stretches
