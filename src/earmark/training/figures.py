"""What a model's provenance says of how well it does, and of how it compares with the model that it started from."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from earmark.core.events import count_examples
from earmark.core.scores import Scores
from earmark.data.selection import FEW_EVENTS
from earmark.metrics.criteria import Case
from earmark.metrics.intervals import Tally
from earmark.metrics.outputs import SystemOutput
from earmark.metrics.truth import align
from earmark.nn.network import Network
from earmark.postprocessing.tuning import Tuned
from earmark.training.dataset import Dataset
from earmark.training.validation import HeldOut

NO_FIGURES: dict[str, Any] = {"folds": 0, "figures": {}, "per_class": {}, "events": {}}


def held_out_figures(tuned: Tuned, held_out: HeldOut, scores: Scores) -> dict[str, Any]:
    """Figures by intersection over union are pooled over classes, and the others are the classes' mean."""
    result = tuned.held_out or tuned.fitted
    counts = dict(zip(scores.classes, count_examples(held_out.truth).tolist(), strict=True))
    figures = {
        "folds": tuned.folds,
        "metric": tuned.metric,
        "figures": {name: (result.micro if name.startswith("iou_") else result)[name] for name in result},
        "per_class": result.per_class,
        "events": counts,
        "too_few": [name for name, count in counts.items() if count < FEW_EVENTS],
    }
    if len(held_out.truth):
        truth = align(SystemOutput.of_scores(scores), held_out.truth)
        cases = [Case(boxes, truth, label) for label, boxes in tuned.detections.items()]
        figures["interval"] = list(Tally.of(cases).interval)
    return figures


def comparison(data: Dataset, first: Callable[[], Network], tuned: Tuned) -> dict[str, Any]:
    """The starting model's F1 and the new one's, for the classes that both have, on audio that neither has heard.

    `first` makes the run's network as it was before it learned anything.
    """
    start, held_out, classes = data.start, data.validation, tuned.classes
    assert start.model is not None
    assert held_out is not None
    earlier = start.rows_of(classes)
    if not (data.validation_is_new and np.isin(held_out.truth.labels, list(earlier)).any()):
        return {"name": start.name, "events": 0}
    scores = (data.earlier_validation or held_out).scores(first().eval())
    truth = align(SystemOutput.of_scores(scores), held_out.truth)
    names = [start.model.classes[earlier.get(label, 0)] for label in range(len(classes))]
    output = replace(start.model.params.with_classes(names), classes=classes).output(scores)
    before = Tally.of([Case(output.track(label), truth, label) for label in earlier])
    after = Tally.of([Case(tuned.detections[label], truth, label) for label in earlier])
    return {"name": start.name, "events": int(before.truths.sum()), "before": before.f1, "after": after.f1}
