"""Boxing whole recordings, a data set at a time."""

from collections.abc import Sequence

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.compiled import in_threads
from earmark.core.events import Events
from earmark.core.tracks import RECORDING_BITS, FrameTracks, Track, recordings_of, seconds_of
from earmark.postprocessing.methods.base import Setting

_SCORES_AT_ONCE = 1 << 17
"""Classes with fewer frames than this share a call, whose fixed cost would otherwise outweigh its work."""


def box_scores(frames: FrameTracks, settings: Sequence[Setting], thresholds: Floats | None) -> Events:
    """The boxes of each class by its setting, marked as detected where they pass its threshold."""
    scores, together = frames.scores, max(_SCORES_AT_ONCE // len(frames.scores.values), 1)
    count, width = len(scores), len(scores) << RECORDING_BITS

    def of_classes(first: int) -> tuple[Ints, Ints, Floats, Ints]:
        group = settings[first : first + together]
        tracks, places = [frames[label] for label in range(first, first + len(group))], np.arange(len(group))
        track, bounds = tracks[0], scores.bounds
        if len(group) > 1:  # each class gets sequences of its own
            times = (np.add.outer(places * width, times).ravel() for times in (track.onsets, track.offsets))
            track = Track(next(times), next(times), np.concatenate([each.values for each in tracks]), "frames")
            bounds = np.append(0, np.add.outer(places * bounds[-1], bounds[1:]))
        boxes = group[0].boxer(group, places.repeat(count)).feed(track, bounds, True)
        # Copies let go of the larger buffers that the kernels wrote into.
        return boxes.onsets % width, boxes.offsets % width, boxes.values.copy(), first + boxes.onsets // width

    parts = in_threads(of_classes, range(0, len(settings), together), memory_each=together * frames.memory_each)
    onsets, offsets, confidences, labels = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((offsets, onsets))
    onsets, offsets, confidences, labels = onsets[order], offsets[order], confidences[order], labels[order]
    return Events(
        onsets=seconds_of(onsets),
        offsets=seconds_of(offsets),
        labels=labels,
        bounds=np.searchsorted(recordings_of(onsets), np.arange(count + 1)),
        recordings=scores.recordings,
        classes=scores.classes,
        confidences=confidences,
        detected=None if thresholds is None else confidences > thresholds[labels],
        durations=scores.ends,
    )
