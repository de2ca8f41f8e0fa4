"""The metrics that pair events by intersection over union, against their plain definitions."""

import numpy as np
import pytest

import earmark
from earmark import Events
from earmark.metrics.intervals import Tally
from tests.metrics import oracles
from tests.metrics.oracles import CLASSES, THRESHOLDS, detections, stretches


@pytest.fixture(params=range(16))
def sample(request):
    """Frame scores or overlapping boxes, and true events that may overlap too. Class c has none."""
    random = np.random.default_rng(request.param)
    scores = oracles.random_scores(random, recordings=6)
    rows = [event[:4] for event in oracles.random_boxes(random, scores) if event.event_label != "c"]
    truth = Events.from_rows(rows, recordings=scores.recordings, classes=CLASSES, durations=scores.ends)
    return (oracles.random_boxes(random, scores) if request.param % 2 else scores), truth


def ratio(a, b):
    return (min(a[1], b[1]) - max(a[0], b[0])) / (max(a[1], b[1]) - min(a[0], b[0]))


def plain_pairs(found, true, least):
    """One recording's. Of equal ratios, the earlier true event comes first, and then the earlier detection."""
    pairs, taken = [], set()
    for merit, j, _, i in sorted((-ratio(a, b), j, a[0], i) for i, a in enumerate(found) for j, b in enumerate(true)):
        if -merit >= least and taken.isdisjoint([("found", i), ("true", j)]):
            pairs.append((found[i], true[j]))
            taken.update([("found", i), ("true", j)])
    return pairs


def counts_at(system, truth, label, threshold, least=0.5):
    found, true = detections(system, label, threshold), stretches(truth, label)
    hits = sum(len(plain_pairs(*lists, least)) for lists in zip(found, true, strict=True))
    return hits, sum(map(len, found)) - hits, sum(map(len, true))


def evaluate(sample, *metrics):
    return earmark.evaluate(*sample, metrics=metrics, candidates=True, threshold=0.375)


@pytest.mark.parametrize("least", [0.5, 0.2])
def test_f1_and_average_precision_by_class_and_pooled(sample, least):
    f1, area = names = f"iou_f1:iou={least}", f"iou_average_precision:iou={least}"
    result, at = evaluate(sample, *names), THRESHOLDS.index(0.375)
    counts = {label: np.array([counts_at(*sample, label, level, least) for level in THRESHOLDS]) for label in CLASSES}
    expected = {"a": counts["a"], "b": counts["b"], None: sum(counts.values())}
    for label, (hits, alarms, truths) in ((label, rows.T) for label, rows in expected.items()):
        figures = result.per_class[label] if label else result.micro
        assert figures[f1] == pytest.approx((2 * hits / (hits + alarms + truths))[at])
        assert figures[area] == pytest.approx(np.diff(hits) @ (hits / np.maximum(hits + alarms, 1))[1:] / truths[0])
    assert result.left_out == ["c"]


def test_false_alarms_an_hour(sample):
    alarms = sum(counts_at(*sample, label, 0.375)[1] for label in CLASSES)
    hours = sample[1].durations.sum() / 3600
    assert evaluate(sample, "false_alarms_per_hour")["false_alarms_per_hour"] == pytest.approx(alarms / hours)


def test_false_alarms_need_no_true_event():
    found = Events.from_rows([("wind", 1, 2, "owl"), ("wind", 5, 6, "wren")])
    truth = Events.from_rows([], recordings=["wind", "rain"], durations=[600, 1200])
    assert dict(earmark.evaluate(found, truth, metrics="false_alarms_per_hour")) == {"false_alarms_per_hour": 4}


def test_edge_errors(sample):
    system, truth = sample
    errors = np.abs(
        [
            np.subtract(*pair)
            for label in CLASSES
            for lists in zip(detections(system, label, 0.375), stretches(truth, label), strict=True)
            for pair in plain_pairs(*lists, 0.2)
        ]
    )
    names = [f"{edge}_error:iou=0.2" for edge in ("edge", "onset", "offset")]
    result = evaluate(sample, *names)
    assert [result.micro[name] for name in names] == pytest.approx([np.median(errors), *np.median(errors, axis=0)])


def test_without_a_pair_there_is_no_edge_error():
    found, truth = (Events.from_rows([("x", onset, onset + 1, "owl")]) for onset in (1, 5))
    with pytest.raises(earmark.EarmarkError, match="no detection pairs with a true event"):
        earmark.evaluate(found, truth, metrics="edge_error")
    assert dict(earmark.evaluate(found, truth, metrics=["iou_f1", "edge_error"])) == {"iou_f1": 0}


def edit_distance(first, second):
    table = np.add.outer(range(len(first) + 1), range(len(second) + 1))
    for i, j in np.ndindex(len(first), len(second)):
        table[i + 1, j + 1] = min(table[i, j] + (first[i] != second[j]), table[i, j + 1] + 1, table[i + 1, j] + 1)
    return table[-1, -1]


def test_sequence_error_rate(sample):
    system, truth = sample

    def in_order(by_label, recording):
        return [label for _, label in sorted((a, label) for label in CLASSES for a, _ in by_label[label][recording])]

    found = {label: detections(system, label, 0.375) for label in CLASSES}
    true = {label: stretches(truth, label) for label in CLASSES}
    distance = sum(edit_distance(in_order(found, n), in_order(true, n)) for n in range(len(truth.recordings)))
    assert evaluate(sample, "sequence_error_rate")["sequence_error_rate"] == pytest.approx(distance / len(truth))


@pytest.mark.parametrize(("recordings", "events", "spread"), [(1, 12, 0), (2, 20, 0), (40, 5, 0), (20, 30, 0.2)])
def test_the_interval_of_f1_holds_the_true_figure_nine_times_in_ten(recordings, events, spread):
    """A wrong event is a false alarm too, and some recordings are harder than others."""
    random, held = np.random.default_rng(0), 0
    for _ in range(400):
        truths = np.full(recordings, events)
        hits = random.binomial(truths, random.uniform(0.75 - spread, 0.75 + spread, recordings))
        low, high = Tally(hits, truths - hits, truths).interval
        held += low <= 0.75 <= high
    assert 0.87 < held / 400 < 0.98
