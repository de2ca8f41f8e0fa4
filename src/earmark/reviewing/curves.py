"""Frame scores as the page draws them, at a byte per frame."""

from base64 import b64encode
from collections.abc import Collection, Sequence

import numpy as np

from earmark.core.inputs import JsonObject
from earmark.core.names import match_recordings
from earmark.core.scores import Scores
from earmark.reviewing.excerpts import Stretch

_HIGHEST = 8


class Curves:
    def __init__(self, scores: Scores, recordings: Sequence[str]) -> None:
        self._scores, self._positions = scores, match_recordings(recordings, scores.recordings)
        self._are_logits = scores.values.min() < 0 or scores.values.max() > 1

    def of(self, stretch: Stretch, classes: Collection[str]) -> list[JsonObject]:
        """The curves of these classes and of those that score highest, as one item, or none if there are no scores."""
        if (position := self._positions[stretch.recording]) < 0:
            return []
        edges, values = self._scores.edges_of(position), self._scores.values_of(position)
        first = max(int(np.searchsorted(edges, stretch.start, side="right")) - 1, 0)
        if len(edges := edges[first : np.searchsorted(edges, stretch.stop) + 1]) < 2:
            return []
        step = float(np.median(np.diff(edges)))
        frames = first + np.searchsorted(edges, np.arange(edges[0] + step / 2, edges[-1], step)) - 1
        shown = 0.5 + np.tanh(values[frames] / 2) / 2 if self._are_logits else values[frames]
        highest = set(np.argsort(-shown.max(axis=0), kind="stable")[:_HIGHEST].tolist())
        columns = [column for column, name in enumerate(self._scores.classes) if column in highest or name in classes]
        return [
            {
                "recording": stretch.recording,
                "start": float(edges[0]),
                "step": step,
                "classes": [self._scores.classes[column] for column in columns],
                "values": b64encode(np.round(shown.T[columns] * 255).astype(np.uint8).tobytes()).decode(),
            }
        ]
