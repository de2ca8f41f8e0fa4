"""What the rows of a table mean. Every format is read into a table, so labels are checked here and only here."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from unicodedata import normalize

import numpy as np

from earmark.core.arrays import Bools, Floats
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events, Span
from earmark.core.label_options import LabelReading, listed
from earmark.core.limits import MAX_CLASSES, MAX_NAME_LENGTH, MAX_SECONDS, check_count, too_long
from earmark.core.names import as_typed, has_audio_suffix, recording_id
from earmark.formats.events.meanings import UNSURE
from earmark.formats.tables.table import MISSING, ROLES, NotLabelsError, Table, is_time, plain

_YES, _NO = {"true", "t", "yes", "y", "1", "1.0"}, {"false", "f", "no", "n", "0", "0.0"}
# Columns of text that never hold the class.
_REMARKS = {"note", "notes", "comment", "comments", "remark", "remarks", "index", "id", "unnamed_0"}
_ALWAYS_READ = set(ROLES.values()) - {"filename", "duration", "event_label", "confidence", "channel"}
_WRONG_LABELS = {
    "": 'the event has no label: give a --default-label, or count such events as not reviewed with --unsure ""',
    '"': "the label is a ditto mark: write it out",
}


def events_of(table: Table, own_name: str, reading: LabelReading, *, with_remarks: bool = False) -> Events:
    """The events, tags and reviewed spans in a table. Without a column of names, it is about `own_name`."""
    timed = table.find("onset") is not None
    has_labels = any(map(table.headers_for, ("event_label", "event_labels")))
    if not (timed or has_labels or table.find("reviewed_onset") or any(map(table.headers_like, reading.label_columns))):
        raise NotLabelsError(f"{table.source}: there are no times and no labels, only {some_of(table.columns, 12)}")
    if not timed and _seems_timed(table):
        table.require("onset")
    if "NOT_PRESENT" in table.columns.get("present", ()):
        raise EarmarkError(f"{table.source}: this is AudioSet's table of frames; use audioset_eval_strong.tsv")
    names = names_of(table, own_name)
    onsets, offsets = times_of(table) if timed else (table.numbers(None), table.numbers(None))
    is_event = ~np.isnan(onsets)
    label_headers = _label_headers(table, reading, timed)
    labels = _labels(table, *label_headers)
    tags = _tags(table, names, label_headers, timed)
    if timed:
        for row in np.flatnonzero(~is_event).tolist():
            if labels[row].lower() not in MISSING:
                raise table.error(row, f"the event '{labels[row]}' has no onset and no offset")
    if table.headers_like("unsure") and table.find("reviewed_onset"):
        labels = [UNSURE if is_unsure else label for label, is_unsure in zip(labels, unsure_of(table), strict=True)]
    marks = is_event.tolist()
    labels = list(compress(labels, marks))
    if "" in (distinct := set(labels)):
        distinct = set(labels := _filled(labels, (onsets == offsets)[is_event], reading))
    if "" in distinct and not label_headers:
        raise EarmarkError(f"{table.source}: no column holds labels; add 'event_label', or give a --default-label")
    for wrong, cause in _WRONG_LABELS.items():
        if wrong in distinct:
            raise table.error(np.flatnonzero(is_event)[labels.index(wrong)], cause)

    reviewed = spans_of(table, names, "reviewed_") if table.find("reviewed_onset") else {}
    recordings = {name: index for index, name in enumerate(dict.fromkeys(names or [own_name]))}
    spanned = {span.label for spans in reviewed.values() for span in spans if span.label}
    classes = {name: index for index, name in enumerate(sorted({*distinct, *spanned}.union(*tags.values())))}
    check_count(len(classes), MAX_CLASSES, "different labels", table.source)
    if damaged := [name for name in (*recordings, *classes) if "\0" in name]:
        raise EarmarkError(f"{table.source}: {damaged[0]!r} has a zero byte in it, so the file is damaged")
    low_hz, high_hz = _band(table, is_event)
    confidences, (channel_header, channels) = _confidences(table, is_event), _channels(table, is_event)
    used = {channel_header, None if confidences is None else table.find("confidence")}
    used |= {None if table.find("offset") else table.find("duration")} if with_remarks else set()
    return Events.from_columns(
        np.fromiter(map(recordings.__getitem__, compress(names, marks)), np.int64),
        onsets[is_event],
        offsets[is_event],
        np.fromiter(map(classes.__getitem__, labels), np.int64),
        recordings=list(recordings),
        classes=list(classes),
        confidences=confidences,
        detected=_detected(table, is_event),
        low_hz=low_hz,
        high_hz=high_hz,
        channels=channels,
        remarks=_remarks(table, used, labels, is_event) if with_remarks else None,
        reviewed=reviewed,
        tags=tags,
    )


def names_of(table: Table, own_name: str | None = None) -> list[str]:
    """Each row's recording."""
    headers = table.headers_for("filename") or [
        header for header in table.columns if any(has_audio_suffix(cell) for cell in table.columns[header][:1])
    ]
    if not headers and own_name is not None:
        return [own_name] * len(table)
    # Of a name and a path, the one that tells more recordings apart.
    names = max(map(table.texts, headers or [table.require("filename")]), key=lambda texts: len(set(texts)))
    if "" in names:
        raise table.error(names.index(""), "the file name is missing")
    spelling = one_spelling(names)
    check_count(max(map(len, spelling), default=0), MAX_NAME_LENGTH, "characters in a file name", table.source)
    return names if all(map(str.__eq__, spelling, spelling.values())) else [spelling[name] for name in names]


def one_spelling(names: Iterable[str]) -> dict[str, str]:
    """For each name, how to write its recording: `x` becomes `x.wav` where both occur, but `x.flac` is another."""
    first: dict[str, str] = {}
    spelling = {name: first.setdefault(normalize("NFC", name), name) for name in dict.fromkeys(names)}
    with_extension = defaultdict(list)
    for name in first.values():
        if has_audio_suffix(name):
            with_extension[recording_id(name)].append(name)
    for name in spelling:
        if not has_audio_suffix(name) and len(full := with_extension.get(recording_id(name), [])) == 1:
            spelling[name] = full[0]
    return spelling


def times_of(table: Table, prefix: str = "", *, latest: float = MAX_SECONDS) -> tuple[Floats, Floats]:
    """Each row's onset and offset: both NaN, or both in order and before `latest`."""
    onsets = table.numbers(table.require(prefix + "onset"))
    offsets: Floats
    if not prefix and table.find("offset") is None and table.find("duration"):
        with np.errstate(over="ignore", invalid="ignore"):  # such times are refused below
            offsets = np.round(onsets + table.numbers(table.find("duration")), 9)
    else:
        offsets = table.numbers(table.require(prefix + "offset"))
    for wrong, cause in (
        (np.isnan(onsets) & ~np.isnan(offsets), "there is an offset, {1}, but no onset"),
        (~np.isnan(onsets) & np.isnan(offsets), "there is an onset, {0}, but no offset"),
        (np.isinf(onsets) | np.isinf(offsets), "the times {0} and {1} must be finite"),
        (offsets < onsets, "the offset {1} is before the onset {0}"),
        (onsets < 0, "the onset {0} is before the start of the recording"),
    ):
        if wrong.any():
            row = int(wrong.argmax())
            raise table.error(row, cause.format(onsets[row], offsets[row]))
    if (late := offsets >= latest).any():
        raise table.error(int(late.argmax()), too_long("the offset", offsets[late][0]))
    return onsets, offsets


def spans_of(table: Table, names: Sequence[str], prefix: str = "") -> dict[str, list[Span]]:
    """The reviewed spans of each recording that has any, from the columns whose names start with `prefix`."""
    onsets, offsets = times_of(table, prefix, latest=np.inf)  # any large number may stand for "to the end"
    labels = _labels(table, table.find(prefix + "label" if prefix else "event_label"))
    spans: dict[str, list[Span]] = {}
    for row in np.flatnonzero(~np.isnan(onsets)).tolist():
        kept = spans.setdefault(names[row], [])
        if offsets[row] > onsets[row]:
            kept.append(Span(float(onsets[row]), float(offsets[row]), labels[row] or None))
    return spans


def unsure_of(table: Table) -> list[bool]:
    """Whether each row of a review is marked as unsure."""
    denials = _NO | MISSING  # and not the words for yes, which a spreadsheet translates
    return [cell.lower() not in denials for cell in table.first_texts(table.headers_like("unsure"))]


def _seems_timed(table: Table) -> bool:
    """Whether a table without onsets has times under other names, and so must not pass for weak labels."""
    numeric = [header for header in other_headers(table) if any(map(is_time, table.texts(header)))]
    return len(numeric) > 1 or any("time" in plain(header) for header in numeric) or bool(table.find("offset"))


def other_headers(table: Table) -> list[str]:
    """Those that could be anything."""
    return [header for header in table.columns if plain(header) not in ROLES.keys() | _REMARKS]


def holds_words(texts: Sequence[str]) -> bool:
    return any(text and not is_time(text) and not has_audio_suffix(text) for text in texts)


def _labels(table: Table, *headers: str | None) -> list[str]:
    texts = table.first_texts(list(filter(None, headers)))
    spelling = {text: as_typed(text) for text in set(texts)}
    return texts if all(map(str.__eq__, spelling, spelling.values())) else list(map(spelling.__getitem__, texts))


def _label_headers(table: Table, reading: LabelReading, timed: bool) -> list[str]:
    if chosen := [header for name in reading.label_columns for header in table.headers_like(name)[:1]]:
        return chosen
    if reading.label_columns and not reading.of_detections and not table.headers_like("event_label"):
        if not len(table) or table.find("event_labels"):
            return []
        wanted = "' or '".join(reading.label_columns)
        raise EarmarkError(f"{table.source}: there is no column '{wanted}', only {some_of(table.columns, 12)}")
    usual = table.headers_for("event_label") or (table.headers_for("event_labels") if timed else [])
    if len(usual) == 1 and (plain(usual[0]) == "event_label" or any(table.texts(usual[0]))):
        return usual
    if not usual and not timed:
        return []
    # Columns that say the same thing are one candidate.
    candidates = {texts: header for header in usual if any(texts := tuple(table.texts(header)))}
    if not candidates:
        candidates = {
            texts: header for header in other_headers(table) if holds_words(texts := tuple(table.texts(header)))
        }
    if len(candidates) > 1:
        raise EarmarkError(
            f"{table.source}: the labels could be in any of {some_of(candidates.values(), 12)};"
            " choose with --label-column"
        )
    return list(candidates.values())


def _filled(labels: list[str], is_point: Bools, reading: LabelReading) -> list[str]:
    """A mark without a length or a label may be only a bookmark, which is no reason to refuse the file."""
    blank = reading.default_label or UNSURE * ("" in listed(reading.unsure))
    bookmark = blank or UNSURE * (not reading.point_length)
    return [label or (bookmark if point else blank) for label, point in zip(labels, is_point.tolist(), strict=True)]


def _channels(table: Table, is_event: Bools) -> tuple[str | None, Floats | None]:
    """The column, if it counts channels from 1, and its numbers, if any is not the first."""
    cells = set(table.texts(header := table.find("channel"))) - {""} if table.find("channel") else {"no"}
    if not all(re.fullmatch(r"[1-9]\d{0,3}(\.0)?", cell) for cell in cells - {"nan"}):
        return None, None
    channels = table.numbers(header)[is_event]
    return header, channels if (channels > 1).any() else None


def _remarks(table: Table, used: set[str | None], labels: list[str], is_event: Bools) -> list[dict[str, str]] | None:
    """Each event's cells in the columns that were not read, other than a copy of the labels or the rows' numbers."""
    used |= {table.find(role) for role in _ALWAYS_READ} | {*table.headers_like("unnamed_0")}
    names, marks = names_of(table, ""), is_event.tolist()
    columns = {header: table.texts(header) for header in (*table.columns, *table.remarks) if header not in used}
    kept = {header: list(compress(cells, marks)) for header, cells in columns.items() if cells != names and any(cells)}
    kept = {header: cells for header, cells in kept.items() if cells != labels}
    return [dict(zip(kept, cells, strict=True)) for cells in zip(*kept.values(), strict=True)] if kept else None


def _tags(table: Table, names: Sequence[str], label_headers: list[str], timed: bool) -> dict[str, frozenset[str]]:
    """Weak labels: a list in a cell, as DESED has them, or one label per row in a table without times."""
    lists = table.find("event_labels")
    tags: dict[str, set[str]] = defaultdict(set)
    if lists not in (None, *label_headers):
        for row, (name, cell) in enumerate(zip(names, _labels(table, lists), strict=True)):
            if len(cell) > csv.field_size_limit():
                raise table.error(row, f"the list of tags has {len(cell):,} characters")
            if cell or not timed:
                lines = csv.reader(io.StringIO(cell, newline=""), skipinitialspace=True)
                tags[name].update(tag.strip() for line in lines for tag in line)
    if label_headers and not timed:
        for name, label in zip(names, _labels(table, *label_headers), strict=True):
            tags[name].add(label)
    return {name: frozenset(labels - {""}) for name, labels in tags.items()}


def _confidences(table: Table, is_event: Bools) -> Floats | None:
    header = table.find("confidence")
    # A column such as 'Confidence' with 'high' and 'low' in it is somebody's remark, unless the rows are candidates.
    if header is None or not (table.find("detected") or table.has_numbers(header) or not is_event.any()):
        return None
    values = table.numbers(header)
    if (missing := is_event & np.isnan(values)).any():
        if table.find("detected"):
            raise table.error(int(missing.argmax()), "the candidate's confidence is missing or NaN")
        return None
    return values[is_event]


def _detected(table: Table, is_event: Bools) -> list[bool] | None:
    if (header := table.find("detected")) is None:
        return None
    cells, rows = table.texts(header), np.flatnonzero(is_event).tolist()
    meanings = {cell: cell.lower() in _YES for cell in set(cells) if cell.lower() in _YES | _NO}
    for row in rows:
        if cells[row] not in meanings:
            raise table.error(row, f"{header} must be true or false, not '{cells[row].lower()}'")
    return [meanings[cells[row]] for row in rows]


def _band(table: Table, is_event: Bools) -> tuple[Floats | None, Floats | None]:
    low, high = (table.numbers(table.find(role))[is_event] for role in ("low_hz", "high_hz"))
    return (None, None) if np.isnan(low).all() and np.isnan(high).all() else (low, high)
