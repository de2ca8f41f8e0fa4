"""The default method, its shared thresholds, and when `auto` takes its place."""

import numpy as np
import pytest

import earmark
from earmark import Events, Params, Scores
from earmark.postprocessing.methods.peaks import LOWEST_PEAK, REACH
from tests.metrics.oracles import runs_above

FRAME = 0.01


def scores_of(values):
    return Scores.from_arrays(np.asarray(values, np.float64)[None, :, None], classes=["a"], frame_length=FRAME)


def plain_peaks(values, share, shortest):
    """Each run above a share of its own highest frame."""
    boxes, middles = set(), (np.arange(len(values)) + 0.5) * FRAME
    for peak in values[values > LOWEST_PEAK]:
        for a, b in runs_above(values, range(len(values) + 1), share * peak):
            if values[a:b].max() == peak:
                onset = np.interp(share * peak, values[a - 1 : a + 1], middles[a - 1 : a + 1]) if a else 0
                offset = b * FRAME
                if b < len(values):
                    offset = np.interp(-share * peak, -values[b - 1 : b + 1], middles[b - 1 : b + 1])
                boxes.add((onset, offset, values[a:b].mean() * (offset - onset) / max(offset - onset, shortest)))
    return sorted(boxes)


def wandering(seed, frames, smoothing):
    steps = np.convolve(np.random.default_rng(seed).normal(size=frames), np.ones(smoothing), "same")
    return 1 / (1 + np.exp(1 - 2.5 * steps / smoothing**0.5))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("share", "shortest"), [(0.5, 0), (0.2, 0.05), (0.8, 0)])
def test_boxes_are_the_runs_above_a_share_of_their_own_peak(seed, share, shortest):
    values = wandering(seed, 120, 1 + seed % 6)
    values = values.round(1) + 1e-3 if seed % 4 == 0 else values
    boxes = earmark.boxes(scores_of(values), method="peaks", settings={"share": share, "shortest": shortest})
    ours = [(box.onset, box.offset, box.confidence) for box in boxes]
    np.testing.assert_allclose(ours, plain_peaks(values, share, shortest), atol=1e-4)


def test_a_faint_event_has_the_edges_of_a_loud_one():
    shape = np.array([0, 0, 0.25, 1, 1, 1, 0.75, 0, 0])
    loud, faint = (earmark.boxes(scores_of(shape * level), method="peaks") for level in (1, 0.1))
    assert [box[1:3] for box in loud] == [box[1:3] for box in faint] != []


@pytest.mark.parametrize("seed", range(6))
def test_a_stream_gives_the_same_boxes_and_keeps_few_frames(seed):
    """Slow swells and long plateaus reach further back than a stream keeps."""
    values = np.concatenate([wandering(seed, 1500, 300), np.linspace(0.3, 0.9, 600), wandering(seed, 300, 3)])
    scores, params = scores_of(values), Params.default(["a"], method="peaks", settings={"shortest": 0.1})
    stream, found, start, random = params.stream("0"), [], 0, np.random.default_rng(seed)
    while start < len(values):
        stop, settled = min(start + int(random.integers(1, 90)), len(values)), stream.settled
        boxes = list(stream.push(scores.values[start:stop], scores.edges[start : stop + 1]))
        assert all(box.onset >= settled for box in boxes)
        assert stream._values.shape[1] <= REACH + 2
        found, start = found + boxes, stop
    assert found + list(stream.finish(scores.edges[-1])) == list(params.boxes(scores))


def clips(levels, noise):
    """For each class, a clip per event with a box at its level, and a clip with a false one at each level of noise."""
    classes = list(levels)
    rows = [(label, level, True) for label in classes for level in levels[label]]
    rows += [(label, level, False) for label in noise for level in noise[label]]
    values = np.zeros((len(rows), 30, len(classes)))
    for clip, (label, level, _) in enumerate(rows):
        values[clip, 10:20, classes.index(label)] = level
    scores = Scores.from_arrays(values, classes=classes, frame_length=0.1)
    events = [(str(clip), 1, 2, label) for clip, (label, _, true) in enumerate(rows) if true]
    return scores, Events.from_rows(events, recordings=scores.recordings, durations=scores.ends)


def test_a_handful_of_events_moves_no_threshold():
    tuned = earmark.tune(*clips({"a": [0.9, 0.8, 0.1], "b": [0.95]}, {"b": [0.7]}), metric="iou_f1")
    assert (tuned.method, tuned.thresholds) == ("peaks", (0.5, 0.5))


def test_classes_with_few_events_or_none_follow_the_others():
    levels = {"common": np.linspace(0.3, 0.45, 30), "rare": [0.4], "absent": []}
    tuned = earmark.tune(*clips(levels, {"common": [0.1] * 20, "absent": [0.12]}), metric="iou_f1")
    assert tuned.thresholds == pytest.approx([0.21] * 3, abs=0.01)
    assert tuned.held_out.micro["iou_f1"] == 1


def test_a_class_gets_its_own_threshold_where_its_events_show_the_need():
    levels = {"a": np.linspace(0.55, 0.9, 40), "b": np.linspace(0.9, 0.99, 20)}
    tuned = earmark.tune(*clips(levels, {"b": np.linspace(0.6, 0.8, 20)}), metric="iou_f1")
    assert tuned.thresholds == pytest.approx([0.5, 0.85], abs=0.01)


@pytest.mark.parametrize("folds", [5, 0])
@pytest.mark.parametrize(
    ("clips_used", "late", "method"), [(150, 0, "peaks"), (150, 0.4, "auto"), (20, 0.4, "auto"), (20, 0, "peaks")]
)
def test_auto_is_chosen_only_where_it_is_clearly_better(clips_used, late, method, folds):
    """Only `auto` can learn that the scores lag."""
    scores, truth = clips({"a": np.random.default_rng(0).uniform(0.7, 1, clips_used)}, {})
    truth = Events(**{**vars(truth), "onsets": truth.onsets - late})
    tuned = earmark.tune(scores, truth, metric="collar_f1", folds=folds)
    assert (tuned.method, tuned.folds, tuned.held_out is None) == (method, folds, not folds)
