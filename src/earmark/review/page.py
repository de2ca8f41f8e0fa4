"""The review page: one HTML file that opens from disk. Its script and style are the files in `assets`."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events
from earmark.core.names import match_recordings
from earmark.core.scores import Scores
from earmark.formats.replacing import Output
from earmark.formats.tables.rows import TIME_DECIMALS
from earmark.plots.colours import CLASS_COLOURS
from earmark.review import MEGABYTES
from earmark.review.excerpts import STORED_RATE, Recordings, Stretch, choose_stretches, encode_curves, encode_excerpts
from earmark.review.rows import Kind, Rows

log = logging.getLogger(__name__)

_SCRIPTS = ("store", "sound", "spectrogram", "viewer", "list", "counts", "main")
# Up to this many scores, every recording has its curves, whether or not the page has its audio.
_ALL_SCORES = 2_000_000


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

    The page carries about `megabytes` of audio, around each class's most confident events first. It plays the rest
    from the files in `audio`.
    """
    if not megabytes >= 0:
        raise EarmarkError(f"--megabytes cannot be {megabytes}")
    if not events.recordings:  # a table without rows: nothing was found anywhere
        events = events.take([-1] * len(audio), names=list(audio))
    destination = output.path
    if truth is not None:
        from earmark.review.assessment import assess, paired  # loads numba and matplotlib

        events, truth = paired(events, truth, list(audio))
    names = events.recordings
    recordings = Recordings(_paths(names, audio))
    events = _with_durations(events, recordings)
    rows, assessment = (Rows.of(events), None) if truth is None else assess(events, truth)
    durations = _extents(rows.events, recordings)
    classes = list(dict.fromkeys([*rows.events.classes, *(() if scores is None else scores.classes)]))

    # A view shows an event with this much on both sides: seconds for a dog, a fraction of one for a bat.
    decided = rows.events.decided()
    lengths = decided.offsets - decided.onsets
    margin = float(np.clip(np.round(6 * np.median(lengths)), 0.5, 5)) if len(lengths) else 5.0
    stretches = choose_stretches(_wanted(rows, durations, margin), recordings, margin / 2, megabytes * 1e6)
    excerpts = encode_excerpts(stretches, recordings)
    curves = []
    if scores is not None:
        if scores.values.size <= _ALL_SCORES:
            stretches = [Stretch(recording, 0.0, duration) for recording, duration in enumerate(durations)]
        curves = list(encode_curves(stretches, scores, match_recordings(names, scores.recordings).tolist(), classes))

    sounds = [excerpt.pop("ogg") for excerpt in excerpts]
    data = {
        "id": _identity(rows),
        "classes": classes,
        "colours": CLASS_COLOURS,
        "names": names,
        "durations": np.round(durations, 3).tolist(),
        "links": [path and _link(path, Path(destination)) for path in recordings.paths],
        "margin": margin,
        "storedRate": STORED_RATE,
        "areCandidates": events.detected is not None,
        "rows": _columns(rows),
        "excerpts": excerpts,
        "curves": curves,
    }
    page = _render(
        title=Path(destination).stem, data=data, sounds=sounds, assessment=assessment, left_out=rows.left_out
    )
    with output.file() as draft:
        draft.write_text(page, encoding="utf-8")
    log.info("Wrote %s (%.1f MB)", destination, len(page) / 1e6)


def _render(**content: Any) -> str:
    assets = files("earmark.review") / "assets"
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    script = "\n".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    template = environment.from_string((assets / "page.html").read_text("utf-8"))
    return template.render(style=(assets / "page.css").read_text("utf-8"), script=script, **content)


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


def _extents(events: Events, recordings: Recordings) -> Floats:
    """How much of each recording there is to show: its audio, and any event past the end."""
    if events.durations is None:
        infos = map(recordings.info, range(len(events.recordings)))
        extents = np.array([info.duration if info else 1.0 for info in infos])
    else:
        extents = events.durations.astype(np.float64)
    np.maximum.at(extents, events.owners, events.offsets)
    return extents


def _wanted(rows: Rows, durations: Floats, margin: float) -> Iterator[Stretch]:
    """What to carry, most wanted first: the view of each event (as `viewOf` in viewer.js has it), then all the rest."""
    owners, onsets, offsets = rows.events.owners, rows.events.onsets, rows.events.offsets
    for row in rows.by_interest():
        recording = int(owners[row])
        if durations[recording] <= 3 * margin:
            yield Stretch(recording, 0.0, durations[recording])
        else:
            yield Stretch(recording, onsets[row] - margin, min(offsets[row], onsets[row] + 4 * margin) + margin)
    for recording, duration in enumerate(durations):
        for start in np.arange(0, duration, 6 * margin):
            yield Stretch(recording, start, start + 6 * margin)


def _columns(rows: Rows) -> dict[str, Any]:
    events, confidences = rows.events, rows.events.confidences
    return {
        "recording": events.owners.tolist(),
        "onset": np.round(events.onsets, TIME_DECIMALS).tolist(),
        "offset": np.round(events.offsets, TIME_DECIMALS).tolist(),
        "label": events.labels.tolist(),
        "confidence": None
        if confidences is None
        else np.round(np.clip(confidences.astype(float), -99, 99), 5).tolist(),
        "detected": None if events.detected is None else events.detected.astype(int).tolist(),
        "kind": rows.kinds.tolist(),
    }


def _identity(rows: Rows) -> str:
    """What a browser files the decisions under. A page that is made again for the same boxes finds them again."""
    boxes = rows.events.where(rows.kinds != Kind.TRUTH)
    digest = hashlib.sha256(json.dumps([boxes.recordings[owner] for owner in np.unique(boxes.owners)]).encode())
    digest.update(np.round(np.sort(boxes.onsets + boxes.offsets), 6).tobytes())
    return digest.hexdigest()[:16]


def _link(audio: Path, page: Path) -> str:
    """Relative where possible, so that the page and the audio can move together."""
    try:
        return quote(os.fsencode(Path(os.path.relpath(audio, page.resolve().parent)).as_posix()))
    except ValueError:  # on another drive
        return audio.absolute().as_uri()
