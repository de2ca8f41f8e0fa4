"""What both kinds of page are told of the recordings and the boxes. data.js reads it."""

from collections.abc import Sequence

import numpy as np

from earmark.core.events import Events
from earmark.core.inputs import JsonObject
from earmark.core.scores import Scores
from earmark.detection.effort import Recorded
from earmark.formats.tables.rows import TIME_DECIMALS
from earmark.plots.colours import CLASS_COLOURS
from earmark.reviewing.rows import Rows


def margin_of(events: Events) -> float:
    """A view shows an event with this much on both sides: seconds for a dog, a fraction of one for a bat."""
    lengths = (events.offsets - events.onsets)[slice(None) if events.detected is None else events.detected]
    return float(np.clip(np.round(6 * np.median(lengths)), 0.5, 5)) if len(lengths) else 5.0


def describe(events: Events, recorded: Sequence[Recorded], scores: Scores | None) -> JsonObject:
    """There is as much of a recording to show as its audio, and any event past its end."""
    extents = np.array([each.duration for each in recorded], np.float64)
    np.maximum.at(extents, events.owners, events.offsets)
    return {
        "classes": list(dict.fromkeys([*events.classes, *(() if scores is None else scores.classes)])),
        "colours": CLASS_COLOURS,
        "names": events.recordings,
        "bounds": events.bounds.tolist(),
        "durations": extents.round(TIME_DECIMALS).tolist(),
        "starts": [each.start for each in recorded],
        "expansions": [each.expansion for each in recorded],
        "margin": margin_of(events),
        "hasConfidences": events.confidences is not None,
        "hasBands": events.low_hz is not None and events.high_hz is not None,
        "areCandidates": events.detected is not None,
    }


def pack(rows: Rows) -> bytes:
    """The columns one after another. A browser takes a million rows in this form without parsing any."""
    events = rows.events
    confidences = np.ones(len(events)) if events.confidences is None else events.confidences.astype(np.float64)
    band = [] if events.low_hz is None or events.high_hz is None else [events.low_hz, events.high_hz]
    numbers = [
        events.onsets.round(TIME_DECIMALS),
        events.offsets.round(TIME_DECIMALS),
        confidences.clip(-99, 99).round(5),
        *band,
    ]
    detected = np.ones(len(events)) if events.detected is None else events.detected
    columns = [*(column.astype("<f8") for column in numbers), events.labels.astype("<i4")]
    return b"".join(column.tobytes() for column in (*columns, detected.astype("u1"), rows.kinds.astype("u1")))
