"""How much of a recording its labels speak for."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events, Span
from earmark.core.limits import MAX_SECONDS

TO_THE_END = float(MAX_SECONDS)
"""Where a span ends that stands for "all but these gaps", which nobody has said of the recording's end."""
ANSWERS = ("all", "until-last")
"""To the question of what was reviewed, besides a table of spans."""
_LONG_TAIL = 60


def less(spans: Sequence[Span], gaps: Sequence[Span], classes: Sequence[str], events: Sequence[Span]) -> list[Span]:
    """Reviewed spans without the gaps. A gap with a label is one for that class alone, and `events` are no part of any.

    >>> less([Span(0, 9)], [Span(2, 4)], ["dog"], [Span(3, 5, "dog")])
    [Span(onset=0, offset=2, label=None), Span(onset=4, offset=9, label=None), Span(onset=3, offset=5, label='dog')]
    """

    def of(label: str | None, listed: Sequence[Span]) -> list[Span]:
        return [span for span in listed if span.label in (None, label)]

    kept = shared = list(_outside(of(None, spans), gaps))
    for label in classes if any(span.label for span in (*spans, *gaps)) else ():
        of_class = set(_outside(of(label, spans), of(label, gaps))).difference(shared)
        kept = kept + [span._replace(label=label) for span in sorted(of_class)]
    return kept + [
        event
        for event in events
        if _overlaps(event, of(event.label, gaps)) and _overlaps(event, of(event.label, spans))
    ]


def until_last(labels: Events) -> dict[str, list[Span]]:
    """For each recording with events of which nobody has said how far it was reviewed: up to the last one's end."""
    clipped = {}
    for name, rows in _open_ended(labels, range(len(labels.recordings))):
        end, spans = float(labels.offsets[rows].max()), labels.reviewed.get(name, [Span(0.0, TO_THE_END)])
        clipped[name] = [span._replace(offset=min(span.offset, end)) for span in spans if span.onset < end]
    return clipped


def unfinished(labels: Events, durations: Floats) -> list[str]:
    """Those with an empty tail of over a minute that is also far longer than any pause between their labels."""
    names, lengths = [], dict(zip(labels.recordings, durations.tolist(), strict=True))
    for name, rows in _open_ended(labels, np.flatnonzero(durations > _LONG_TAIL).tolist()):
        reached = np.maximum.accumulate(np.append(0, labels.offsets[rows]))
        longest_pause = (labels.onsets[rows] - reached[:-1]).max()
        if lengths[name] - reached[-1] > max(_LONG_TAIL, 3 * longest_pause):
            names.append(name)
    return names


def refuse_unfinished(names: Collection[str]) -> None:
    """Going on could take unlabelled sounds for silence."""
    if names:
        raise EarmarkError(
            f"the labels stop long before the end of {some_of(names, 3)}. Was the rest reviewed?\n"
            "If so, pass --labelled all; if not, --labelled until-last, or a table of the reviewed spans."
        )


def _open_ended(labels: Events, among: Iterable[int]) -> Iterator[tuple[str, slice]]:
    for index in among:
        name, rows = labels.recordings[index], slice(*labels.bounds[index : index + 2])
        spans = labels.reviewed.get(name)
        if rows.stop > rows.start and (spans is None or any(span.offset == TO_THE_END for span in spans)):
            yield name, rows


def _outside(spans: Iterable[Span], gaps: Iterable[Span]) -> Iterator[Span]:
    ordered = sorted(gap[:2] for gap in gaps if gap.onset < gap.offset)
    for start, end, _ in spans:
        for onset, offset in [*ordered, (end, end)]:
            if start < min(onset, end):
                yield Span(start, min(onset, end))
            start = max(start, offset)


def _overlaps(event: Span, spans: Iterable[Span]) -> bool:
    return any(span.onset < event.offset and event.onset < span.offset for span in spans)
