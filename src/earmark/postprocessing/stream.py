"""Boxing one recording as its scores arrive."""

from collections.abc import Sequence

import numpy as np

from earmark.core.arrays import Floats, Ints, as_array
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.inputs import Array
from earmark.core.masking import mask_by_clip, require_clip_scores
from earmark.core.tracks import NEVER, ORIGIN, SECOND, Track, to_ticks
from earmark.postprocessing.methods.base import Boxer


class Stream:
    """Takes a recording's frames in any number of pushes and gives the boxes that `Params.boxes` gives for the whole.

    It keeps only the frames that the filters still reach. `Params.stream` makes one.
    """

    def __init__(
        self, boxer: Boxer, recording: str, classes: Sequence[str], thresholds: Floats | None, clip_mask: bool
    ) -> None:
        self._boxer, self._recording, self._classes = boxer, recording, tuple(classes)
        self._thresholds, self._clip_mask = thresholds, clip_mask
        self._class_width = NEVER // (len(classes) + 1)
        self._origins = np.arange(len(classes), dtype=np.int64) * self._class_width + ORIGIN
        self._values: Floats = np.empty((len(classes), 0))
        self._edges: Ints = np.empty(0, np.int64)
        self.settled = 0.0
        """Seconds before which no further box will start."""

    def push(
        self, values: Array, edges: Array, *, clip_scores: Array | None = None, duration: float | None = None
    ) -> Events:
        """Take the next frames.

        Parameters
        ----------
        values
            Their scores, frame × class.
        edges
            Their edges in seconds, one more than there are frames.
        clip_scores
            One per class. They matter only to settings that mask with them.
        duration
            The recording's seconds, if these frames are its last. That saves a short recording the second pass that
            `finish` would take.

        Returns
        -------
        Events
            The boxes that are now final.

        Examples
        --------
        >>> boxes = earmark.Params.default(["dog"]).stream("yard.wav").push([[0.0], [0.9]], [0, 1, 2])
        """
        scores: Floats = np.asarray(as_array(values), np.float64)
        ticks = to_ticks(as_array(edges))
        if self.settled == np.inf:
            raise EarmarkError(f"{self._recording}: the stream is finished")
        if scores.shape != (len(ticks) - 1, len(self._classes)):
            raise EarmarkError(
                f"{self._recording}: {len(ticks)} edges need {len(ticks) - 1} frames × {len(self._classes)} classes,"
                f" not {scores.shape}"
            )
        if np.isnan(scores).any():
            raise EarmarkError(f"{self._recording}: a score after {ticks[0] / SECOND} s is NaN")
        if (np.diff(ticks) < 0).any() or (len(self._edges) and abs(ticks[0] - self._edges[-1]) > 1):
            raise EarmarkError(f"{self._recording}: frame times must increase, and go on from the last push")
        if self._clip_mask:
            scores = mask_by_clip(scores, as_array(require_clip_scores(clip_scores)))
        self._values = np.concatenate([self._values, scores.T], axis=1)
        self._edges = np.concatenate([self._edges, ticks[1:] if len(self._edges) else ticks])
        return self._feed(None) if duration is None else self.finish(duration)

    def finish(self, duration: float) -> Events:
        """End the recording.

        Parameters
        ----------
        duration
            Its length in seconds.

        Returns
        -------
        Events
            The remaining boxes.

        Examples
        --------
        >>> stream = earmark.Params.default(["dog"]).stream("yard.wav")
        >>> boxes = [*stream.push([[0.0], [0.9]], [0, 1, 2]), *stream.finish(2)]
        """
        events = self._feed(duration)
        self._values, self.settled = self._values[:, :0], np.inf
        return events

    def _feed(self, duration: float | None) -> Events:
        boxes = Track.empty()
        if count := self._values.shape[1]:
            onsets, offsets = (
                np.add.outer(self._origins, part).ravel() for part in (self._edges[:-1], self._edges[1:])
            )
            frames = Track(onsets, offsets, self._values.ravel(), "frames")
            boxes = self._boxer.feed(frames, np.arange(len(self._classes) + 1) * count, duration is not None)
            self.settled = float((self._boxer.settled - self._origins).min() / SECOND)
            first = max(int(np.searchsorted(self._edges, (self._boxer.needed - self._origins).min())) - 1, 0)
            self._values, self._edges = self._values[:, first:], self._edges[first:]
        labels = boxes.onsets // self._class_width
        return Events.from_columns(
            np.zeros(len(boxes), np.int64),
            (boxes.onsets - self._origins[labels]) / SECOND,
            (boxes.offsets - self._origins[labels]) / SECOND,
            labels,
            recordings=[self._recording],
            classes=self._classes,
            confidences=boxes.values,
            detected=None if self._thresholds is None else boxes.values > self._thresholds[labels],
            durations=None if duration is None else np.array([duration], np.float64),
        )
