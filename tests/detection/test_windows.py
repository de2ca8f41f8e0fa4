import numpy as np
import pytest

from earmark.config.presets import PRESETS
from earmark.detection.frames import Ensemble, Frames
from earmark.detection.windows import Blender, Cutter, Geometry
from tests.detection.models import tiny_architecture

PAPER = Geometry.of(PRESETS["mdfd"])
GEOMETRIES = [
    PAPER,
    Geometry(16_000, 160_000, 640, 250),
    Geometry.of(tiny_architecture()),
    Geometry.of(tiny_architecture(time_poolings=0)),
    Geometry.of(tiny_architecture(hop=1000, time_poolings=3)),
]


def windows_of(geometry, samples, cuts=()):
    cutter = Cutter(geometry)
    return [window for block in np.split(samples, cuts) for window in cutter.push(block)] + cutter.finish()


@pytest.mark.parametrize("samples", [159_900, 160_000, 160_001, 160_100])
def test_ten_seconds_are_one_window_of_156_frames(samples):
    (window,) = windows_of(PAPER, np.ones(samples, np.float32))
    assert (len(window.samples), len(range(156)[window.used])) == (160_000, 156)


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_every_frame_is_scored_once_from_its_own_samples(geometry):
    """A stand-in network scores each frame with the number of its first sample."""
    random, window, frame = np.random.default_rng(0), geometry.window_samples, geometry.frame_samples
    boundaries = [start + shift for start in (window, window + geometry.hop * frame) for shift in (-1, 0, 1, frame)]
    for length in [1, frame, *boundaries, *random.integers(1, 5 * window, 25)]:
        samples = np.arange(1, length + 1, dtype=np.float32)
        windows, blender = windows_of(geometry, samples, np.sort(random.integers(length, size=5))), Blender(geometry)
        parts = [blender.push(own.samples[::frame][own.used, None, None].copy()) for own in windows]
        scores = np.concatenate([*parts, blender.finish()]).ravel()
        np.testing.assert_array_equal(scores, samples[::frame][: geometry.frames_in(length)])
        assert length - len(scores) * frame < frame
        assert length - windows[-1].samples.max() < frame
        assert length < window or np.count_nonzero(windows[-1].samples) > window - frame


def test_scores_fade_across_an_overlap():
    blender = Blender(PAPER)
    parts = [blender.push(np.full((156, 1, 1), value, np.float32)) for value in (0, 1)]
    scores = np.concatenate([*parts, blender.finish()]).ravel()
    np.testing.assert_allclose(scores, np.clip((np.arange(125 + 156) - 124.5) / 31, 0, 1), atol=1e-6)


def test_an_ensemble_is_the_time_weighted_mean_however_its_frames_arrive():
    random, steps = np.random.default_rng(0), (64, 40)
    edges = [np.append(np.arange(0, 2990, step), 3000) for step in steps]
    values = [random.random((len(own) - 1, 2, 1), np.float32) for own in edges]
    by_millisecond = np.mean([own.repeat(np.diff(times), 0) for own, times in zip(values, edges, strict=True)], 0)
    ensemble, pieces = Ensemble(steps), []
    for spans in [((0, 0), (0, 9)), ((0, 30), (9, 11)), ((30, 30), (11, 60)), ((30, 99), (60, 99))]:
        arrived = [
            Frames(own[first:last], times[first : last + 1] / 1000)
            for own, times, (first, last) in zip(values, edges, spans, strict=True)
        ]
        pieces.append(ensemble.push(arrived).scores)
    np.testing.assert_allclose(np.concatenate(pieces), by_millisecond.reshape(75, 40, 2, 1).mean(1), atol=1e-6)
