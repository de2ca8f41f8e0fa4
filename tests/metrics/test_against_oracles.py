import numpy as np
import pytest

import earmark
from earmark.core.events import Span
from tests.metrics import oracles
from tests.metrics.oracles import CLASSES, THRESHOLDS, detections, stretches


@pytest.fixture(params=range(24))
def sample(request):
    """A system, which is frame scores or overlapping boxes, and its truth."""
    random = np.random.default_rng(request.param)
    scores = oracles.random_scores(random, recordings=6)
    truth = oracles.random_truth(random, scores)
    return (oracles.random_boxes(random, scores) if request.param % 3 == 0 else scores), truth


def evaluate(system, truth, metric, **options):
    return earmark.evaluate(system, truth, metrics=[metric], candidates=True, **options)


@pytest.mark.parametrize(
    "settings",
    [
        {"dtc": 0.5, "gtc": 0.5, "max_efpr": 4000, "alpha_st": 1},
        {"dtc": 0.25, "gtc": 0.75, "max_efpr": 300, "alpha_st": 0},
        {"dtc": 0.3, "gtc": 0.1, "cttc": 0.25, "alpha_ct": 0.5, "max_efpr": 6000, "alpha_st": 0.5},
        {"dtc": 0.5, "gtc": 0.3, "cttc": 0.5, "alpha_ct": 0.1, "max_efpr": 5000, "alpha_st": 0, "oracle": False},
    ],
)
def test_psds(sample, settings):
    name = "psds1:" + ",".join(f"{key}={value}" for key, value in settings.items())
    assert evaluate(*sample, name)[name] == pytest.approx(oracles.psds(*sample, **settings), abs=1e-7)


def test_psds_at_a_few_thresholds(sample):
    name = "psds1:dtc=0.5,gtc=0.5,max_efpr=4000,alpha_st=0,thresholds=4"
    expected = oracles.psds(*sample, 0.5, 0.5, alpha_st=0, max_efpr=4000, thresholds=[1 / 8, 3 / 8, 5 / 8, 7 / 8])
    assert evaluate(*sample, name)[name] == pytest.approx(expected, abs=1e-7)


def counts_at(kind, system, truth, label, threshold):
    found, true = detections(system, label, threshold), stretches(truth, label)
    if kind == "collar":
        hits = oracles.collar_hits(found, true, 0.75, 0.5, 0.9)
        return hits, sum(map(len, found)) - hits, sum(map(len, true))
    if kind == "intersection":
        hits, false = oracles.intersection_counts(found, true, 0.5, 0.5)
        return hits, sum(map(len, false)), sum(map(len, true))
    length = 0.75 if kind == "segment" else 1000
    found, true = (oracles.segments(lists, truth.durations, length) for lists in (found, true))
    return (found & true).sum(), (found & ~true).sum(), true.sum()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("collar", ":onset=0.75,offset=0.5,rate=0.9"),
        ("intersection", ":dtc=0.5,gtc=0.5"),
        ("segment", ":length=0.75"),
        ("clip", ""),
    ],
)
def test_decisions(sample, kind, options):
    figures = ("f1", "precision", "recall", "error_rate", "f1_best", "error_rate_best", "average_precision")
    names = [f"{kind}_{figure}{options}" for figure in figures]
    result = earmark.evaluate(*sample, metrics=names, candidates=True, threshold=0.375)
    for label in CLASSES:
        hits, alarms, truths = np.array([counts_at(kind, *sample, label, level) for level in THRESHOLDS]).T
        f1, errors = 2 * hits / (hits + alarms + truths), (alarms + truths - hits) / truths
        precision, at = hits / np.maximum(hits + alarms, 1), THRESHOLDS.index(0.375)
        expected = [f1[at], precision[at], (hits / truths)[at], errors[at], f1.max(), errors.min()]
        assert [result.per_class[label][name] for name in names[:6]] == pytest.approx(expected)
        chosen = counts_at(kind, *sample, label, result.thresholds[label][names[4]])
        assert chosen == (hits[f1.argmax()], alarms[f1.argmax()], truths[0])
        if hits[-1] == truths[0] or kind in ("collar", "intersection"):
            assert result.per_class[label][names[6]] == pytest.approx(np.diff(hits) @ precision[1:] / truths[0])


def test_auroc_is_the_chance_of_ranking_a_positive_first(sample):
    system, truth = sample
    result = evaluate(system, truth, "segment_auroc")
    for label in result.per_class:
        positive = oracles.segments(stretches(truth, label), truth.durations, 1)
        rank = sum(oracles.segments(detections(system, label, level), truth.durations, 1) * 1 for level in THRESHOLDS)
        chance = (np.sign(rank[positive, None] - rank[~positive]).mean() + 1) / 2
        assert result.per_class[label]["segment_auroc"] == pytest.approx(chance)


def test_operating_points_give_the_psds_of_their_thresholds():
    random = np.random.default_rng(0)
    scores = oracles.random_scores(random)
    truth = oracles.random_truth(random, scores)
    points = [earmark.boxes(scores, method="median", settings={"length": 0}, threshold=level) for level in THRESHOLDS]
    name = "psds2:max_efpr=5000"
    assert earmark.evaluate(points, truth, metrics=name)[name] == pytest.approx(evaluate(scores, truth, name)[name])


@pytest.mark.parametrize("seed", range(4))
def test_a_bootstrap_draw_equals_the_set_with_its_recordings_repeated(seed):
    random = np.random.default_rng(seed)
    scores = oracles.random_scores(random, recordings=12)
    truth = oracles.random_truth(random, scores)
    metrics = ["psds2:max_efpr=3000", "psds1:max_efpr=200,dtc=0.2", "collar_f1_best", "segment_auroc", "clip_f1"]
    result = earmark.evaluate(scores, truth, metrics=metrics, bootstrap=2, seed=seed)

    drawn = np.argsort(scores.recordings)[np.random.default_rng(seed).integers(12, size=12)]
    names = [f"copy{number}" for number in range(12)]
    copies = earmark.Scores.from_arrays(
        [scores.values_of(n) for n in drawn],
        edges=[scores.edges_of(n) for n in drawn],
        classes=CLASSES,
        recordings=names,
    )
    expected = earmark.evaluate(copies, truth.take(drawn, names=names), metrics=metrics)
    assert {name: draws[0] for name, draws in result.draws.items()} == pytest.approx(dict(expected))


@pytest.mark.parametrize("seed", range(6))
def test_reviewed_stretches_count_like_recordings_of_their_own(seed):
    random = np.random.default_rng(seed)
    values = random.integers(0, 9, (1, 160, 3)) / 8
    scores = earmark.Scores.from_arrays(values, classes=CLASSES, frame_length=0.25, recordings=["long"])
    rows = [("long", onset, onset + 1.5, label) for label in CLASSES for onset in random.permutation(20)[:12] * 2.0]
    spans = [Span(3, 11), Span(21, 26), Span(24, 33)]
    metrics = ["psds2:max_efpr=5000", "collar_f1_best:onset=0.5", "intersection_f1", "segment_f1", "segment_auroc"]
    result = earmark.evaluate(scores, earmark.Events.from_rows(rows), reviewed={"long": spans}, metrics=metrics)

    pieces = {"first": (3, 11), "second": (21, 33)}
    cut = earmark.Scores.from_arrays(
        [values[0, 4 * a : 4 * b] for a, b in pieces.values()],
        classes=CLASSES,
        frame_length=0.25,
        recordings=list(pieces),
    )
    cut_truth = {
        name: [(max(on, a) - a, min(off, b) - a, label) for _, on, off, label in rows if on < b and off > a]
        for name, (a, b) in pieces.items()
    }
    assert dict(result) == pytest.approx(dict(earmark.evaluate(cut, cut_truth, metrics=metrics)))


@pytest.mark.parametrize("informative", [True, False])
def test_best_f1_of_a_rare_class_among_many_clips(informative):
    random = np.random.default_rng(0)
    values = random.integers(0, 6, (90, 8, 1)) / 8
    values[:2, 2:5] = 0.875 if informative else 0.125
    values[:2, [1, 5]] = 0
    scores = earmark.Scores.from_arrays(values, classes=["a"], frame_length=0.5)
    truth = earmark.Events.from_rows([(name, 1.0, 2.5, "a") for name in "01"], recordings=scores.recordings)
    true, best = stretches(truth, "a"), 0
    for found in (detections(scores, "a", level) for level in THRESHOLDS):
        best = max(best, 2 * oracles.collar_hits(found, true, 0.2, 0.2, 0.2) / (sum(map(len, found)) + 2))
    assert evaluate(scores, truth, "collar_f1_best")["collar_f1_best"] == pytest.approx(best)
    assert best > 0


def test_scores_that_differ_only_in_their_last_bits_keep_their_order(sample):
    system, truth = sample
    if isinstance(system, earmark.Events):
        close = earmark.Events(**{**vars(system), "confidences": 1 + system.confidences * 2.0**-49})
    else:
        close = earmark.Scores(**{**vars(system), "values": 1 + system.values * 2.0**-49})
    name = "psds1:dtc=0.5,gtc=0.5,max_efpr=4000"
    assert evaluate(close, truth, name)[name] == pytest.approx(evaluate(system, truth, name)[name])


def test_outcomes_of_each_box_and_event():
    from earmark.metrics.judgement import judge_boxes

    random = np.random.default_rng(1)
    scores = oracles.random_scores(random, recordings=8)
    boxes, truth = oracles.random_boxes(random, scores), oracles.random_truth(random, scores)
    verdicts, judged = judge_boxes(boxes, truth, dtc=0.5, gtc=0.5)
    for label in CLASSES:
        for level in THRESHOLDS:
            hits, false = oracles.intersection_counts(stretches(boxes, label, level), stretches(truth, label), 0.5, 0.5)
            assert sum(map(len, stretches(judged, label, level))) == hits
            assert sum(map(len, stretches(boxes.where(verdicts == 0), label, level))) == sum(map(len, false))
