"""Detections with a review applied."""

import logging
from dataclasses import replace

import numpy as np

from earmark.core.arrays import Bools, Floats, Ints
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events, Span
from earmark.core.names import match_recordings
from earmark.formats.events.coverage import TO_THE_END

log = logging.getLogger(__name__)

_EVERY_CLASS = -1


def corrected(events: Events, review: Events) -> Events:
    """The review's events, and the detections whose middle it did not review for their class.

    The page has the same rule, in `overrule` of boxes.js.
    """
    if review.tags:
        raise EarmarkError(f"the review has tags for {some_of(review.tags, 3)}, and a count needs times")
    owners = match_recordings(review.recordings, events.recordings)
    if others := [name for name, owner in zip(review.recordings, owners, strict=True) if owner < 0]:
        if len(others) == len(owners):
            raise EarmarkError(f"the review is of {some_of(others, 3)}, not of {some_of(events.recordings, 3)}")
        log.warning("Left out the review of %d recordings that were not searched: %s", len(others), some_of(others, 3))
    review = review.take(np.flatnonzero(owners >= 0), names=[events.recordings[owner] for owner in owners[owners >= 0]])

    labels = {None: _EVERY_CLASS} | {name: label for label, name in enumerate(events.classes)}
    spans = np.array(
        [
            (owner, labels[span.label], span.onset, span.offset)
            for name, owner in zip(review.recordings, owners[owners >= 0].tolist(), strict=True)
            for span in review.reviewed.get(name, [Span(0.0, TO_THE_END)])
            if span.label in labels
        ]
    ).reshape(-1, 4)
    overruled = _middle_within(events, events.labels, spans) | _middle_within(events, _EVERY_CLASS, spans)
    return Events.join([events.where(~overruled), replace(review, reviewed={})])


def _middle_within(events: Events, labels: Ints | int, spans: Floats) -> Bools:
    """Complex numbers sort by their real part first, so one search serves every recording and class."""
    stride = len(events.classes) + 1
    groups = spans[:, 0] * stride + spans[:, 1]
    middles = events.owners * stride + labels + 0.5j * (events.onsets + events.offsets)
    begun = np.searchsorted(np.sort(groups + 1j * spans[:, 2]), middles, side="left")
    ended = np.searchsorted(np.sort(groups + 1j * spans[:, 3]), middles, side="right")
    return begun > ended
