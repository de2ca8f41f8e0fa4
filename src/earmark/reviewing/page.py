"""The review page as one HTML file, which carries excerpts of the audio and opens from disk."""

import hashlib
import json
import logging
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.inputs import JsonObject
from earmark.core.names import match_recordings
from earmark.core.scores import Scores
from earmark.detection.clock import known_clocks
from earmark.detection.effort import Recorded
from earmark.formats.replacing import Output
from earmark.reviewing import MEGABYTES
from earmark.reviewing.contents import describe, pack
from earmark.reviewing.curves import Curves
from earmark.reviewing.excerpts import STORED_RATE, Recordings, Stretch, choose_stretches, encode_excerpts
from earmark.reviewing.rows import Kind, Rows
from earmark.reviewing.template import render

log = logging.getLogger(__name__)

# Up to this many scores, every recording has all its curves, whether or not the page has its audio.
_ALL_SCORES = 2_000_000
_BEST = 50
"""The events at the top of the list, which are carried before the surroundings of any."""
_WORTH_A_CURVE = 0.1


def write_page(
    events: Events,
    audio: Mapping[str, Path],
    output: Output,
    *,
    scores: Scores | None = None,
    truth: Events | None = None,
    megabytes: float = MEGABYTES,
) -> None:
    """Write a page for checking events by eye and ear. With every candidate among them, its slider has more to show.

    The page carries about `megabytes` of audio, around each class's most confident events first.
    """
    if not megabytes >= 0:
        raise EarmarkError(f"--megabytes cannot be {megabytes}")
    if not events.recordings:  # a table without rows: nothing was found anywhere
        events = events.take([-1] * len(audio), names=list(audio))
    if truth is not None:
        from earmark.reviewing.assessment import assess, paired  # loads numba and matplotlib

        events, truth = paired(events, truth, list(audio))
    recordings = Recordings(_paths(events.recordings, audio))
    events = _with_durations(events, recordings)
    rows, assessment = (Rows.of(events), None) if truth is None else assess(events, truth)
    data = describe(rows.events, _recorded(rows.events, recordings), scores)

    wanted = _wanted(rows, data["durations"], data["margin"])
    stretches = choose_stretches(wanted, recordings, data["margin"] / 2, megabytes * 1e6)
    excerpts = encode_excerpts(stretches, recordings)
    sounds = [excerpt.pop("ogg") for excerpt in excerpts]
    curves = [] if scores is None else list(_curves(rows.events, scores, stretches, data["durations"]))
    data |= {"id": _identity(rows), "storedRate": STORED_RATE, "excerpts": excerpts, "curves": curves}
    page = render(
        title=Path(output.path).stem,
        data=data,
        columns=b64encode(pack(rows)).decode(),
        sounds=sounds,
        assessment=assessment,
        left_out=rows.left_out,
    )
    with output.file() as draft:
        draft.write_text(page, encoding="utf-8")
    log.info("Wrote %s (%.1f MB)", output.path, len(page) / 1e6)


def _paths(names: tuple[str, ...], audio: Mapping[str, Path]) -> list[Path | None]:
    known = list(audio.values())
    paths = [known[index] if index >= 0 else None for index in match_recordings(names, list(audio), by_stem=True)]
    if missing := [name for name, path in zip(names, paths, strict=True) if path is None]:
        if len(missing) == len(names):
            raise EarmarkError(f"the events are of {some_of(missing, 3)}, but the audio is {some_of(audio, 3)}")
        log.warning("There is no audio for %d recordings: %s", len(missing), some_of(missing))
    return paths


def _with_durations(events: Events, recordings: Recordings) -> Events:
    if events.durations is not None:
        return events
    known = [info.duration for index in range(len(events.recordings)) if (info := recordings.info(index))]
    return replace(events, durations=np.array(known)) if len(known) == len(events.recordings) else events


def _recorded(events: Events, recordings: Recordings) -> list[Recorded]:
    if events.durations is None:
        durations = [info.duration if info else 1.0 for info in map(recordings.info, range(len(events.recordings)))]
    else:
        durations = events.durations.tolist()
    clocks = known_clocks({path.as_posix(): path for path in recordings.paths if path})
    return [
        Recorded.of(duration, clocks.get(path.as_posix()) if path else None)
        for duration, path in zip(durations, recordings.paths, strict=True)
    ]


def _wanted(rows: Rows, durations: Sequence[float], margin: float) -> Iterator[Stretch]:
    """What to carry, most wanted first: the best events, the view of each (as `viewOf` in view.js has it), the rest."""
    owners, onsets, offsets = rows.events.owners.tolist(), rows.events.onsets, rows.events.offsets
    for row in rows.best(_BEST):
        yield Stretch(owners[row], onsets[row], min(offsets[row], onsets[row] + 2 * margin))
    for row in rows.by_interest():
        if durations[owners[row]] <= 3 * margin:
            yield Stretch(owners[row], 0.0, durations[owners[row]])
        else:
            yield Stretch(owners[row], onsets[row] - margin, min(offsets[row], onsets[row] + 4 * margin) + margin)
    for recording, duration in enumerate(durations):
        for start in np.arange(0, duration, 6 * margin):
            yield Stretch(recording, start, start + 6 * margin)


def _curves(
    events: Events, scores: Scores, carried: Sequence[Stretch], durations: Sequence[float]
) -> Iterator[JsonObject]:
    curves = Curves(scores, events.recordings)
    if scores.values.size <= _ALL_SCORES:
        for recording, duration in enumerate(durations):
            yield from curves.of(Stretch(recording, 0.0, duration), scores.classes)
        return
    if events.detected is not None and events.confidences is not None:
        events = events.where(events.detected | (events.confidences >= _WORTH_A_CURVE))
    for stretch in carried:
        rows = slice(*events.bounds[stretch.recording : stretch.recording + 2])
        labels = events.labels[rows][(events.onsets[rows] < stretch.stop) & (events.offsets[rows] > stretch.start)]
        yield from curves.of(stretch, {events.classes[label] for label in labels})


def _identity(rows: Rows) -> str:
    """What a browser files the decisions under. A page that is made again for the same boxes finds them again."""
    boxes = rows.events.where(rows.kinds != Kind.TRUTH)
    digest = hashlib.sha256(json.dumps([boxes.recordings[owner] for owner in np.unique(boxes.owners)]).encode())
    digest.update(np.round(np.sort(boxes.onsets + boxes.offsets), 6).tobytes())
    return digest.hexdigest()[:16]
