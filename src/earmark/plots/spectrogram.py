"""One recording as a picture: its spectrogram, and a panel per class with the scores and the boxes."""

import io
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.scores import Scores
from earmark.plots.colours import colour_of

_COLUMNS = 1600
_RANGE_DB = 70
_MOST_CLASSES, _MOST_BOXES = 12, 300


def draw_recording(
    samples: Floats, sample_rate: int, events: Events, *, scores: Scores | None = None, title: str | None = None
) -> Figure:
    """Draw mono audio with its events and scores. A box is as high as its confidence.

    Classes get a panel if they have an event or a score above one half. Of candidates, the detected ones are drawn.

    >>> events = Events.from_rows([("yard.wav", 0.2, 0.6, "dog", 0.9)])
    >>> figure = draw_recording(np.zeros(16000), 16000, events)
    >>> figure.savefig("yard.png")
    """
    if len(events.recordings) > 1 or (scores is not None and len(scores) > 1):
        raise EarmarkError("a picture shows one recording: choose it with `take`")
    events = events.decided()
    classes = _classes_to_draw(events, scores)
    heights = [2.6] + [0.62] * len(classes)
    figure = Figure(figsize=(10, sum(heights) + 0.8), dpi=150, layout="constrained")
    top, *below = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    _draw_spectrogram(top, samples, sample_rate)
    if title:
        top.set_title(title, loc="left", fontsize=11, fontweight="bold", parse_math=False)
    _draw_classes(below, classes, events, scores, len(samples) / sample_rate)
    figure.axes[-1].set_xlabel("Time (s)")
    return figure


def first_recording_png(shown: Events | Scores) -> bytes | None:
    """How events and scores appear in a notebook: the panels of the first recording that has something to show."""
    if isinstance(shown, Scores):
        scores, events, duration = shown.take([0]), Events.from_rows([]), shown.ends[0]
        classes, name = _classes_to_draw(events, scores) or list(shown.classes[:_MOST_CLASSES]), shown.recordings[0]
    elif len(events := shown.decided()):
        scores, events = None, events.take(events.owners[:1])
        is_cut, events = len(events) > _MOST_BOXES, events.where(np.arange(len(events)) < _MOST_BOXES)
        classes, name = _classes_to_draw(events, None), events.recordings[0]
        duration = events.offsets.max() if is_cut or events.durations is None else events.durations[0]
    else:
        return None
    figure, file = Figure(figsize=(10, 0.5 * len(classes) + 0.9), layout="constrained"), io.BytesIO()
    _draw_classes(figure.subplots(len(classes), sharex=True, squeeze=False)[:, 0], classes, events, scores, duration)
    figure.axes[0].set_title(f"{name}, of {shown!r}", loc="left", fontsize=9, parse_math=False)
    figure.axes[-1].set_xlabel("Time (s)")
    figure.savefig(file, format="png")
    return file.getvalue()


def _classes_to_draw(events: Events, scores: Scores | None) -> list[str]:
    loud = [] if scores is None else [scores.classes[label] for label in np.flatnonzero(scores.values.max(0) > 0.5)]
    return list(dict.fromkeys([event.event_label for event in events] + loud))[:_MOST_CLASSES]


def _draw_classes(
    panels: Iterable[Axes], classes: list[str], events: Events, scores: Scores | None, duration: float
) -> None:
    for index, (axes, label) in enumerate(zip(panels, classes, strict=True)):
        if scores is not None and label in scores.classes:
            curve = scores.values[:, scores.classes.index(label)]
            axes.plot(scores.edges, np.append(curve, curve[-1]), ds="steps-post", color=colour_of(index), linewidth=1.1)
        _draw_lane(axes, label, events.with_classes([label]), colour_of(index), duration)


def _draw_spectrogram(axes: Axes, samples: Floats, sample_rate: int) -> None:
    size = 512 if sample_rate <= 24000 else 1024
    centres = np.linspace(0, len(samples), _COLUMNS).astype(np.int64)
    frames = np.pad(samples, size // 2)[centres[:, None] + np.arange(size)]
    power = np.abs(np.fft.rfft(frames * np.hanning(size), 2 * size)) ** 2
    # Rows follow the square root of frequency, which gives low sounds room and still shows the top of the band.
    rows = np.round(np.linspace(0, 1, 512) ** 2 * size).astype(np.int64)
    decibels = 10 * np.log10(power[:, rows].T + 1e-12)
    loudest = max(float(np.percentile(decibels, 99.9)), _RANGE_DB - 120)
    extent = (0, len(samples) / sample_rate, 0, 1)
    axes.imshow(
        decibels, origin="lower", aspect="auto", extent=extent, cmap="magma", vmin=loudest - _RANGE_DB, vmax=loudest
    )
    nyquist = sample_rate / 2000
    ticks = [khz for khz in 2.0 ** np.arange(-3, 9) if nyquist / 40 < khz <= nyquist]
    axes.set_yticks(np.sqrt(np.array(ticks) / nyquist), [f"{khz:g}" for khz in ticks])
    axes.set_ylabel("Frequency (kHz)")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=2, labelsize=8, color="#888888")


def _draw_lane(axes: Axes, label: str, events: Events, colour: str, duration: float) -> None:
    for _, onset, offset, _, confidence in events:
        height = 1.0 if confidence is None else confidence
        axes.add_patch(Rectangle((onset, 0), offset - onset, height, facecolor=(colour, 0.2), edgecolor=colour))
        if confidence is not None and offset - onset > duration / 30:
            axes.text((onset + offset) / 2, 0.08, f"{confidence:.2f}", ha="center", va="bottom", fontsize=8)
    axes.set(xlim=(0, duration), ylim=(0, 1.08), yticks=(0, 1))
    axes.set_ylabel(label, rotation=0, ha="right", va="center", color=colour, fontweight="bold", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color("#bbbbbb")
    axes.tick_params(length=2, labelsize=8, color="#888888")
