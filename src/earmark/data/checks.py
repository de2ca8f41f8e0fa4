"""What is wrong with a data set."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from earmark.audio.reading import read_blocks
from earmark.core.compiled import in_threads
from earmark.core.errors import EarmarkError
from earmark.core.events import Events, count_examples
from earmark.data.corpus import Corpus
from earmark.data.selection import FEW_EVENTS

SLACK = 0.01
"""Seconds by which an event may pass its recording's end, as rounding makes it."""


class Problem(NamedTuple):
    kind: str
    detail: str
    serious: bool = True
    """False where training and evaluation are right all the same."""


def find_problems(corpora: Mapping[str, Corpus]) -> Iterator[Problem]:
    """Of the corpora by role, in which `train` is one."""
    for corpus in corpora.values():
        yield from (Problem("missing audio", name) for name in corpus.missing)
        yield from (Problem("unreadable audio", message) for message in corpus.unreadable)
        yield from (Problem("labels stop long before the end (see --labelled)", name) for name in corpus.unfinished)
        yield from _out_of_range(corpus.labels)
    yield from _spellings({name for corpus in corpora.values() for name in corpus.labels.classes})
    yield from (Problem("classes that are never labelled as absent", name) for name in corpora["train"].never_absent())
    yield from _scarce(corpora)
    yield from _contents(corpora)


def _out_of_range(labels: Events) -> Iterator[Problem]:
    assert labels.durations is not None
    ends = labels.durations[labels.owners]
    wrong = (labels.offsets > ends + SLACK) | (labels.onsets < 0)
    for event, end in zip(labels.where(wrong), ends[wrong], strict=True):
        detail = f"{event.filename}: {event.event_label} from {event.onset:g} to {event.offset:g} s of {end:g} s"
        if event.onset >= end or event.offset <= 0:
            yield Problem("events outside their recording", detail)
        else:
            yield Problem("events that reach past their recording", detail, serious=False)


def _spellings(classes: set[str]) -> Iterator[Problem]:
    alike = defaultdict(list)
    for name in sorted(classes):
        alike[" ".join(name.casefold().replace("_", " ").split())].append(repr(name))
    yield from (
        Problem("labels that differ only in case or spacing", ", ".join(names)) for names in alike.values() if names[1:]
    )


def _scarce(corpora: Mapping[str, Corpus]) -> Iterator[Problem]:
    labels = corpora["train"].labels
    counts = Counter(dict(zip(labels.classes, count_examples(labels).tolist(), strict=True)))
    for name in sorted({name for corpus in corpora.values() for name in corpus.labels.classes}):
        if counts[name] < FEW_EVENTS:
            yield Problem(
                f"classes with under {FEW_EVENTS} events to train on", f"{name}: {counts[name]}", not counts[name]
            )


def _contents(corpora: Mapping[str, Corpus]) -> Iterator[Problem]:
    files = [
        (
            role,
            name,
            corpus.headers[name].samples,
            bool(corpus.labels.reviewed.get(name, True)) or name in corpus.labels.tags,
        )
        for role, corpus in corpora.items()
        for name in corpus.labels.recordings
    ]
    same = defaultdict(list)
    for (role, name, samples, _), heard in zip(
        files, in_threads(lambda file: _listen(file[1], file[3]), files), strict=True
    ):
        if isinstance(heard, EarmarkError):
            yield Problem("unreadable audio", str(heard))
        elif heard is None:
            yield Problem("digital silence", name, serious=False)
        else:
            same[samples, heard].append((role, name))
    for copies in (copies for copies in same.values() if copies[1:]):
        in_two_splits = len({role for role, _ in copies}) > 1
        detail = " = ".join(f"{name} ({role})" if in_two_splits else name for role, name in copies)
        # Without validation data, one copy may be held out while the other is trained on.
        serious = in_two_splits or "validation" not in corpora
        yield Problem("the same audio in two splits" if in_two_splits else "the same audio twice", detail, serious)


def _listen(path: str, to_the_end: bool) -> bytes | EarmarkError | None:
    """A hash of the first block that is not silent. Unlabelled audio, which may be terabytes, is read no further."""
    heard = None
    try:
        for block in read_blocks(path):
            if heard is None and np.any(block):
                heard = hashlib.sha256(block.tobytes()).digest()
            if heard and not to_the_end:
                break
    except EarmarkError as error:
        return error
    return heard
