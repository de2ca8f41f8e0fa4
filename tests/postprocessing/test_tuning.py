import json
from itertools import product

import numpy as np
import pytest

import earmark
from earmark import EarmarkError, Events, Params, Scores

CLASSES = ("cat", "dog")
PSDS = "psds1:max_efpr=500"
GRIDS = {
    "csebb": {"step": [0.3, 0.8], "merge_abs": [0.1, 0.3], "merge_rel": []},
    "tsebb": {"length": [0, 0.5], "extent": [0.3, 0.5]},
    "median": {"frames": [1, 3, 7]},
    "hsebb": {"length": [0.5], "extent": [0.3, 0.5], "step": [0.3, 0.8], "hybrid": [0.5, 0.6]},
}


@pytest.fixture(scope="module")
def data():
    """Noisy scores for 24 clips, not in order of name."""
    random = np.random.default_rng(0)
    values, names, rows = random.random((24, 100, 2)) * 0.45, [f"clip{n:02d}" for n in random.permutation(24)], []
    for clip, label, start in product(range(24), range(2), (10, 60)):
        stop, kind = start + int(random.integers(5, 30)), random.random()
        values[clip, start:stop, label] += random.uniform(0.1, 0.55) * (kind < 0.8)
        if kind > 0.2:
            rows.append((names[clip], start / 10, stop / 10, CLASSES[label]))
    scores = Scores.from_arrays(values, classes=CLASSES, frame_length=0.1, recordings=names)
    return scores, Events.from_rows(rows, recordings=names, durations=scores.ends)


@pytest.fixture
def files(data, tmp_path):
    earmark.write_scores(data[0], tmp_path / "scores.npz")
    earmark.write_events(data[1], tmp_path / "truth.tsv")
    return [tmp_path / "scores.npz", "--truth", tmp_path / "truth.tsv"]


@pytest.mark.parametrize("method", ["csebb", "tsebb", "median"])
@pytest.mark.parametrize(("metric", "judged_by"), [(PSDS, PSDS), ("collar_f1", "collar_f1_best")])
def test_each_class_gets_the_first_of_its_best_settings(data, method, metric, judged_by):
    tuned = earmark.tune(*data, method=method, metric=metric, grid=GRIDS[method], folds=0)
    grid = {key: values for key, values in GRIDS[method].items() if values}
    trials = [
        Params.default(CLASSES, method=method, settings=dict(zip(grid, values, strict=True)))
        for values in product(*grid.values())
    ]
    results = [earmark.evaluate(*data, params=params, metrics=judged_by).per_class for params in trials]
    for label, name in enumerate(CLASSES):
        figures = [result[name][judged_by] for result in results]
        expected = trials[np.argmax(figures)].to_dict()["classes"][name]
        del expected["threshold"]
        assert expected.items() <= vars(tuned.settings[label]).items()
        assert tuned.fitted.per_class[name][metric] == pytest.approx(max(figures))


@pytest.mark.parametrize("method", GRIDS)
@pytest.mark.parametrize("grouped", [False, True])
def test_cross_validation_scores_the_pooled_held_out_folds(data, method, grouped):
    scores, truth = data
    number = np.array([int(name[4:]) for name in scores.recordings])
    groups = {name: f"site{n // 5}" for name, n in zip(scores.recordings, number, strict=True)} if grouped else None
    fold_of, options = (
        (number // 5 if grouped else number) % 3,
        {"method": method, "metric": PSDS, "grid": GRIDS[method]},
    )
    pooled = []
    for fold in range(3):
        train, test = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        pooled.append(earmark.tune(scores.take(train), truth.take(train), folds=0, **options).boxes(scores.take(test)))
    metrics = ["collar_f1"] if method == "median" else ["collar_f1", PSDS]
    expected = earmark.evaluate(Events.join(pooled), truth, metrics=metrics)
    tuned = earmark.tune(scores, truth, folds=3, groups=groups, **options)
    assert [tuned.held_out[name] for name in metrics] == pytest.approx(list(expected.values()))
    assert tuned.to_dict() == earmark.tune(scores, truth, folds=0, **options).to_dict()
    assert tuned.on_tuning_set == pytest.approx(earmark.evaluate(*data, params=tuned.to_dict(), metrics=PSDS)[PSDS])


def ladder():
    """Boxes at 0.9, 0.8, … 0.4 in six minutes, of which the third and fifth are false."""
    values = np.zeros((1, 360, 1))
    values[0, 10:70:10, 0] = [0.9, 0.8, 0.7, 0.6, 0.5, 0.4]
    return Scores.from_arrays(values, classes=["a"], frame_length=1), {"0": [(t, t + 1, "a") for t in (10, 20, 40, 60)]}


@pytest.mark.parametrize(
    ("goal", "threshold"),
    [
        ({}, 0.2),
        ({"precision": 1}, 0.75),
        ({"precision": 0.75}, 0.55),
        ({"recall": 0.5}, 0.75),
        ({"recall": 0.6}, 0.55),
        ({"false_alarms": 0}, 0.75),
        ({"false_alarms": 10}, 0.55),
    ],
)
def test_thresholds_for_a_goal(goal, threshold):
    assert earmark.tune(*ladder(), method="csebb", folds=0, **goal).thresholds == pytest.approx([threshold])


def test_a_goal_that_no_threshold_meets_is_reported(caplog):
    scores, _ = ladder()
    tuned = earmark.tune(scores, {"0": [(20, 21, "a")]}, method="csebb", folds=0, precision=0.9)
    assert not tuned.boxes(scores).decided()
    assert "a precision of 0.9 for a" in caplog.text


def test_the_floor_keeps_a_non_oracle_curve_from_falling():
    values = np.repeat([0.2, 0.9, 0.2, 0.0], [10, 10, 10, 970])[None, :, None]
    scores, truth = Scores.from_arrays(values, classes=["a"], frame_length=1), {"0": [(10, 20, "a")]}
    tuned = earmark.tune(scores, truth, method="median", grid={"length": 0}, folds=0)
    assert tuned.settings[0].floor == pytest.approx(0.55)
    assert earmark.evaluate(scores, truth, metrics="psds1_non_oracle")["psds1_non_oracle"] < 0.1
    assert earmark.evaluate(scores, truth, metrics="psds1_non_oracle", params=tuned)["psds1_non_oracle"] == 1


def test_unreviewed_audio_does_not_move_a_threshold():
    scores, truth = ladder()
    reviewed = {"0": [(0, 25), (35, 45), (55, 360)]}
    tuned = earmark.tune(scores, truth, method="csebb", folds=0, precision=1, reviewed=reviewed)
    assert tuned.fitted["collar_f1"] == 1


@pytest.mark.parametrize("method", GRIDS)
def test_classes_and_folds_without_events_keep_the_defaults(data, caplog, method):
    scores, truth = data
    rare = truth.where((truth.labels == 1) & (truth.owners == truth.owners[truth.labels == 1][0]))
    tuned = earmark.tune(scores, rare, method=method, grid=GRIDS[method])
    assert tuned.with_classes(["cat"]).to_dict() == Params.default(["cat"], method=method).to_dict()
    assert "stay untuned: cat" in caplog.text
    assert 0 <= tuned.cross_validated <= 1


def test_one_recording_is_tuned_without_cross_validation(caplog):
    assert earmark.tune(*ladder()).cross_validated is None
    assert "no cross-validation" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "2 or more"),
        ({"grid": {"extent": [0.5]}}, "csebb has no grid for extent"),
        ({"grid": {"merge_abs": [], "merge_rel": []}}, "no values for merge_abs"),
        ({"precision": 0.9, "recall": 0.9}, "only one of"),
        ({"groups": {"clip00": "east"}}, "no group for 23 recordings"),
    ],
)
def test_wrong_options(data, options, message):
    with pytest.raises(EarmarkError, match=message):
        earmark.tune(*data, method="csebb", **options)


def test_the_command_stores_what_evaluate_applies(cli, files, tmp_path):
    options = ["--method", "csebb", "--metric", "collar_f1", "--grid", "step=0.3,0.8", "-o", tmp_path / "params.json"]
    assert "cross-validated (5 folds)" in cli("tune", *files, *options).out.splitlines()[0]
    report = json.loads(cli("tune", *files, *options, "--json").out)
    applied = json.loads(cli("evaluate", *files, "--params", tmp_path / "params.json", "--json").out)
    assert applied["collar_f1"] == report["on_tuning_set"] > report["cross_validated"] > 0


def test_the_command_replaces_no_other_file(cli, files, tmp_path):
    (tmp_path / "notes.json").write_text("{}")
    for path in (files[2], tmp_path / "notes.json"):
        before = path.read_bytes()
        assert cli("tune", *files, "-o", path).status == 1
        assert path.read_bytes() == before


def test_a_model_stores_and_gives_back_tuned_settings(cli, files, tmp_path):
    from tests.detection.models import loudness_model

    loudness_model(classes=["dog", "owl", "cat"], settings={"step": 3}).write(tmp_path / "model")
    report = json.loads(cli("tune", *files, "--metric", PSDS, "-o", tmp_path / "model", "--json").out)
    stored = earmark.read_params(tmp_path / "model")
    assert stored.classes == ("dog", "owl", "cat")
    assert [setting.step == 3 for setting in stored.settings] == [False, True, False]
    applied = json.loads(cli("evaluate", *files, "--params", tmp_path / "model", "--metrics", PSDS, "--json").out)
    assert applied[PSDS] == pytest.approx(report["on_tuning_set"])

    assert "tuned auto settings for owl" in cli("tune", *files, "--method", "median", "-o", tmp_path / "model").err
    assert earmark.read_params(tmp_path / "model") == stored
    assert cli("tune", *files, "--method", "csebb", "-o", tmp_path / "model").status == 0
    assert earmark.read_params(tmp_path / "model").settings[1] == stored.settings[1]

    loudness_model(classes=["owl"]).write(tmp_path / "other")
    assert "has the classes owl" in cli("tune", *files, "-o", tmp_path / "other").err
    assert "part of the installation" in cli("tune", *files, "-o", "starter").err


def test_comparing_methods_over_runs(cli, data, files, tmp_path):
    scores, truth = data
    earmark.write_scores(Scores(**{**vars(scores), "values": scores.values**3}), tmp_path / "second.npz")
    grid = ["--grid", "length=0,0.5", "extent=0.1,0.5", "hybrid=0.6", "step=0.8"]
    outcome = cli("tune", tmp_path / "second.npz", *files, "--compare", *grid, "--json", "--plot", tmp_path / "m.svg")
    methods = json.loads(outcome.out)["methods"]
    assert {"none", "median", "tsebb", "csebb", "hsebb"} <= set(methods)
    first = earmark.tune(scores, truth, method="csebb", metric="collar_f1", grid={"step": 0.8}).cross_validated
    mean, lowest, highest = methods["csebb"]["collar_f1"].values()
    assert first in (lowest, highest)
    assert lowest < mean < highest
    assert "Collar F1" in (tmp_path / "m.svg").read_text()
