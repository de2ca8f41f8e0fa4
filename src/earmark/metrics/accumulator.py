"""Metrics for a training loop."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from earmark.core.arrays import as_array
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.inputs import Array
from earmark.core.scores import Scores
from earmark.metrics.evaluation import measure
from earmark.metrics.names import measure_named
from earmark.metrics.outputs import SystemOutput
from earmark.metrics.results import Evaluation


class Accumulator:
    """Collects batches of frame scores with their truth, and measures them together.

    `scores` and `truth` give what was collected, for `earmark.tune` or for `earmark.evaluate` with settings.

    Parameters
    ----------
    classes
        The class names.
    frame_length
        The seconds in every frame.
    edges
        In place of `frame_length`, the frames' edges in seconds.
    metrics
        The names of what `compute` measures.

    Examples
    --------
    >>> metric = earmark.Accumulator(["dog"], frame_length=0.5)
    >>> metric.update([[[0.1], [0.9], [0.2]]], [[(0.5, 1.0, "dog")]])
    >>> metric.compute()["psds1"]
    1.0
    """

    def __init__(
        self,
        classes: Sequence[str],
        *,
        frame_length: float | None = None,
        edges: Array | None = None,
        metrics: Sequence[str] = ("psds1",),
    ) -> None:
        for name in metrics:
            measure_named(name)  # a misspelling should not wait for the end of an epoch
        self._classes, self._metrics = tuple(classes), tuple(metrics)
        self._frame_length, self._edges = frame_length, edges
        self.reset()

    def reset(self) -> None:
        """Forget all batches.

        Examples
        --------
        >>> metric = earmark.Accumulator(["dog"], frame_length=0.5)
        >>> metric.update([[[0.1], [0.9], [0.2]]], [[(0.5, 1.0, "dog")]])
        >>> metric.reset()
        """
        self._scores: list[Scores] = []
        self._truth: list[Events] = []
        self._count = 0

    def update(self, scores: Array, truth: Array, *, durations: ArrayLike | None = None) -> None:
        """Add a batch of clips.

        Parameters
        ----------
        scores
            Clip × frame × class, as an array, a tensor on any device, or a list of clips.
        truth
            Frame targets of the same shape, positive above 0.5, or for each clip a list of (onset, offset, label).
        durations
            Each clip's seconds, where its frames stop short of its end.

        Examples
        --------
        >>> metric = earmark.Accumulator(["dog"], frame_length=0.5)
        >>> metric.update([[[0.1], [0.9], [0.2]]], [[(0.5, 1.0, "dog")]])
        """
        names = [f"{number:09d}" for number in range(self._count, self._count + len(scores))]
        if len(truth) != len(names):
            raise EarmarkError(f"there is truth for {len(truth)} clips, and there are scores for {len(names)}")
        batch = Scores.from_arrays(
            scores,
            classes=self._classes,
            frame_length=self._frame_length,
            edges=self._edges,
            recordings=names,
            durations=None if durations is None else as_array(durations),
        )
        if hasattr(truth[0], "shape"):
            rows: Iterable[Sequence[Any]] = [
                row for clip, targets in enumerate(truth) for row in _runs(targets, batch, clip)
            ]
        else:
            rows = [(name, *event) for name, events in zip(names, truth, strict=True) for event in events]
        self._truth.append(Events.from_rows(rows, recordings=names, classes=self._classes))
        # The caller may write the next batch into the same memory.
        self._scores.append(replace(batch, values=batch.values.copy(), durations=batch.ends.copy()))
        self._count += len(names)

    @property
    def scores(self) -> Scores:
        if not self._scores:
            raise EarmarkError("there are no batches yet: call update first")
        self._scores = [Scores.join(self._scores)] if len(self._scores) > 1 else self._scores
        return self._scores[0]

    @property
    def truth(self) -> Events:
        durations = self.scores.durations
        return replace(Events.join(self._truth), durations=durations)

    def compute(self) -> Evaluation:
        """Measure all batches since the last reset.

        Returns
        -------
        Evaluation
            Each metric's figure by its name.

        Examples
        --------
        >>> metric = earmark.Accumulator(["dog"], frame_length=0.5)
        >>> metric.update([[[0.1], [0.9], [0.2]]], [[(0.5, 1.0, "dog")]])
        >>> metric.compute()["psds1"]
        1.0
        """
        return measure(SystemOutput.of_scores(self.scores), self.truth, self._metrics)


def _runs(targets: Any, batch: Scores, clip: int) -> list[tuple[str, float, float, str]]:
    positive, edges = as_array(targets) > 0.5, batch.edges_of(clip)
    if positive.shape != batch.values_of(clip).shape:
        raise EarmarkError(
            f"frame targets must have the scores' shape {batch.values_of(clip).shape}, not {positive.shape}"
        )
    labels, frames = np.nonzero(np.diff(positive.T, prepend=False, append=False))
    return [
        (batch.recordings[clip], edges[start], edges[stop], batch.classes[label])
        for label, start, stop in zip(labels[::2], frames[::2], frames[1::2], strict=True)
    ]
