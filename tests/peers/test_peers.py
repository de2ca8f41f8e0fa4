"""Earmark against what sed_scores_eval, sed_eval and sebbs give for small generated inputs. `record.py` stored both."""

import json
from pathlib import Path

import numpy as np
import pytest

import earmark

DATA = Path(__file__).with_name("data")
CLASSES = ["bell", "dog", "rain"]
UNTIED_CASES = ["equal_frames", "unequal_frames"]
CASES = [*UNTIED_CASES, "tied_scores"]


def read_case(case, peer):
    """The scores, the truth and that peer's figures."""
    with np.load(DATA / case / "values.npz") as values, np.load(DATA / case / "edges.npz") as edges:
        scores = earmark.Scores.from_arrays(
            [*values.values()], edges=[*edges.values()], recordings=[*values], classes=CLASSES
        )
    rows = [event[:4] for event in earmark.read_events(DATA / case / "truth.tsv")]
    truth = earmark.Events.from_rows(rows, recordings=scores.recordings, durations=scores.ends)
    return scores, truth, json.loads((DATA / case / "expected.json").read_text())[peer]


def assert_agrees(predictions, truth, expected, **options):
    result = earmark.evaluate(predictions, truth, metrics=list(expected), **options)
    for metric, theirs in expected.items():
        ours = {label: figures[metric] for label, figures in result.per_class.items()}
        ours |= {"mean": result[metric], "macro_average": result[metric], "micro_average": result.micro.get(metric)}
        assert {part: ours[part] for part in theirs} == pytest.approx(theirs, abs=1e-6), metric


@pytest.mark.parametrize("case", CASES)
def test_metrics_of_scores_are_those_of_sed_scores_eval(case):
    assert_agrees(*read_case(case, "sed_scores_eval"))


@pytest.mark.parametrize("case", CASES)
def test_metrics_of_events_are_those_of_sed_eval(case):
    _, truth, expected = read_case(case, "sed_eval")
    assert_agrees(DATA / case / "detections.tsv", truth, expected)


@pytest.mark.parametrize("case", UNTIED_CASES)
@pytest.mark.parametrize(
    ("name", "settings"), [("absolute", {"step": 0.48, "merge_abs": 0.2}), ("relative", {"step": 0.64, "merge_rel": 3})]
)
def test_boxes_are_those_of_sebbs(case, name, settings):
    def in_order(boxes):
        stored = (box for box in boxes if box.filename in expected.recordings)
        return sorted(stored, key=lambda box: (box.filename, box.event_label, box.onset))

    scores, expected = read_case(case, "sebbs")[0], earmark.read_events(DATA / case / f"csebb_{name}.tsv")
    ours, theirs = in_order(earmark.boxes(scores, method="csebb", settings=settings)), in_order(expected)
    assert [box[::3] for box in ours] == [box[::3] for box in theirs]
    np.testing.assert_allclose([box[1:3] for box in ours], [box[1:3] for box in theirs], atol=1e-6, rtol=0)
    np.testing.assert_allclose([box[4] for box in ours], [box[4] for box in theirs], atol=1e-4, rtol=0)


@pytest.mark.parametrize("case", UNTIED_CASES)
@pytest.mark.parametrize("metric", ["psds1", "collar_f1"])
def test_tuning_reaches_the_figures_of_sebbs(case, metric):
    scores, truth, expected = read_case(case, "sebbs")
    tuned = earmark.tune(scores, truth, method="csebb", metric=metric, folds=0)
    assert_agrees(scores, truth, {metric: expected[f"tuned_csebb_{metric}"]}, params=tuned)


@pytest.mark.parametrize("case", UNTIED_CASES)
def test_cross_validation_is_that_of_sebbs(case):
    scores, truth, expected = read_case(case, "sebbs")
    tuned = earmark.tune(scores, truth, method="csebb", metric="psds1", folds=3)
    assert tuned.cross_validated == pytest.approx(expected["csebb_psds1_in_3_folds"], abs=1e-6)


@pytest.mark.parametrize("case", UNTIED_CASES)
def test_the_median_filter_is_that_of_sebbs(case):
    scores, truth, expected = read_case(case, "sebbs")
    params = earmark.Params.default(CLASSES, method="median", settings={"length": 0.448})
    assert_agrees(scores, truth, {"psds1": expected["median_0.448_psds1"]}, params=params)
