"""Metrics by name. Options follow a colon, as in `segment_f1:length=0.5` or `psds1:max_efpr=50,alpha_st=0`."""

from collections.abc import Iterator
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any, get_args

from earmark.core.errors import EarmarkError, some_of
from earmark.core.median_filter import MEDIAN_LENGTHS
from earmark.core.options import from_options
from earmark.metrics.criteria import Clip, Collar, Criterion, Intersection, Iou, Segment
from earmark.metrics.event_measures import EdgeError, FalseAlarmRate, SequenceErrorRate
from earmark.metrics.measures import Auroc, AveragePrecision, Decision, Figure, Measure
from earmark.metrics.psds import Psds

CRITERIA: dict[str, Criterion] = {
    "collar": Collar(),
    "intersection": Intersection(),
    "iou": Iou(),
    "segment": Segment(),
    "clip": Clip(),
}


def _named() -> Iterator[tuple[str, Measure]]:
    for name, psds in (("psds1", Psds()), ("psds2", Psds(Intersection(0.1, 0.1, 0.3), alpha_ct=0.5))):
        yield name, psds
        yield f"{name}_non_oracle", replace(psds, oracle=False)
        yield f"{name}_50_thresholds", replace(psds, thresholds=50)
        yield f"{name}_filter_independent", replace(psds, median_lengths=MEDIAN_LENGTHS)
    for name, criterion in CRITERIA.items():
        for figure in get_args(Figure):
            yield f"{name}_{figure}", Decision(criterion, figure)
            yield f"{name}_{figure}_best", Decision(criterion, figure, best=True)
        yield f"{name}_average_precision", AveragePrecision(criterion)
        if isinstance(criterion, Segment | Clip):
            yield f"{name}_auroc", Auroc(criterion)
            yield f"{name}_partial_auroc", Auroc(criterion, max_fpr=0.1)
    yield "sequence_error_rate", SequenceErrorRate()
    yield "false_alarms_per_hour", FalseAlarmRate()
    for edge in ("edge", "onset", "offset"):
        yield f"{edge}_error", EdgeError(figure=edge)


MEASURES = dict(_named())

USUAL = (
    "psds1",
    "psds2",
    *(f"{name}_{figure}" for name in CRITERIA if name != "iou" for figure in (*get_args(Figure), "f1_best")),
    *(f"{name}_{area}" for name in ("segment", "clip") for area in ("average_precision", "auroc", "partial_auroc")),
)
"""What `evaluate` reports unless told otherwise, as far as its input allows."""


def measure_named(text: str) -> Measure:
    """The measure that a name and its options mean.

    >>> measure_named("segment_f1:length=0.5").criterion
    Segment(length=0.5)
    """
    name, _, listed = (part.strip() for part in text.partition(":"))
    if (measure := MEASURES.get(name.lower())) is None:
        close = get_close_matches(name.lower(), MEASURES) or ["psds1", "psds2", "collar_f1", "segment_f1"]
        raise EarmarkError(f"there is no metric {name!r}; try {some_of(close)}")
    if not listed:
        return measure
    given: dict[str, Any] = {}
    for option in listed.split(","):
        key, _, value = (part.strip() for part in option.partition("="))
        given[key] = value.split("/") if key == "median_lengths" else value
    inner, outer = _settings(measure.criterion), _settings(measure)
    if isinstance(measure, SequenceErrorRate):
        inner = {}
    known = [key for key in (*inner, *outer) if key not in ("criterion", "figure")]
    if unknown := [key for key in given if key not in known]:
        raise EarmarkError(f"{name} has no option {some_of(unknown)}; it has {some_of(known, 20) or 'none'}")
    criterion = from_options(type(measure.criterion), {key: given.get(key, inner[key]) for key in inner}, name)
    return from_options(
        type(measure), {key: given.get(key, outer[key]) for key in outer} | {"criterion": criterion}, name
    )


def _settings(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}
