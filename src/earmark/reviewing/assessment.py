"""The part of the page that needs the truth: each row's verdict, the metrics and their pictures."""

import io
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from earmark.core.events import Events
from earmark.core.names import match_recordings
from earmark.metrics.evaluation import covering, measure
from earmark.metrics.judgement import Judgement, judge_boxes
from earmark.metrics.outputs import SystemOutput
from earmark.metrics.results import Evaluation
from earmark.plots.colours import colour_of
from earmark.plots.curves import draw_psd_roc
from earmark.reviewing.rows import Kind, Rows

_TITLES = {
    "psds1": "PSDS1",
    "psds2": "PSDS2",
    "intersection_precision": "Precision",
    "intersection_recall": "Recall",
    "intersection_f1": "Intersection F1",
    "collar_f1": "Collar F1",
    "segment_f1": "Segment F1",
}
_SIZE = (4.6, 4.2)
_BINS = 10


class Assessment(NamedTuple):
    """Text and pictures, ready for the template."""

    figures: dict[str, tuple[str, str]]
    """By title: with all classes' events pooled, and as the mean of the classes."""
    columns: list[str]
    per_class: dict[str, list[str]]
    pictures: dict[str, str]
    """PNG in base 64, by description."""


def paired(events: Events, truth: Events, audio: Sequence[str]) -> tuple[Events, Events]:
    """Both over the same recordings. Those of the truth that have neither events nor audio are of another job."""
    known = [match_recordings(truth.recordings, names, by_stem=True) >= 0 for names in (events.recordings, audio)]
    if (ours := known[0] | known[1]).any():
        truth = truth.take(np.flatnonzero(ours))
    return covering([events], truth, subset=False)[0], truth


def assess(events: Events, truth: Events) -> tuple[Rows, Assessment]:
    """The page's rows, with the true events among them, and what it says about them."""
    output = SystemOutput.of_events(events)
    has_psds = output.kind == "candidates" and (events.durations is not None or truth.durations is not None)
    result = measure(output, truth, [name for name in _TITLES if has_psds or not name.startswith("psds")])
    fates = judge_boxes(events, truth)
    rows = _rows(events, fates)

    pictures = {}
    if events.confidences is not None:
        pictures["Precision over recall, per class"] = _draw_precision_recall(events, fates)
        pictures["The share of boxes that are right, by confidence"] = _draw_reliability(events, fates)
    if has_psds:
        pictures["PSD-ROC curves"] = _draw_psd_roc(result, events.classes)
    per_class = {}
    for label, name in enumerate(events.classes):
        figures = result.per_class.get(name, {})  # a class without true events has counts only
        per_class[name] = _counts(rows, label) + [_figure(figures, metric) for metric in result]
    return Rows.of(rows.events, rows.kinds), Assessment(
        figures={_TITLES[metric]: (_figure(result.micro, metric), _figure(result, metric)) for metric in result},
        columns=["True events", "Missed", "False alarms", *(_TITLES[metric] for metric in result)],
        per_class=per_class,
        pictures={name: _png(figure) for name, figure in pictures.items()},
    )


def _figure(figures: Mapping[str, float], metric: str) -> str:
    return f"{figures[metric]:.3f}" if metric in figures else "–"


def _rows(events: Events, fates: Judgement) -> Rows:
    """The boxes and the true events as one set."""
    assert fates.truth.confidences is not None
    detected = np.ones(len(events), bool) if events.detected is None else events.detected
    # A true event is found if the weakest detected box of its class is at or below the level that finds it.
    weakest = np.full(len(events.classes), np.inf)
    np.minimum.at(weakest, events.labels[detected], 1 if events.confidences is None else events.confidences[detected])
    found = fates.truth.confidences >= weakest[fates.truth.labels]
    parts = [replace(events, detected=detected), replace(fates.truth, detected=found)]
    kinds = np.append(np.array([Kind.FALSE_ALARM, Kind.HIT, Kind.BOX])[fates.verdicts], np.full(len(found), Kind.TRUTH))
    # The order in which `join` puts the rows.
    keys = [np.concatenate([getattr(part, key) for part in parts]) for key in ("labels", "offsets", "onsets", "owners")]
    return Rows(Events.join(parts), kinds[np.lexsort(keys)], left_out=0)


def _counts(rows: Rows, label: int) -> list[str]:
    assert rows.events.detected is not None
    of_class = rows.events.labels == label
    kinds, detected = rows.kinds[of_class], rows.events.detected[of_class]
    marked = kinds == Kind.TRUTH, (kinds == Kind.TRUTH) & ~detected, (kinds == Kind.FALSE_ALARM) & detected
    return [f"{np.count_nonzero(marks):,}" for marks in marked]


def _draw_precision_recall(events: Events, fates: Judgement) -> Figure:
    assert events.confidences is not None
    assert fates.truth.confidences is not None
    figure = Figure(figsize=_SIZE, layout="constrained")
    axes = figure.subplots()
    for label in np.unique(fates.truth.labels).tolist():
        finding = np.sort(fates.truth.confidences[fates.truth.labels == label])
        false = np.sort(events.confidences[(events.labels == label) & (fates.verdicts == 0)])
        levels = np.unique(finding[np.isfinite(finding)])
        hits, alarms = (len(values) - np.searchsorted(values, levels) for values in (finding, false))
        axes.plot(hits / len(finding), hits / (hits + alarms), ".-", markersize=3, linewidth=1, color=colour_of(label))
    axes.set(title="Precision and recall", xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    return figure


def _draw_reliability(events: Events, fates: Judgement) -> Figure:
    """Where confidence means what it says, the points lie on the diagonal."""
    assert events.confidences is not None
    judged = (fates.verdicts >= 0) & np.isfinite(events.confidences)
    confidences = events.confidences[judged]
    edges = np.linspace(confidences.min(initial=0), confidences.max(initial=1), _BINS + 1)
    counts, sums, right = (
        np.histogram(confidences, edges, weights=weights)[0] for weights in (None, confidences, fates.verdicts[judged])
    )
    points = sums[counts > 0] / counts[counts > 0], right[counts > 0] / counts[counts > 0]
    figure = Figure(figsize=_SIZE, layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], linestyle=":", color="grey")
    axes.plot(*points, "o-", color="black")
    for count, x, y in zip(counts[counts > 0], *points, strict=True):
        axes.annotate(f"{count:,}", (x, y), xytext=(-2, 7), textcoords="offset points", ha="center", fontsize=8)
    axes.set(title="Reliability (with boxes per point)", xlabel="Confidence", ylabel="Share of boxes that are right")
    axes.grid(alpha=0.3)
    return figure


def _draw_psd_roc(result: Evaluation, classes: Sequence[str]) -> Figure:
    colours = [colour_of(classes.index(name)) for name in result.class_curves]
    with rc_context({"axes.prop_cycle": cycler(color=colours)}):
        figure = draw_psd_roc({"psds1": result.curves["psds1"]}, result.class_curves)
    figure.set_size_inches(_SIZE[0] * 1.4, _SIZE[1])
    figure.axes[0].set_title("PSD-ROC (PSDS1)")
    return figure


def _png(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=130)
    return b64encode(file.getvalue()).decode()
