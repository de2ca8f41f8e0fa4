"""The published implementations' results on real scores and annotations."""

import json
import tarfile

import pytest

import earmark

NAMES = {
    "collar_f1_best": "collar_f1_best",
    "collar_f1_at_0.5": "collar_f1",
    "intersection_f1_at_0.5_dtc_gtc_0.7": "intersection_f1",
    "segment_1s_f1_at_0.5": "segment_f1",
    "segment_1s_error_rate_at_0.5": "segment_error_rate",
    "segment_1s_auroc": "segment_auroc",
    "segment_1s_partial_auroc_0.1": "segment_partial_auroc",
    "segment_1s_partial_auroc_0.1_mcclish": "segment_partial_auroc:mcclish=true",
    "segment_1s_average_precision": "segment_average_precision",
    "clip_f1_at_0.5": "clip_f1",
    "clip_average_precision": "clip_average_precision",
    "psds1": "psds1",
    "psds1_per_class": "psds1",
    "psds2": "psds2",
    "psds1_non_oracle": "psds1_non_oracle",
    "psds1_median_filter_independent_0_to_2s_by_0.2": "psds1_filter_independent",
}


def close(value):
    return pytest.approx(value, abs=1e-6)


@pytest.fixture(scope="module")
def expected(shared):
    return json.loads((shared / "reference/expected.json").read_text())


@pytest.fixture(scope="module")
def scapes(shared, expected):
    folder = shared / "data/scapes_scores"
    truth = earmark.read_events(folder / "validation.tsv", durations=folder / "validation_durations.tsv")
    return earmark.read_scores(folder / "mdfd_validation.npz"), truth, expected["scapes_scores/mdfd_validation.npz"]


def check_all(scores, truth, expected, **options):
    known = {key: NAMES[key] for key in expected if key in NAMES}
    result = earmark.evaluate(scores, truth, metrics=list(known.values()), **options)
    for key, name in known.items():
        ours = {label: own[name] for label, own in result.per_class.items()}
        ours |= {"macro_average": result[name], "mean": result[name], "micro_average": result.micro.get(name)}
        theirs = expected[key] if isinstance(expected[key], dict) else {"mean": expected[key]}
        assert {part: ours[part] for part in theirs} == close(theirs), key


def test_metrics_of_raw_scores(scapes):
    check_all(*scapes)


def test_metrics_of_a_subset_in_tsv_files(shared, expected):
    folder, own = shared / "data/dcase2023", expected["dcase2023/scores (truth cut to these 20 clips)"]
    check_all(
        folder / "scores", folder / "ground_truth.tsv", own, durations=folder / "audio_durations.tsv", subset=True
    )


def test_untuned_post_processing(scapes):
    scores, truth, expected = scapes
    boxes = earmark.boxes(scores, method="csebb", settings={"step": 0.48, "merge_abs": 0.2})
    result = earmark.evaluate(boxes, truth, metrics=["psds1", "collar_f1_best"])
    assert {"boxes": len(boxes), **result} == close(expected["csebb_0.48_abs_0.2"])
    for settings in ({"length": 0.448}, {"frames": 7}):
        params = earmark.Params.default(scores.classes, method="median", settings=settings)
        result = earmark.evaluate(scores, truth, params=params, metrics="psds1")
        assert result["psds1"] == close(expected["median_0.448_psds1"])


def test_tuned_csebbs(scapes):
    scores, truth, expected = scapes
    tuned = earmark.tune(scores, truth, method="csebb", metric="psds1", folds=5)
    assert tuned.cross_validated == close(expected["csebb_5_fold_psds1_clip_i_in_fold_i_mod_5"])
    result = earmark.evaluate(tuned.boxes(scores), truth, metrics="psds1")
    assert result["psds1"] == tuned.on_tuning_set == close(expected["csebb_tuned_for_psds1"]["psds1"])
    for name, own in zip(tuned.classes, tuned.settings, strict=True):
        theirs = {key: float(value) for key, value in expected["csebb_tuned_for_psds1"]["per_class"][name].items()}
        ours = {"step": own.step, "abs": own.merge_abs or float("inf"), "rel": own.merge_rel or float("inf")}
        assert {**ours, "psds": result.per_class[name]["psds1"]} == close(theirs)


@pytest.mark.parametrize(
    ("method", "metric", "key"),
    [("csebb", "collar_f1", "f1"), ("median", "psds1", "psds1"), ("median", "collar_f1", "f1")],
)
def test_other_tunings(scapes, method, metric, key):
    scores, truth, expected = scapes
    tuned = earmark.tune(scores, truth, method=method, metric=metric, folds=0)
    result = earmark.evaluate(scores, truth, params=tuned.to_dict(), metrics=metric)
    assert result[metric] == close(expected[f"{method}_tuned_for_{key}"][key])


def test_desed(shared, expected, tmp_path):
    folder = shared / "data/desed_validation"
    truth = earmark.read_events(folder / "validation.tsv", durations=folder / "validation_durations.tsv")
    result = earmark.evaluate(folder / "predictions0.5.csv", truth)
    figures = [figure[name] for name in ("collar_f1", "segment_f1") for figure in (result.micro, result)]
    assert figures == pytest.approx([0.4098, 0.3989, 0.7549, 0.6936], abs=6e-5)

    with tarfile.open(folder / "operating_points.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    result = earmark.evaluate(tmp_path / "predictions_operating_points", truth)
    assert dict(result) == pytest.approx(expected["desed_validation/operating_points.tar.xz"], abs=1e-4)
