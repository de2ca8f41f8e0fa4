"""What `evaluate` makes of the inputs that users bring."""

import json
import subprocess
import sys

import numpy as np
import pytest

import earmark
from earmark import EarmarkError, Events, Scores

TRUTH = {"yard.wav": [(1.0, 3.0, "dog"), (5.0, 6.0, "cat")], "quiet.wav": []}
DURATIONS = {"yard.wav": 10, "quiet.wav": 10}


def scores_of(bumps, classes=("cat", "dog"), recordings=("yard", "quiet"), floor=0.0):
    """Ten seconds per recording, with the given (recording, onset, offset, class, score)."""
    values = np.full((len(recordings), 20, len(classes)), floor)
    for name, onset, offset, label, score in bumps:
        values[recordings.index(name), int(2 * onset) : int(2 * offset), classes.index(label)] = score
    return Scores.from_arrays(values, classes=classes, frame_length=0.5, recordings=recordings)


PERFECT = [("yard", 1, 3, "dog", 0.9), ("yard", 5, 6, "cat", 0.8)]


@pytest.fixture
def files(tmp_path):
    earmark.write_scores(scores_of([*PERFECT, ("quiet", 0, 1, "dog", 0.6)]), tmp_path / "scores")
    earmark.write_events(earmark.read_events(TRUTH), tmp_path / "truth.tsv")
    (tmp_path / "durations.tsv").write_text("filename\tduration\tsite\nyard.wav\t10\teast\nquiet.wav\t10\twest\n")
    return tmp_path


def test_a_recording_without_events_can_have_false_alarms():
    result = earmark.evaluate(scores_of([*PERFECT, ("quiet", 0, 1, "dog", 0.95)]), TRUTH, metrics="psds1:max_efpr=360")
    assert result.per_class["dog"]["psds1:max_efpr=360"] == pytest.approx(0.5)  # one alarm in 20 s is 180 an hour


def test_a_recording_without_labels_is_not_taken_as_silent(caplog):
    result = earmark.evaluate(scores_of([*PERFECT, ("quiet", 0, 1, "dog", 0.95)]), {"yard": TRUTH["yard.wav"]})
    assert result["psds1"] == result["collar_f1"] == result["segment_f1"] == result["clip_precision"] == 1
    assert "Left out 1 recordings" in caplog.text


def test_true_events_that_overlap_touch_or_repeat_are_merged(caplog):
    caplog.set_level("INFO")
    truth = {"yard": [(1, 2, "dog"), (1, 2, "dog"), (1.5, 2.5, "dog"), (2.5, 3, "dog"), (5, 6, "cat")], "quiet": []}
    assert earmark.evaluate(scores_of(PERFECT), truth)["collar_f1"] == 1
    assert "Merged 3 true events" in caplog.text


def test_one_class():
    result = earmark.evaluate(scores_of(PERFECT[:1], classes=("dog",)), {"yard": [(1, 3, "dog")], "quiet": []})
    assert result["psds1"] == result["psds2"] == 1


def test_a_class_that_is_never_detected_scores_zero():
    for predictions in (scores_of(PERFECT[:1]), {"yard": [(1, 3, "dog")]}):
        result = earmark.evaluate(predictions, TRUTH)
        assert [result.per_class["cat"][f"collar_{name}"] for name in ("f1", "recall", "precision")] == [0, 0, 0]
        assert result["collar_f1"] == 0.5


def test_a_class_without_true_events_is_left_out_and_named():
    result = earmark.evaluate(scores_of([*PERFECT, ("yard", 0, 9, "owl", 1)], classes=("owl", "dog", "cat")), TRUTH)
    assert result["psds2"] == result["collar_f1"] == result.micro["collar_f1"] == 1
    assert result.left_out == ["owl"]


def test_a_true_class_without_scores_is_an_error():
    with pytest.raises(EarmarkError, match=r"lack cat\. They have dog, owl; the truth has cat, dog"):
        earmark.evaluate(scores_of([], classes=("dog", "owl")), TRUTH)


def test_missing_recordings_need_subset():
    scores = scores_of(PERFECT, recordings=("yard",))
    for predictions in (scores, earmark.boxes(scores)):
        with pytest.raises(EarmarkError, match=r"1 of the truth's 2 recordings \(quiet.wav\); --subset"):
            earmark.evaluate(predictions, TRUTH)
        assert earmark.evaluate(predictions, TRUTH, subset=True)["psds1"] == 1
    with pytest.raises(EarmarkError, match="share no recording"):
        earmark.evaluate({"other": [(1, 3, "dog")]}, TRUTH)


@pytest.mark.parametrize("floor", [-np.inf, -7.0])
def test_logits_and_minus_infinity(floor):
    scores = scores_of([("yard", 1, 3, "dog", 4.0), ("yard", 5, 6, "cat", -2.0)], floor=floor)
    result = earmark.evaluate(scores, TRUTH)
    assert result["psds1"] == result["collar_f1_best"] == result["segment_auroc"] == 1
    assert earmark.tune(scores, TRUTH, method="median", metric="collar_f1", folds=0).on_tuning_set == 1
    with pytest.raises(EarmarkError, match="cSEBBs need scores from 0 to 1"):
        earmark.boxes(scores)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_read_only_strided_and_half_precision_arrays(dtype):
    values = np.asfortranarray(scores_of(PERFECT).values.reshape(2, 20, 2), dtype)
    values.flags.writeable = False
    scores = Scores.from_arrays(values, classes=("cat", "dog"), frame_length=0.5, recordings=("yard", "quiet"))
    assert earmark.evaluate(scores, TRUTH)["psds1"] == earmark.evaluate(earmark.boxes(scores), TRUTH)["psds1"] == 1


def test_data_frames_and_dictionaries():
    pandas = pytest.importorskip("pandas")
    scores = scores_of(PERFECT)
    frames = {
        name: pandas.DataFrame(
            np.column_stack([scores.edges_of(n)[:-1], scores.edges_of(n)[1:], scores.values_of(n)]),
            columns=["onset", "offset", *scores.classes],
        )
        for n, name in enumerate(scores.recordings)
    }
    assert earmark.evaluate(frames, TRUTH, durations=DURATIONS)["psds1"] == 1


def test_a_table_gets_psds_only_when_it_is_complete_and_has_durations():
    table = Events.from_rows([("yard", 1, 3, "dog", 0.9), ("yard", 5, 6, "cat", 0.3)])
    decided = earmark.evaluate(table, TRUTH, durations=DURATIONS)
    assert ("psds1" in decided, decided["collar_f1"]) == (False, 1)
    complete = earmark.evaluate(table, TRUTH, durations=DURATIONS, candidates=True)
    assert (complete["psds1"], complete["collar_f1"]) == (1, 0.5)
    assert earmark.evaluate(table, TRUTH, candidates=True, threshold={"cat": 0.1})["collar_f1"] == 1
    with pytest.raises(EarmarkError, match="would understate"):
        earmark.evaluate(table, TRUTH, durations=DURATIONS, metrics="psds1")
    with pytest.raises(EarmarkError, match="durations"):
        earmark.evaluate(table, TRUTH, candidates=True, metrics="psds1")


def test_a_table_without_rows_scores_zero():
    assert earmark.evaluate({"yard": []}, TRUTH, durations=DURATIONS, candidates=True)["psds1"] == 0


def test_a_stretch_reviewed_for_one_class_says_nothing_of_another():
    scores = scores_of([*PERFECT, ("quiet", 0, 1, "dog", 0.95), ("quiet", 0, 1, "cat", 0.95)])
    result = earmark.evaluate(scores, TRUTH, reviewed={"quiet": [(0, 10, "cat"), (5, 10, "dog")]})
    for name in ("collar_precision", "segment_precision", "clip_precision"):
        assert (result.per_class["dog"][name], result.per_class["cat"][name]) == (1, 0.5)


def test_weak_labels_count_for_clip_metrics_only():
    truth = Events(**{**vars(earmark.read_events(TRUTH)), "tags": {"quiet.wav": frozenset({"cat"})}})
    result = earmark.evaluate(scores_of([*PERFECT, ("quiet", 0, 1, "dog", 0.95)]), truth)
    assert result["psds1"] == result["collar_f1"] == result["segment_f1"] == 1
    assert (result.per_class["cat"]["clip_recall"], result.per_class["dog"]["clip_precision"]) == (0.5, 0.5)


def test_label_files_need_not_be_sorted_into_their_recordings_folders(tmp_path):
    (tmp_path / "yard.txt").write_text("1\t3\tdog\n")
    scores = scores_of([("east/yard", 1, 3, "dog", 0.9)], recordings=("east/yard",))
    for predictions in (scores, earmark.boxes(scores).decided()):
        assert earmark.evaluate(predictions, tmp_path, durations={"east/yard.wav": 10})["collar_f1"] == 1
    assert earmark.tune(scores, tmp_path).on_tuning_set == 1


def test_confusion():
    scores = scores_of([PERFECT[0], ("yard", 5, 6, "dog", 0.9), ("quiet", 0, 1, "dog", 0.9)])
    assert earmark.evaluate(scores, TRUTH, confusion=True).confusion == (
        ["cat", "dog"],
        [[0, 0], [1, 1]],
        [0, 2],
        [1, 0],
    )


def test_a_paired_bootstrap_tells_a_better_system_from_an_equal_one():
    names = tuple(f"clip{n}" for n in range(30))
    truth = {name: [(1, 3, "dog")] for name in names}
    good, poor = (scores_of([(name, 1, 3, "dog", 0.9) for name in names[:n]], ("dog",), names) for n in (25, 12))
    result = earmark.evaluate(good, truth, metrics="collar_recall", against=poor.take(range(30)[::-1]), bootstrap=200)
    (low, high), gain = result.intervals["collar_recall"], result.differences["collar_recall"]
    assert low < 25 / 30 < high
    assert 0 < gain.low < gain.difference == pytest.approx(13 / 30)
    assert gain.p_value < 0.02
    same = earmark.evaluate(good, truth, metrics="collar_recall", against=good.take(range(30)[::-1]), bootstrap=20)
    assert same.differences["collar_recall"] == (0, 0, 0, 1)
    with pytest.raises(EarmarkError, match="same recordings"):
        earmark.evaluate(good, truth, against=poor.take(range(20)), subset=True, bootstrap=2)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("psds", "try psds"),
        ("psds1:dct=0.5", "no option dct; it has dtc"),
        ("psds1:dtc=7", "at most 1"),
        ("segment_f1:length=long", "length: Input should be a valid number"),
        ("psds1:alpha_ct=0.5", "needs a cttc"),
    ],
)
def test_a_wrong_metric(metric, message):
    with pytest.raises(EarmarkError, match=message):
        earmark.evaluate(scores_of(PERFECT), TRUTH, metrics=[metric])


def test_the_accumulator_takes_batches_of_tensors_in_reused_memory():
    torch = pytest.importorskip("torch")
    random = np.random.default_rng(0)
    targets = (random.random((6, 5, 2)) < 0.4).repeat(4, axis=1)
    values = (targets * 0.3 + random.random(targets.shape) * 0.7).astype(np.float32)
    metric = earmark.Accumulator(["cat", "dog"], frame_length=0.5, metrics=["psds2:max_efpr=2000", "segment_auroc"])
    buffer = torch.zeros(2, 20, 2, requires_grad=True)
    for start in (0, 2, 4):
        buffer.data.copy_(torch.from_numpy(values[start : start + 2]))
        metric.update(buffer, torch.from_numpy(targets[start : start + 2]))
    scores, marks = (Scores.from_arrays(part, classes=["cat", "dog"], frame_length=0.5) for part in (values, targets))
    truth = earmark.boxes(marks, method="median", settings={"length": 0})
    assert metric.compute() == earmark.evaluate(scores, truth, metrics=["psds2:max_efpr=2000", "segment_auroc"])
    metric.reset()
    metric.update(values[:1] * 0, [[(1.0, 2.0, "dog")]])
    assert metric.compute()["segment_auroc"] == 0.5


def test_the_command(cli, files):
    arguments = ["evaluate", files / "scores", "--truth", files / "truth.tsv", "--durations", files / "durations.tsv"]
    report = json.loads(cli(*arguments, "--json").out)
    assert (report["psds1"], report["collar_f1"]) == (1, pytest.approx(5 / 6))
    assert report["per_class"]["dog"]["collar_precision"] == 0.5
    assert {"psds1", "psds2", "collar_f1", "intersection_f1", "segment_f1"} <= set(report) & set(report["definitions"])

    more = ["--bootstrap", 20, "--groups", files / "durations.tsv", "--group-by", "site", "--confusion"]
    more += ["--metrics", "psds1,collar_f1", "psds2:dtc=0.5,gtc=0.5"]
    table = cli(*arguments, *more, "--threshold", 0.7, "--plot", files / "curves.png").out
    assert "collar_f1 1.0000 1.0000 to 1.0000" in " ".join(table.split())
    assert (files / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_commands_do_not_load_torch(files):
    script = (
        "import sys; from earmark.cli import main;"
        "main(['tune', 'scores', '--truth', 'truth.tsv', '--folds', '0', '-o', 'params.json']);"
        "main(['boxes', 'scores', '--params', 'params.json', '-o', 'boxes.tsv']);"
        "main(['evaluate', 'boxes.tsv', '--truth', 'truth.tsv', '--durations', 'durations.tsv']);"
        "sys.exit('torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=files, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "psds2 1.0000" in " ".join(done.stdout.split())


def test_logits_are_not_cut_at_a_half():
    accumulator = earmark.Accumulator(["dog"], frame_length=1, metrics=["segment_f1"])
    accumulator.update([[[-3.0], [0.3], [4.0]]], [[(1, 3, "dog")]])
    with pytest.raises(earmark.EarmarkError, match="sigmoid of logits"):
        accumulator.compute()
