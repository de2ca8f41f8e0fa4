"""Each method against its plain definition."""

from itertools import pairwise

import numpy as np
import pytest

import earmark
from earmark import Params, Scores
from tests.metrics.oracles import CLASSES, random_scores, runs_above

TICK = 1 / 32
"""Every time in these tests is a multiple of this."""


def on_ticks(scores, recording, label):
    lengths = np.rint(np.diff(scores.edges_of(recording)) / TICK).astype(int)
    return scores.values_of(recording)[:, label].repeat(lengths)


def plain_median(values, length):
    half = round(length / 2 / TICK)
    padded = np.pad(values.repeat(2), 2 * half, constant_values=-np.inf)
    # The window around the middle of each tick, in half ticks. Of the two middle values, the lower.
    return (
        [np.sort(padded[2 * n + 1 : 2 * n + 1 + 4 * half])[2 * half - 1] for n in range(len(values))]
        if half
        else values
    )


def with_means(values, runs):
    return [(a * TICK, b * TICK, values[a:b].mean()) for a, b in runs]


def plain_tsebbs(values, length, extent):
    return with_means(values, runs_above(plain_median(values, length), range(len(values) + 1), extent))


def plain_csebbs(values, step, merge_abs=np.inf, merge_rel=np.inf):
    half = round(step / 2 / TICK)
    padded = np.pad(values, half)
    delta = [padded[n + half : n + 2 * half].sum() - padded[n : n + half].sum() for n in range(len(values) + 1)]
    events = runs_above(np.diff(delta) <= 0, range(len(values) + 1), 0)
    merged = events[:1]
    for before, after in pairwise(events):
        gap, peaks = values[before[1] : after[0]].min(), [values[a:b].max() for a, b in (before, after)]
        if all(peak - gap < merge_abs and (peak + 1e-3) / (gap + 1e-3) < merge_rel for peak in peaks):
            merged[-1] = (merged[-1][0], after[1])
        else:
            merged.append(after)
    return with_means(values, merged)


def plain_hsebbs(values, length, extent, hybrid, **change):
    kept = [box for box in plain_tsebbs(values, length, extent) if box[2] > hybrid]
    others = [box for box in plain_csebbs(values, **change) if not any(a < box[1] and box[0] < b for a, b, _ in kept)]
    return sorted(kept + others)


PLAIN = {"csebb": plain_csebbs, "tsebb": plain_tsebbs, "hsebb": plain_hsebbs}


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("csebb", {"step": 0.5, "merge_abs": 0.25}),
        ("csebb", {"step": 0.3125, "merge_rel": 2.0}),
        ("csebb", {"step": 1.125, "merge_abs": 0.5, "merge_rel": 3.0}),
        ("csebb", {"step": 20.0, "merge_abs": 0.0}),
        ("tsebb", {"length": 0, "extent": 0.5}),
        ("tsebb", {"length": 0.5, "extent": 0.3}),
        ("tsebb", {"length": 1.3125, "extent": 0.5}),
        ("tsebb", {"length": 6.0, "extent": 0.1}),
        ("hsebb", {"length": 0.75, "extent": 0.4, "hybrid": 0.71, "step": 0.5, "merge_abs": 0.25}),
    ],
)
def test_boxes(seed, method, settings):
    scores = random_scores(np.random.default_rng(seed))
    boxes = earmark.boxes(scores, method=method, settings=settings)
    for recording, name in enumerate(scores.recordings):
        for column, label in enumerate(CLASSES):
            ours = [(box.onset, box.offset, box.confidence) for box in boxes if box[::3] == (name, label)]
            plain = PLAIN[method](on_ticks(scores, recording, column), **settings)
            np.testing.assert_allclose(np.reshape(ours, (-1, 3)), np.reshape(plain, (-1, 3)), atol=1e-9)


@pytest.mark.parametrize("frames", [1, 3, 7, 101])
def test_a_length_in_frames_is_the_ordinary_median(frames):
    values = np.random.default_rng(frames).random(60)
    scores = Scores.from_arrays(values[None, :, None], classes=["a"], frame_length=512 / 22050)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, frames // 2, constant_values=-np.inf), frames)
    events = earmark.boxes(scores, method="median", settings={"frames": frames}, threshold=0.1 if frames > 60 else 0.5)
    expected = runs_above(np.median(windows, axis=1), scores.edges, 0.1 if frames > 60 else 0.5)
    np.testing.assert_allclose([event[1:3] for event in events], expected, atol=1e-4)


@pytest.mark.parametrize("method", PLAIN)
def test_the_threshold_never_moves_a_box(method):
    scores = random_scores(np.random.default_rng(0))
    low, middle, high = (set(earmark.boxes(scores, method=method, threshold=t).decided()) for t in (0.1, 0.6, 0.8))
    assert high < middle <= low


def test_a_stretch_gives_the_same_boxes_wherever_it_lies():
    stretch = np.pad(np.random.default_rng(0).choice([0.1, 0.3, 0.7], 12).repeat(9), 20)
    found = []
    for lead in (0, 1, 500_000):
        scores = Scores.from_arrays(np.pad(stretch, (lead, 0))[None, :, None], classes=["a"], frame_length=0.064)
        boxes = earmark.boxes(scores, threshold=0.05).decided()
        found.append([(round(box.onset - lead * 0.064, 6), box.confidence) for box in boxes])
    assert found[0] == found[1] == found[2] != []


def test_boxes_find_both_events_where_no_frame_threshold_does():
    """The paper's Figure 1: a strong event on a shoulder that is higher than the whole of a weak event."""
    values = np.repeat([0.02, 0.45, 0.95, 0.45, 0.02, 0.35, 0.02], [10, 10, 20, 10, 20, 20, 10])
    scores = Scores.from_arrays(values[None, :, None], classes=["a"], frame_length=0.1)
    truth = {"0": [(2.0, 4.0, "a"), (7.0, 9.0, "a")]}
    for threshold in np.arange(0, 1, 0.01):
        assert (
            earmark.evaluate(scores, truth, metrics="intersection_recall", threshold=threshold).micro[
                "intersection_recall"
            ]
            < 1
        )
    boxes = earmark.boxes(scores, settings={"step": 3.0}, threshold=0.3)
    assert earmark.evaluate(boxes, truth)["intersection_f1"] == 1


@pytest.mark.parametrize("method", [*PLAIN, "median"])
def test_silence_and_single_frames(method):
    scores = Scores.from_arrays([np.zeros((500, 1)), [[0.9]]], classes=["a"], edges=[np.arange(501) * 0.064, [0, 0.3]])
    assert [box[:3] for box in earmark.boxes(scores, method=method, threshold=0).decided()] == [("1", 0, 0.3)]


def test_a_class_counts_only_where_its_clip_score_passes():
    values = np.tile([[0.0], [0.9], [0.0]], (2, 1, 1))
    scores = Scores.from_arrays(values, classes=["a"], frame_length=1, clip_scores=[[0.4], [0.6]])
    params = Params.default(["a"], method="median", clip_mask=True)
    assert [box.filename for box in params.boxes(scores)] == ["1"]
    assert [box.filename for box in params.boxes(scores, threshold=0.3)] == ["0", "1"]
    with pytest.raises(earmark.EarmarkError, match="needs clip scores"):
        params.boxes(Scores.from_arrays(values, classes=["a"], frame_length=1))


@pytest.mark.parametrize(
    ("name", "settings"),
    [("0.48_abs_0.2", ["step=0.48", "merge_abs=0.2"]), ("0.64_rel_3", ["step=0.64", "merge_rel=3"])],
)
def test_the_authors_boxes(shared, cli, tmp_path, name, settings):
    cli(
        "boxes",
        shared / "data/dcase2023/scores",
        "--method",
        "csebb",
        "--settings",
        *settings,
        "-o",
        tmp_path / "b.tsv",
    )
    ours, theirs = (
        sorted(earmark.read_events(path), key=lambda box: (box.filename, box.event_label, box.onset))
        for path in (tmp_path / "b.tsv", shared / f"reference/dcase2023_csebb_{name}.tsv")
    )
    assert [box[::3] for box in ours] == [box[::3] for box in theirs]
    np.testing.assert_allclose([box[1:3] for box in ours], [box[1:3] for box in theirs], atol=1e-6)
    np.testing.assert_allclose([box[4] for box in ours], [box[4] for box in theirs], atol=1e-4)
