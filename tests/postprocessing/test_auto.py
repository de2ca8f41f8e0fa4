import json
from dataclasses import replace

import numpy as np
import pytest

import earmark
from earmark import EarmarkError, Events, Params, Scores
from earmark.metrics.judgement import judge_boxes
from earmark.postprocessing.methods.auto.overlaps import KEPT, suppress

CLASSES = ("cat", "dog", "owl")
FRAME = 0.05


def tune(*data, method="auto", **options):
    return earmark.tune(*data, method=method, **options)


def late_model(clips, seed, frame=FRAME):
    """Scores that start six frames late, and decoys that score as high but are short. No owl ever calls."""
    random = np.random.default_rng(seed)
    values, rows = random.uniform(0.01, 0.08, (clips, 200, 3)), []
    for clip, label, slot in np.ndindex(clips, 2, 2):
        start = 100 * slot + int(random.integers(10, 30))
        stop, kind = start + int(random.integers(25, 55)), random.random()
        if kind < 0.5:
            rows.append((str(clip), start * frame, stop * frame, CLASSES[label]))
        if kind < 0.85:
            late, end = start + 6, stop if kind < 0.5 else start + 12
            values[clip, late:end, label] += random.uniform(0.25, 0.8) + random.uniform(-0.1, 0.1, end - late)
    scores = Scores.from_arrays(values, classes=CLASSES, frame_length=frame)
    return scores, Events.from_rows(rows, recordings=scores.recordings, durations=scores.ends)


@pytest.fixture(scope="module")
def data():
    return late_model(60, 0)


@pytest.fixture(scope="module")
def tuned(data):
    return tune(*data, folds=0)


def one_recording(values):
    return Scores.from_arrays([values], classes=CLASSES, frame_length=FRAME)


def streamed(params, scores, cuts):
    """Each push's boxes, with the time that the frames have reached and how many are kept."""
    stream, edges, settled = params.stream("0"), scores.edges, 0.0
    for start, stop in zip([0, *cuts], [*cuts, len(edges) - 1], strict=True):
        boxes = stream.push(scores.values[start:stop], edges[start : stop + 1])
        assert (boxes.onsets >= settled).all()
        settled = stream.settled
        yield boxes, edges[stop], len(stream._edges)
    yield stream.finish(edges[-1]), edges[-1], 0


def long_scores(seed):
    """Events, rough noise, plateaus, silence, and sounds that outlast every proposal."""
    random = np.random.default_rng(seed)
    parts = [
        late_model(3, seed)[0].values,
        random.random((300, 3)) ** 3,
        np.zeros((500, 3)),
        random.uniform(0.7, 1, (int(random.integers(350, 1000)), 3)),
        np.full((600, 3), 0.3),
        random.choice([0, 0.2, 0.9], (40, 3)).repeat(9, axis=0),
    ]
    return one_recording(np.concatenate([parts[index] for index in random.permutation(len(parts))]))


@pytest.mark.parametrize("metric", ["psds1", "collar_f1"])
def test_it_learns_late_onsets_and_decoys(data, metric):
    test = late_model(60, 1)
    auto, paper = (
        earmark.evaluate(*test, params=tune(*data, metric=metric, folds=0, **options), metrics=metric)[metric]
        for options in ({}, {"method": "csebb"})
    )
    assert auto > 0.9
    assert auto > paper + 0.1


@pytest.mark.parametrize(("frame", "grid"), [(0.002, None), (0.002, {"step": [0.008, 0.02, 0.06]}), (1, None)])
def test_other_frame_lengths(frame, grid):
    assert tune(*late_model(40, 2, frame), metric="intersection_f1", grid=grid, folds=2).cross_validated > 0.9


def test_folds_learn_nothing_from_their_held_out_clips(data):
    scores, truth = data
    fold_of, pooled = np.argsort(np.argsort(scores.recordings)) % 2, []
    for fold in range(2):
        train, test = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        alone = tune(scores.take(train), truth.take(train), folds=0, metric="collar_average_precision")
        pooled.append(alone.boxes(scores.take(test)))
    expected = earmark.evaluate(Events.join(pooled), truth, metrics=["collar_average_precision", "collar_f1"])
    held_out = tune(*data, folds=2, metric="collar_average_precision").held_out
    assert [held_out[name] for name in expected] == pytest.approx(list(expected.values()))


def test_the_file_gives_the_boxes_that_were_judged(data, tuned):
    stored = Params.from_dict(json.loads(json.dumps(tuned.to_dict())))
    assert stored.settings == tuned.settings
    assert dict(earmark.evaluate(*data, params=stored, metrics=list(tuned.fitted))) == dict(tuned.fitted)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"onset": [0.0]}, "20 weights each"), ({"steps": []}, "step must be"), ({"choice": ["a"] * 20}, "class cat")],
)
def test_damaged_weights(tuned, change, message):
    stored = tuned.to_dict()
    stored["classes"]["cat"]["learned"] |= change
    with pytest.raises(EarmarkError, match=message):
        Params.from_dict(stored)


@pytest.mark.parametrize("seed", range(4))
def test_a_stream_gives_the_same_boxes_soon_and_keeps_few_frames(data, tuned, seed):
    other = tune(*data, folds=0, grid={"step": [0.2, 0.9]})
    params = replace(tuned, settings=(tuned.settings[0], tuned.settings[2], other.settings[1]))
    scores = long_scores(seed)
    cuts = np.random.default_rng(seed).integers(0, 60, 200).cumsum()
    pushes = list(streamed(params, scores, [1, 2, *cuts[(cuts > 2) & (cuts < len(scores.values))]]))
    whole = params.boxes(scores)
    assert sorted(box for boxes, *_ in pushes for box in boxes) == sorted(whole)
    assert max(kept for *_, kept in pushes) * FRAME < 20
    assert max(now - box.offset for boxes, now, _ in pushes for box in boxes if box[3] != "dog") < 30
    for label in range(3):
        own = whole.where(whole.labels == label)
        assert (own.onsets[1:] >= own.offsets[:-1]).all()
        assert 0 <= own.onsets[0] < own.offsets[-1] <= scores.ends[0]


def test_a_lone_event_is_reported_within_seconds(tuned):
    values = np.full((1000, 3), 0.04)
    values[100:140, 0] = 0.8
    reported = [now for boxes, now, _ in streamed(tuned, one_recording(values), range(5, 400, 5)) if boxes.decided()]
    assert len(reported) == 1
    assert reported[0] < 140 * FRAME + 3


def test_a_sound_of_ten_minutes_is_one_event(tuned):
    values = np.random.default_rng(0).uniform(0.01, 0.05, (13_000, 3))
    values[500:12_500, 0] += 0.9
    (event,) = tuned.boxes(one_recording(values), threshold=0.5).decided()
    assert event[1:4] == (25, 625, "cat")


def test_silence_has_no_events(tuned):
    for frames in (1, 1000):
        assert not tuned.boxes(one_recording(np.zeros((frames, 3)))).decided()


def test_neither_thresholds_nor_other_classes_move_a_box(data, tuned):
    every = tuned.boxes(data[0])
    alone = tuned.boxes(data[0].with_classes(["dog"]), threshold=0.99)
    assert [box[:5] for box in alone] == [box[:5] for box in every if box[3] == "dog"]


def test_classes_without_anything_to_learn_from_get_csebbs(data, tuned):
    assert tuned.to_dict()["classes"]["owl"] == Params.default(["owl"]).to_dict()["classes"]["owl"]
    scores, truth = data
    faint = tune(replace(scores, values=scores.values * np.array([1, 0.01, 1])), truth)
    assert [setting.learned is None for setting in faint.settings] == [False, True, True]
    assert faint.held_out.per_class["dog"]["psds1"] > 0.3


def test_a_class_of_very_long_events_gets_csebbs():
    values = np.full((4, 2000, 1), 0.01)
    values[:, 400:1600] = 0.3
    scores = Scores.from_arrays(values, classes=["rain"], frame_length=FRAME)
    truth = {name: [(20, 80, "rain")] for name in scores.recordings}
    assert earmark.tune(scores, truth, metric="collar_f1", folds=2).cross_validated == 1


def test_a_class_with_one_event_borrows_from_the_others(data):
    scores, truth = data
    first = np.flatnonzero(truth.labels == truth.classes.index("dog"))[0]
    reviewed = {name: [(0, 10, "cat")] for name in truth.recordings}
    reviewed[truth.recordings[truth.owners[first]]].append((0, truth.offsets[first] + 0.5, "dog"))
    params = tune(scores, truth, reviewed=reviewed, folds=0)
    assert earmark.evaluate(*late_model(60, 1), params=params).per_class["dog"]["psds1"] > 0.9


def test_unreviewed_events_are_no_negative_examples(data):
    scores, truth = data
    reviewed = {name: [(0, 5)] for name in truth.recordings}
    params = tune(scores, truth.where(truth.onsets < 5), reviewed=reviewed, folds=0)
    assert np.median(params.boxes(scores).decided().confidences) > 0.9


def test_weak_labels(data):
    scores, truth = data
    tags = {name: frozenset(box[3] for box in truth if box[0] == name) for name in truth.recordings}
    weak = replace(truth.where(np.zeros(len(truth), bool)), tags=tags)
    assert tune(scores, weak, metric="clip_f1").cross_validated > 0.8


def test_suppression_is_greedy():
    random = np.random.default_rng(0)
    onsets = np.sort(random.integers(0, 1000, 300))
    offsets, merits, kept = onsets + random.integers(1, 60, 300), random.integers(0, 20, 300) / 20, []
    for box in np.argsort(-merits, kind="stable"):
        if all(offsets[other] <= onsets[box] or offsets[box] <= onsets[other] for other in kept):
            kept.append(box)
    assert np.flatnonzero(suppress(onsets, offsets, merits, np.ones(300, bool)) == KEPT).tolist() == sorted(kept)


@pytest.mark.parametrize("network", ["mdfd", "crnn"])
def test_gain_and_calibration_on_scapes(shared, network):
    folder = shared / "data" / "scapes_scores"
    scores = earmark.read_scores(folder / f"{network}_validation.npz")
    truth = earmark.read_events(folder / "validation.tsv", durations=folder / "validation_durations.tsv")
    test = scores.take(range(500, 1000))
    auto, paper = (
        tune(scores.take(range(500)), truth, method=method, folds=0, subset=True).boxes(test)
        for method in ("auto", "csebb")
    )
    psds = [earmark.evaluate(boxes, truth, metrics="psds1", subset=True)["psds1"] for boxes in (auto, paper)]
    assert psds[0] > psds[1] + 0.04
    likely = auto.where(auto.confidences > 0.1)
    errors = np.bincount(
        (likely.confidences * 10).astype(int), likely.confidences - judge_boxes(likely, truth).verdicts
    )
    assert np.abs(errors).sum() / len(likely) <= 0.05
