"""What the rows of a table mean. Every format is read into a table, so labels are checked here and only here."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from unicodedata import normalize

import numpy as np

from earmark.core.arrays import Bools, Floats
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events, Span
from earmark.core.limits import MAX_CLASSES, MAX_NAME_LENGTH, MAX_SECONDS, check_count, too_long
from earmark.core.names import AUDIO_SUFFIXES, recording_id
from earmark.formats.tables.table import MISSING, ROLES, NotLabelsError, Table, is_number, plain

_YES, _NO = {"true", "t", "yes", "y", "1", "1.0"}, {"false", "f", "no", "n", "0", "0.0"}
# Columns of text that never hold the class.
_REMARKS = {"note", "notes", "comment", "comments", "remark", "remarks", "index", "id", "unnamed_0"}


@dataclass(frozen=True)
class LabelChoice:
    """What a user says about labels where a file does not settle it."""

    column: str | None = None
    default: str | None = None


def events_of(table: Table, own_name: str, choice: LabelChoice) -> Events:
    """The events, tags and reviewed spans in a table. Without a column of names, it is about `own_name`."""
    timed = table.find("onset") is not None
    if not (timed or table.find("reviewed_onset") or any(map(table.headers_for, ("event_label", "event_labels")))):
        raise NotLabelsError(f"{table.source}: there are no times and no labels, only {some_of(table.columns, 12)}")
    if not timed and _seems_timed(table):
        table.require("onset")
    if "NOT_PRESENT" in table.columns.get("present", ()):
        raise EarmarkError(f"{table.source}: this is AudioSet's table of frames; use audioset_eval_strong.tsv")
    names = names_of(table, own_name)
    onsets, offsets = times_of(table) if timed else (table.numbers(None), table.numbers(None))
    is_event = ~np.isnan(onsets)
    label_header = _label_header(table, choice, timed)
    labels = _labels(table, label_header)
    tags = _tags(table, names, label_header, timed)
    if timed:
        for row in np.flatnonzero(~is_event).tolist():
            if labels[row].lower() not in MISSING:
                raise table.error(row, f"the event '{labels[row]}' has no onset and no offset")
    marks = is_event.tolist()
    labels = [label or choice.default or "" for label in compress(labels, marks)]
    if "" in labels:
        if label_header is None:
            raise EarmarkError(
                f"{table.source}: no column holds labels; add 'event_label', or use `earmark convert --default-label`"
            )
        cause = "the event has no label; `earmark convert --default-label NAME` gives one to all that lack it"
        raise table.error(np.flatnonzero(is_event)[labels.index("")], cause)

    reviewed = spans_of(table, names, "reviewed_") if table.find("reviewed_onset") else {}
    recordings = {name: index for index, name in enumerate(dict.fromkeys(names or [own_name]))}
    spanned = {span.label for spans in reviewed.values() for span in spans if span.label}
    classes = {name: index for index, name in enumerate(sorted({*labels, *spanned}.union(*tags.values())))}
    check_count(len(classes), MAX_CLASSES, "different labels", table.source)
    if damaged := [name for name in (*recordings, *classes) if "\0" in name]:
        raise EarmarkError(f"{table.source}: {damaged[0]!r} has a zero byte in it, so the file is damaged")
    low_hz, high_hz = _band(table, is_event)
    return Events.from_columns(
        np.fromiter(map(recordings.__getitem__, compress(names, marks)), np.int64),
        onsets[is_event],
        offsets[is_event],
        np.fromiter(map(classes.__getitem__, labels), np.int64),
        recordings=list(recordings),
        classes=list(classes),
        confidences=_confidences(table, is_event),
        detected=_detected(table, is_event),
        low_hz=low_hz,
        high_hz=high_hz,
        reviewed=reviewed,
        tags=tags,
    )


def names_of(table: Table, own_name: str | None = None) -> list[str]:
    """Each row's recording."""
    headers = table.headers_for("filename") or [
        header for header in table.columns if any(_is_audio(cell) for cell in table.columns[header][:1])
    ]
    if not headers and own_name is not None:
        return [own_name] * len(table)
    # Of a name and a path, the one that tells more recordings apart.
    names = max(map(table.texts, headers or [table.require("filename")]), key=lambda texts: len(set(texts)))
    if "" in names:
        raise table.error(names.index(""), "the file name is missing")
    spelling = one_spelling(names)
    check_count(max(map(len, spelling), default=0), MAX_NAME_LENGTH, "characters in a file name", table.source)
    return [spelling[name] for name in names]


def one_spelling(names: Iterable[str]) -> dict[str, str]:
    """For each name, how to write its recording: `x` becomes `x.wav` where both occur, but `x.flac` is another."""
    first: dict[str, str] = {}
    spelling = {name: first.setdefault(normalize("NFC", name), name) for name in dict.fromkeys(names)}
    with_extension = defaultdict(list)
    for name in first.values():
        if _is_audio(name):
            with_extension[recording_id(name)].append(name)
    for name in spelling:
        if not _is_audio(name) and len(full := with_extension.get(recording_id(name), [])) == 1:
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
        listed = spans.setdefault(names[row], [])
        if offsets[row] > onsets[row]:
            listed.append(Span(float(onsets[row]), float(offsets[row]), labels[row] or None))
    return spans


def _is_audio(name: object) -> bool:
    return isinstance(name, str) and name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def _seems_timed(table: Table) -> bool:
    """Whether a table without onsets has times under other names, and so must not pass for weak labels."""
    unknown = [header for header in table.columns if plain(header) not in ROLES.keys() | _REMARKS]
    numeric = [header for header in unknown if table.has_numbers(header)]
    return len(numeric) > 1 or any("time" in plain(header) for header in numeric) or bool(table.find("offset"))


def _labels(table: Table, header: str | None) -> list[str]:
    # An accent typed on macOS can be a character of its own. It is the same label.
    texts = table.texts(header)
    return list(map({text: normalize("NFC", text) for text in set(texts)}.__getitem__, texts))


def _label_header(table: Table, choice: LabelChoice, timed: bool) -> str | None:
    if choice.column is not None:
        chosen = table.headers_like(choice.column)
        if chosen or list(map(plain, table.columns)).count("event_label"):
            return chosen[0] if chosen else table.find("event_label")
        raise EarmarkError(f"{table.source}: there is no column '{choice.column}', only {some_of(table.columns, 12)}")
    usual = table.headers_for("event_label") or (table.headers_for("event_labels") if timed else [])
    if len(usual) == 1 and (plain(usual[0]) == "event_label" or any(table.texts(usual[0]))):
        return usual[0]
    if not usual and not timed:
        return None
    # Columns that say the same thing are one candidate.
    candidates = {texts: header for header in usual if any(texts := tuple(table.texts(header)))}
    if not candidates:
        others = [header for header in table.columns if plain(header) not in ROLES.keys() | _REMARKS]
        candidates = {texts: header for header in others if _are_words(texts := tuple(table.texts(header)))}
    if len(candidates) > 1:
        raise EarmarkError(
            f"{table.source}: the labels could be in any of {some_of(candidates.values(), 12)}; "
            "call that column 'event_label', or choose it with `earmark convert --label-column`"
        )
    return next(iter(candidates.values()), None)


def _are_words(texts: Sequence[str]) -> bool:
    return any(text and not is_number(text) and not _is_audio(text) for text in texts)


def _tags(table: Table, names: Sequence[str], label_header: str | None, timed: bool) -> dict[str, frozenset[str]]:
    """Weak labels: a list in a cell, as DESED has them, or one label per row in a table without times."""
    listed = table.find("event_labels")
    tags: dict[str, set[str]] = defaultdict(set)
    if listed not in (None, label_header):
        for row, (name, cell) in enumerate(zip(names, _labels(table, listed), strict=True)):
            if len(cell) > csv.field_size_limit():
                raise table.error(row, f"the list of tags has {len(cell):,} characters")
            if cell or not timed:
                lines = csv.reader(io.StringIO(cell, newline=""), skipinitialspace=True)
                tags[name].update(tag.strip() for line in lines for tag in line)
    if label_header is not None and not timed:
        for name, label in zip(names, _labels(table, label_header), strict=True):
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
