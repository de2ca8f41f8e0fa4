import io

import numpy as np
import pytest

from earmark import EarmarkError, Events, Scores
from earmark.plots.spectrogram import draw_recording


def test_a_tone_and_its_box_are_drawn_where_they_are():
    times = np.arange(64000) / 16000
    samples = np.sin(2 * np.pi * 2000 * times) * ((times > 1) & (times < 2))
    label = r"$\nonsense{$"
    events = Events.from_rows([("x", 1.0, 2.0, label, 0.8)])
    scores = Scores.from_arrays([[[0, 0], [0.9, 0], [0, 0], [0, 0]]], classes=[label, "quiet"], frame_length=1)
    figure = draw_recording(samples, 16000, events, scores=scores, title=label)
    figure.savefig(io.BytesIO())  # would fail on the label if it were taken for mathematics

    top, lane = figure.axes
    image = top.images[0].get_array()
    row, column = np.unravel_index(image.argmax(), image.shape)
    assert row / len(image) == pytest.approx(np.sqrt(2000 / 8000), abs=0.01)
    assert 1 < 4 * column / image.shape[1] < 2
    assert lane.get_ylabel() == label
    assert lane.patches[-1].get_bbox().bounds == (1.0, 0, 1.0, 0.8)


def test_one_recording_only():
    with pytest.raises(EarmarkError, match="one recording"):
        draw_recording(np.zeros(100), 16000, Events.from_rows([], recordings=["a", "b"]))


def test_events_and_scores_draw_themselves_in_a_notebook():
    events = Events.from_rows([("b.wav", 0.2, 0.6, "$x^$", 0.9)], recordings=["a.wav", "b.wav"])
    scores = Scores.from_arrays([[[0.1], [0.2]]] * 2, classes=["dog"], frame_length=0.5)
    assert [shown._repr_png_()[:4] for shown in (events, scores)] == [b"\x89PNG"] * 2
    assert events.take([0])._repr_png_() is None
