"""Frame scores of a set of recordings, with their time axes and class names."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any, Self
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike

from earmark.core.arrays import Floats, Ints, as_array, bounds_of, rows_of
from earmark.core.errors import EarmarkError, some_of
from earmark.core.inputs import Array
from earmark.core.limits import MAX_CLASSES, MAX_SECONDS, check_count, too_long


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """A score per frame and class. Frames may differ in length, and a score is constant within its frame.

    The constructor trusts its flat arrays, which compiled kernels take as they are; `from_arrays` checks.

    Examples
    --------
    >>> scores = earmark.Scores.from_arrays([[[0.1], [0.9]]], classes=["dog"], frame_length=0.5)
    >>> scores.edges_of(0).tolist()
    [0.0, 0.5, 1.0]
    """

    values: Floats
    """Frame × class, the recordings one after another. Contiguous float32 or float64."""
    edges: Floats
    """Frame edges in seconds. Each recording has one more than it has frames: see `edge_bounds`."""
    bounds: Ints
    """Recording i has the frames `bounds[i]:bounds[i + 1]`."""
    recordings: tuple[str, ...]
    classes: tuple[str, ...]
    durations: Floats | None = None
    """Seconds of audio per recording, where known. The frames may stop a little short of it."""
    clip_scores: Floats | None = None
    """Recording × class, from a model's clip-level output."""
    model: str | None = None
    """The SHA-256 of the weights that gave them, where Earmark did. For an ensemble, that of its first model."""

    @classmethod
    def from_arrays(
        cls,
        values: Array,
        *,
        classes: Sequence[str],
        edges: Array | None = None,
        frame_length: float | None = None,
        recordings: Sequence[str] | None = None,
        durations: ArrayLike | None = None,
        clip_scores: Array | None = None,
    ) -> Self:
        """Make scores from a model's output. Give either `frame_length` or `edges`.

        Parameters
        ----------
        values
            A recording × frame × class array or tensor, or a list of frame × class ones.
        classes
            The class names.
        edges
            The frames' edges in seconds, one more than there are frames: one list for all recordings, or one for each.
        frame_length
            The seconds in every frame.
        recordings
            The recordings' names. By default they are numbered from 0.
        durations
            Each recording's seconds, where its frames stop short of its end.
        clip_scores
            A score per recording and class.

        Returns
        -------
        Scores
            The scores, checked.

        Examples
        --------
        >>> earmark.Scores.from_arrays(numpy.zeros((4, 156, 2)), classes=["cat", "dog"], frame_length=0.064)
        <Scores: 4 recordings, 624 frames, classes cat, dog>
        """
        parts = [as_array(part) for part in values] if isinstance(values, list | tuple) else as_array(values)
        names = tuple(map(str, range(len(parts)) if recordings is None else recordings))
        if not names or len(names) != len(parts):
            raise EarmarkError(f"there are {len(names)} names for the scores of {len(parts)} recordings")
        for name, part in zip(names, parts, strict=True):
            if part.ndim != 2 or part.shape[1] != len(classes) or not len(part):
                raise EarmarkError(f"{name}: scores must be frame × {len(classes)} classes, not {part.shape}")
        lengths = [len(part) for part in parts]
        flat = np.concatenate(parts) if isinstance(parts, list) else parts.reshape(-1, len(classes))
        return cls(
            values=np.ascontiguousarray(flat, np.float64 if flat.itemsize > 4 else np.float32),
            edges=_flat_edges(names, lengths, edges, frame_length),
            bounds=bounds_of(lengths),
            recordings=names,
            classes=tuple(map(str, classes)),
            durations=None if durations is None else np.asarray(durations, np.float64),
            clip_scores=None if clip_scores is None else as_array(clip_scores),
        ).checked()

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Join several sets of scores.

        Parameters
        ----------
        parts
            Sets with the same classes.

        Returns
        -------
        Scores
            All their recordings.

        Examples
        --------
        >>> len(earmark.Scores.join([scores.take([0]), scores.take([1])]))
        2
        """

        def joined(columns: list[Any]) -> Any:
            return None if any(column is None for column in columns) else np.concatenate(columns)

        if any(part.classes != parts[0].classes for part in parts):
            raise EarmarkError("scores with different classes cannot be joined")
        return cls(
            values=joined([part.values for part in parts]),
            edges=joined([part.edges for part in parts]),
            bounds=bounds_of(joined([np.diff(part.bounds) for part in parts])),
            recordings=tuple(name for part in parts for name in part.recordings),
            classes=parts[0].classes,
            durations=joined([part.durations for part in parts]),
            clip_scores=joined([part.clip_scores for part in parts]),
            model=one_model(part.model for part in parts),
        )

    def checked(self) -> Self:
        """Check scores that the constructor made. An error names what is wrong with them.

        Returns
        -------
        Scores
            The same scores, with accents in class names composed as they are in labels.

        Examples
        --------
        >>> scores = scores.checked()
        """
        if not self.classes:
            raise EarmarkError("the scores have no classes")
        check_count(len(self.classes), MAX_CLASSES, "classes", "the scores")
        classes = tuple(normalize("NFC", name) for name in self.classes)  # macOS splits accents off
        for kind, names in (("class", classes), ("recording", self.recordings)):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise EarmarkError(f"the scores name a {kind} twice: {some_of(repeated)}")
        if self.durations is not None and self.durations.shape != (len(self),):
            raise EarmarkError(f"there are {self.durations.size} durations for {len(self)} recordings")
        if self.clip_scores is not None and self.clip_scores.shape != (len(self), len(self.classes)):
            raise EarmarkError(f"clip scores must be recording × class, not {self.clip_scores.shape}")
        if np.isnan(self.values.min()):  # min carries NaN along, and allocates nothing
            frame, label = np.argwhere(np.isnan(self.values))[0]
            recording = np.searchsorted(self.bounds, frame, side="right") - 1
            place = f"{self.recordings[recording]}, frame {frame - self.bounds[recording] + 1}"
            raise EarmarkError(f"{place}: the score of {self.classes[label]} is NaN")
        if self.clip_scores is not None and np.isnan(self.clip_scores).any():
            raise EarmarkError(f"{self.recordings[np.isnan(self.clip_scores).any(1).argmax()]}: a clip score is NaN")
        self._check_times()
        return replace(self, classes=classes)

    def _check_times(self) -> None:
        rising = np.append(self.edges[1:] > self.edges[:-1], True)
        rising[self.edge_bounds[1:] - 1] = True
        if (wrong := ~(rising & np.isfinite(self.edges))).any():
            recording = np.searchsorted(self.edge_bounds, wrong.argmax(), side="right") - 1
            raise EarmarkError(f"{self.recordings[recording]}: frame times must be numbers that increase")
        if self.durations is not None and (wrong := ~(self.durations > 0)).any():
            raise EarmarkError(f"{self.recordings[wrong.argmax()]}: the duration must be a positive number of seconds")
        outer = np.abs([self.edges[self.edge_bounds[:-1]], self.edges[self.edge_bounds[1:] - 1], self.ends]).max(0)
        if outer.max() >= MAX_SECONDS:
            raise EarmarkError(f"{self.recordings[outer.argmax()]}: {too_long('its length', outer.max())}")

    def __len__(self) -> int:
        return len(self.recordings)

    def __repr__(self) -> str:
        return f"<Scores: {len(self)} recordings, {len(self.values)} frames, classes {some_of(self.classes)}>"

    def _repr_png_(self) -> Any:
        """For notebooks."""
        return resolve_name("earmark.plots.spectrogram:first_recording_png")(self)

    @property
    def edge_bounds(self) -> Ints:
        """Recording i has the edges `edge_bounds[i]:edge_bounds[i + 1]`."""
        return self.bounds + np.arange(len(self.bounds))

    @property
    def ends(self) -> Floats:
        """Each recording's duration where that is known, and otherwise the end of its last frame."""
        return self.edges[self.edge_bounds[1:] - 1] if self.durations is None else self.durations

    def values_of(self, recording: int) -> Floats:
        """Give one recording's scores.

        Parameters
        ----------
        recording
            Its position in `recordings`.

        Returns
        -------
        Floats
            Frame × class.

        Examples
        --------
        >>> highest_per_class = scores.values_of(0).max(axis=0)
        """
        return self.values[self.bounds[recording] : self.bounds[recording + 1]]

    def edges_of(self, recording: int) -> Floats:
        """Give one recording's frame edges.

        Parameters
        ----------
        recording
            Its position in `recordings`.

        Returns
        -------
        Floats
            Seconds, with one more edge than there are frames.

        Examples
        --------
        >>> frame_starts = scores.edges_of(0)[:-1]
        """
        return self.edges[self.bounds[recording] + recording : self.bounds[recording + 1] + recording + 1]

    def take(self, recordings: ArrayLike) -> Self:
        """Choose recordings.

        Parameters
        ----------
        recordings
            Their positions.

        Returns
        -------
        Scores
            Those recordings, in that order.

        Examples
        --------
        >>> len(scores.take([2, 0]))
        2
        """
        chosen = np.asarray(recordings, np.int64)
        if np.array_equal(chosen, np.arange(len(self))):
            return self
        return replace(
            self,
            values=self.values[rows_of(self.bounds, chosen)],
            edges=self.edges[rows_of(self.edge_bounds, chosen)],
            bounds=bounds_of(np.diff(self.bounds)[chosen]),
            recordings=tuple(self.recordings[index] for index in chosen),
            durations=None if self.durations is None else self.durations[chosen],
            clip_scores=None if self.clip_scores is None else self.clip_scores[chosen],
        )

    def with_classes(self, classes: Sequence[str]) -> Self:
        """Choose classes.

        Parameters
        ----------
        classes
            Their names.

        Returns
        -------
        Scores
            The scores of those classes, in that order.

        Examples
        --------
        >>> scores.with_classes(["dog"]).classes
        ('dog',)
        """
        if tuple(classes) == self.classes:
            return self
        position = {name: index for index, name in enumerate(self.classes)}
        if unknown := [name for name in classes if name not in position]:
            raise EarmarkError(f"there are no scores for {some_of(unknown)}, only for {some_of(self.classes, 20)}")
        columns = [position[name] for name in classes]
        return replace(
            self,
            values=self.values.take(columns, axis=1),
            classes=tuple(classes),
            clip_scores=None if self.clip_scores is None else self.clip_scores.take(columns, axis=1),
        )


def one_model(models: Iterable[str | None]) -> str | None:
    """What scores from these models say once they are joined."""
    known = sorted(set(filter(None, models)))
    return "+".join(known) or None


def _flat_edges(names: Sequence[str], lengths: Sequence[int], edges: Any, frame_length: float | None) -> Floats:
    if frame_length is not None and edges is None:
        return np.concatenate([np.arange(length + 1.0) for length in lengths]) * frame_length
    if frame_length is not None or edges is None:
        raise EarmarkError("scores need a time axis: give either frame_length or edges")
    per_recording = [as_array(edges)] * len(names) if np.ndim(edges[0]) == 0 else [as_array(times) for times in edges]
    if len(per_recording) != len(names):
        raise EarmarkError(f"there are {len(per_recording)} lists of edges for {len(names)} recordings")
    for name, length, times in zip(names, lengths, per_recording, strict=True):
        if times.shape != (length + 1,):
            raise EarmarkError(f"{name}: {length} frames need {length + 1} edges, not {times.size}")
    return np.concatenate(per_recording, dtype=np.float64)
