import numpy as np
import pytest
import soundfile
import torch

import earmark
from earmark import Detector, EarmarkError
from earmark.detection.clock import clocks_of
from tests.detection.models import CLASSES, bursts, loudness_model, tiny_architecture

FRAME = 0.032
SPANS = [(0.5, 1.0), (1.5, 6.0), (7.0, 7.7)]


def times(events):
    return np.array([event[1:3] for event in events if event.event_label == "dog"])


@pytest.mark.parametrize("rate", [8000, 11_025, 48_000])
def test_events_across_windows_are_whole_and_timed_to_a_frame(detector, rate):
    events = detector.detect(bursts(7.7, SPANS, rate), sample_rate=rate)
    np.testing.assert_allclose(times(events), SPANS, atol=1.5 * FRAME)
    assert events.offsets.max() == pytest.approx(7.7, abs=1e-4) == events.durations[0]


@pytest.mark.parametrize("samples", [1, 100, 8000, 16_000, 16_001, 50_000])
def test_any_length_is_covered_to_its_end(detector, samples):
    scores = detector.scores(bursts(samples / 44_100, [(0, 9)], 44_100), sample_rate=44_100).checked()
    assert (scores.edges[0], scores.edges[-1]) == (0, samples / 44_100)


def test_digital_silence_has_no_events(detector):
    assert not len(detector.detect(np.zeros(50_000), sample_rate=8000, threshold=0))
    assert not detector.scores(np.zeros(50_000), sample_rate=8000).values.any()


@pytest.mark.parametrize("method", ["csebb", "median"])
def test_events_are_the_boxes_of_the_scores(archive, method):
    detector = Detector([loudness_model(method=method)])
    events, boxes = detector.detect(archive, all=True), detector.params.boxes(detector.scores(archive))
    assert [event[:4] for event in events] == [event[:4] for event in boxes]
    np.testing.assert_allclose(events.confidences, boxes.confidences, atol=1e-9)


def test_each_window_is_masked_by_its_own_clip_scores():
    audio = bursts(8, [(0.8, 1.0), (3.3, 8.0)])
    events = Detector([loudness_model(clip_mask=True)]).detect(audio, sample_rate=8000)
    np.testing.assert_allclose(times(events), [(3.3, 8)], atol=0.3)


def test_a_recording_gives_the_same_alone_in_a_batch_and_in_memory(detector, archive):
    together = detector.detect(archive, all=True)
    for index, name in enumerate(together.recordings):
        expected = list(together.take([index]))
        assert list(detector.detect({name: archive / name}, all=True)) == expected
        for samples in (soundfile.read(archive / name, dtype=kind)[0] for kind in ("float64", "int16")):
            assert list(detector.detect({name: torch.from_numpy(samples)}, sample_rate=8000, all=True)) == expected


def test_channels_lie_on_either_axis(detector):
    stereo = np.stack([bursts(3, [(0.5, 1)]), bursts(3, [(2, 2.5)])])
    for layout in (stereo, stereo.T):
        assert len(times(detector.detect(layout, sample_rate=8000))) == 2
        np.testing.assert_allclose(times(detector.detect(layout, sample_rate=8000, channel=2)), [(2, 2.5)], atol=0.05)


@pytest.mark.parametrize(
    ("audio", "options", "cause"),
    [
        (np.ones(99), {"sample_rate": None}, "give sample_rate"),
        (np.ones(99), {"sample_rate": 16}, "sample rate must be"),
        (np.ones(0), {}, "no samples"),
        (np.ones((24, 999)), {}, "dictionary"),
        (np.ones((2, 2, 99)), {}, "1 or 2 dimensions"),
        (np.full(99, np.nan), {}, "not numbers"),
        ([np.ones(99)], {}, "dictionary"),
        (np.ones(99), {"channel": 0}, "counted from 1"),
        (np.ones(99), {"classes": "dgo"}, "no class 'dgo'"),
        (np.ones(99), {"threshold": {"cat": 0.5}}, "cat"),
    ],
)
def test_bad_arguments_are_explained(detector, audio, options, cause):
    with pytest.raises(EarmarkError, match=cause):
        detector.detect(audio, **{"sample_rate": 8000} | options)


@pytest.mark.parametrize("given", [["rain,Male speech, man speaking"], ["Male speech, man speaking", "rain"]])
def test_chosen_classes_may_hold_commas(cli, detector, model, archive, tmp_path, given):
    assert cli("detect", archive, "--model", model, "--classes", *given, "-o", tmp_path / "out.json").status == 0
    assert list(earmark.read_events(tmp_path / "out.json")) == list(detector.detect(archive).with_classes(CLASSES[1:]))


def test_the_command_prints_a_table_and_saves_the_scores(cli, detector, model, archive, tmp_path):
    status, out, _ = cli("detect", archive, "--model", model, "--all", "--scores", tmp_path / "scores.npz")
    assert status == 0
    assert out.startswith("filename\tonset\toffset\tevent_label\tconfidence\tdetected\n")
    saved, expected = earmark.read_scores(tmp_path / "scores.npz"), detector.scores(archive)
    for field in ("values", "edges", "bounds", "recordings", "classes", "durations", "clip_scores"):
        np.testing.assert_array_equal(getattr(saved, field), getattr(expected, field))
    assert cli("detect", archive, "--model", model, "--all").out == out
    lines = cli("detect", archive, "--model", model, "--threshold", 1).out.splitlines()
    assert [line.strip() for line in lines[1:]] == list(expected.recordings)


def test_a_report_does_not_change_the_table(cli, model, archive, tmp_path):
    reported = cli("detect", archive, "--model", model, "--report", tmp_path / "page.html")
    assert reported.out == cli("detect", archive, "--model", model).out
    assert "<html" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_model_in_memory_scores_named_files_in_their_order(detector, archive):
    files = {"second": archive / "b/20240501_003000.WAV", "first": archive / "a/20240501_013000.WAV"}
    scores = earmark.Detector([loudness_model()]).scores(files)
    assert scores.recordings == ("second", "first")
    np.testing.assert_array_equal(scores.values, detector.scores(files).values)


def test_an_ensemble_averages_by_class_name():
    first, second = loudness_model(), loudness_model(classes=CLASSES[::-1], seed=1)
    one, other, both = (
        Detector(models).scores(bursts(7.7, SPANS), sample_rate=8000).with_classes(CLASSES)
        for models in ([first], [second], [first, second])
    )
    np.testing.assert_allclose(both.values, (one.values + other.values) / 2, atol=1e-6)


def test_an_ensemble_may_differ_in_rates_windows_and_frames():
    detector = Detector([loudness_model(), loudness_model(tiny_architecture(12_000, 40_000, hop=120))])
    spans = [*SPANS, (30, 35), (69, 70)]
    scores = detector.scores(bursts(70, spans), sample_rate=8000).checked()
    np.testing.assert_allclose(scores.edges, np.arange(3501) * 0.02, atol=1e-9)
    np.testing.assert_allclose(times(detector.params.boxes(scores).decided()), spans, atol=2 * FRAME)


def test_an_ensemble_needs_the_same_classes(model, tmp_path):
    other = loudness_model(classes=["dog", "owl"])
    other.write(tmp_path)
    with pytest.raises(EarmarkError, match=r"same classes.*owl"):
        earmark.load([model, tmp_path])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("site/20240501_053000.WAV", "2024-05-01 05:30:00"),
        ("24F3190361DA1B2C_20240501_053000.WAV", "2024-05-01 05:30:00"),
        ("20240501_053000_250.WAV", "2024-05-01 05:30:00.250000"),
        ("5E90A4D4.WAV", "2020-04-10 16:54:44"),
        ("S4A01234_0+1_20240501$053000.wav", "2024-05-01 05:30:00"),
        ("2022-08-30_12-08-00.wav", "2022-08-30 12:08:00"),
        ("5678.230411221029.wav", "2023-04-11 22:10:29"),
        ("60010012.wav", "None"),
        ("20240501_053000T.WAV", "None"),
        ("20241301_053000.WAV", "None"),
        ("20240501_053000/20240501.WAV", "None"),
    ],
)
def test_start_times_come_from_recorders_names(name, expected):
    clock = clocks_of({name: None, "other/20200101_000000.wav": None}).get(name)
    assert str(clock and clock.start) == expected


def test_a_model_that_changed_on_disk_is_read_again(tmp_path):
    for classes in (["dog"], ["owl"]):
        loudness_model(classes=classes).write(tmp_path, overwrite=True)
        assert earmark.detect(bursts(3, [(1, 2)]), sample_rate=8000, model=tmp_path).classes == tuple(classes)
