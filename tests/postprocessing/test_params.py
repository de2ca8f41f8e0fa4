"""Stored settings, and streams."""

import json
import pickle

import numpy as np
import pytest

import earmark
from earmark import EarmarkError, Events, Params, Scores
from tests.metrics.oracles import CLASSES, random_scores

SETTINGS = {
    "csebb": {"step": [0.32, 0.5, 2.0], "merge_rel": [1.5, 3, 9]},
    "tsebb": {"length": [0, 0.5, 3.1], "extent": [0.2, 0.5, 0.4]},
    "hsebb": {"frames": [1, 3, 9], "step": [1.0, 0.3, 0.5], "hybrid": [0.6, 0.7, 0.8]},
    "median": {"length": [0.3, 1.0, 2.0]},
}


@pytest.mark.parametrize("method", SETTINGS)
@pytest.mark.parametrize("seed", range(8))
def test_any_split_into_pushes_gives_the_boxes_of_the_whole(method, seed):
    random = np.random.default_rng(seed)
    scores = random_scores(random, recordings=1, frames=300)
    if seed % 2:  # sums that round, and edges that are no whole microseconds
        scores = Scores.from_arrays([scores.values * 0.77], classes=CLASSES, frame_length=2048 / 22050)
    params = Params.default(CLASSES, method=method, settings=SETTINGS[method])
    stream, parts, start = params.stream(scores.recordings[0], threshold=0.4), [], 0
    while start < len(scores.values):
        stop, settled = start + int(random.integers(0, 3 + 5 * seed)), stream.settled
        parts.append(stream.push(scores.values[start:stop], scores.edges[start : stop + 1]))
        assert (parts[-1].onsets >= settled).all()
        assert stream.settled >= settled
        start = stop
    settled = stream.settled
    parts.append(stream.finish(scores.ends[0]))
    assert (parts[-1].onsets >= settled).all()
    streamed, whole = Events.join(parts), params.boxes(scores, threshold=0.4)
    assert list(streamed) == list(whole)
    assert list(streamed.decided()) == list(whole.decided())
    assert streamed.durations == whole.durations


@pytest.mark.parametrize("method", SETTINGS)
def test_a_stream_does_not_grow_while_a_box_stays_open(method):
    stream, sizes = Params.default(CLASSES, method=method).stream("night"), []
    for start in range(0, 30_000, 1000):
        stream.push(np.tile([0.01, 0.0, 0.9], (1000, 1)), np.arange(start, start + 1001) * 0.064)
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[-1] == sizes[1]
    assert [(box.onset, box.offset) for box in stream.finish(1920).decided()] == [(0, 1920)]


def test_a_stream_reports_an_event_soon_after_it_ends():
    stream = Params.default(["a"]).stream("live")
    values = np.repeat([0.0, 0.9, 0.0], [10, 10, 5])[:, None]
    assert [box[1:3] for box in stream.push(values, np.arange(26) / 10).decided()] == [(1, 2)]
    with pytest.raises(EarmarkError, match="go on from the last push"):
        stream.push(values, np.arange(26) / 10)


@pytest.mark.parametrize("method", SETTINGS)
def test_settings_survive_a_file(method, tmp_path):
    params = Params.default(["007", "NA", "Grünfink, singing"], method=method, settings=SETTINGS[method])
    params.save(tmp_path / "params.json")
    assert earmark.read_params(tmp_path / "params.json") == params


def test_settings_follow_class_names_not_positions():
    scores = random_scores(np.random.default_rng(0))
    params = Params.default(CLASSES, settings=SETTINGS["csebb"])
    assert set(params.boxes(scores.with_classes(CLASSES[::-1]))) == set(params.boxes(scores))
    with pytest.raises(EarmarkError, match="no settings for c"):
        params.with_classes(CLASSES[:2]).boxes(scores)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "newer Earmark"),
        ({"format": "other"}, "not post-processing settings"),
        ({"method": "magic"}, "no method 'magic'"),
        ({"classes": {"a": {"step": 0.5}}}, "class a needs a number as its threshold"),
        ({"classes": {"a": {"step": -1, "threshold": 0.5}}}, "class a: step must be from"),
        ({"classes": {"a": {"step": float("nan"), "threshold": 0.5}}}, "class a: step: .* finite"),
        ({"classes": {"a": {"tau": 1, "threshold": 0.5}}}, "no setting tau"),
    ],
)
def test_a_damaged_settings_file(tmp_path, change, message):
    (tmp_path / "params.json").write_text(json.dumps(Params.default(["a"]).to_dict() | change))
    with pytest.raises(EarmarkError, match=f"params.json: .*{message}"):
        earmark.read_params(tmp_path / "params.json")
