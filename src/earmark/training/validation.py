"""Measuring a network on held-out windows, and tuning its boxes there."""

from collections.abc import Mapping

import numpy as np
import torch

from earmark.core.arrays import Floats
from earmark.core.scores import Scores
from earmark.data.cache import CachedWindows
from earmark.data.windows import Windows
from earmark.metrics.evaluation import measure
from earmark.metrics.outputs import SystemOutput
from earmark.nn.cpu.threads import on_each_core
from earmark.nn.network import Network
from earmark.postprocessing import RICH_METHOD, SAFE_METHOD
from earmark.postprocessing.methods import setting_type
from earmark.postprocessing.methods.peaks import Peaks
from earmark.postprocessing.params import Params
from earmark.postprocessing.tuning import Tuned, tune_params
from earmark.training.cached_encoders import predict
from earmark.training.recipe import Boxing

MEDIAN_FRAMES = 7
REPORTED = (
    *(f"{criterion}_{figure}" for criterion in ("iou", "collar") for figure in ("f1", "precision", "recall")),
    "psds1",
    "segment_f1",
)
_BATCH = 8


class HeldOut:
    def __init__(self, data: CachedWindows, metric: str = "psds1") -> None:
        self.data, self.truth = data, data.windows.truth()
        self.metric = metric if len(self.truth) else "clip_average_precision"
        """Weak labels say nothing of time."""

    def scores(self, network: Network) -> Scores:
        """The windows' scores, joined into recordings. A stretch without a window is one frame of zeros."""
        device, windows = next(network.parameters()).device, self.data.windows

        def score(first: int) -> list[Floats]:
            inputs = self.data.inputs(slice(first, first + _BATCH)).to(device)
            with torch.inference_mode():
                return [scores.cpu().numpy() for scores in predict(network, inputs)]

        parts = (on_each_core if device.type == "cpu" else map)(score, range(0, len(windows), _BATCH))
        frames, clips = map(np.concatenate, zip(*parts, strict=True))
        assert self.truth.durations is not None
        values, edges, clip_scores = [], [], []
        recordings = np.split(np.arange(len(windows)), np.flatnonzero(np.diff(windows.owners)) + 1)
        for rows, duration in zip(recordings, self.truth.durations, strict=True):
            numbers = (windows.numbers[rows, None] * frames.shape[1] + np.arange(frames.shape[1])).ravel()
            starts = np.union1d(numbers, [0, *(numbers + 1)])
            scores = np.zeros((len(starts), frames.shape[2]), np.float32)
            scores[np.searchsorted(starts, numbers)] = frames[rows].reshape(len(numbers), -1)
            inside = max(np.searchsorted(starts, duration / windows.frame_length - 1), 1)  # the last frame runs on
            values.append(scores[:inside])
            edges.append(np.append(starts[:inside] * windows.frame_length, duration))
            clip_scores.append(clips[rows].max(axis=0))
        return Scores.from_arrays(
            values,
            edges=edges,
            classes=self.truth.classes,
            recordings=self.truth.recordings,
            durations=self.truth.durations,
            clip_scores=clip_scores,
        )

    def figure(self, network: Network) -> float:
        """What decides between checkpoints. It needs no tuning: PSDS is taken after the paper's median filter."""
        scores = self.scores(network)
        median = Params.default(scores.classes, method="median", settings={"frames": MEDIAN_FRAMES})
        if self.metric == "iou_average_precision":
            both = Params.default(scores.classes, method=SAFE_METHOD), median  # for brief events, and for flicker
            return max(measure(params.output(scores), self.truth, [self.metric]).micro[self.metric] for params in both)
        output = median.output(scores) if self.metric == "psds1" else SystemOutput.of_scores(scores)
        result = measure(output, self.truth, [self.metric])
        # PSDS is 0 for as long as the classes' spread exceeds their mean, and the mean then breaks the tie.
        return result[self.metric] + 1e-6 * float(
            np.mean([figures[self.metric] for figures in result.per_class.values()])
        )

    def tune(self, scores: Scores, boxing: Boxing, steps: tuple[float, ...] | None, start: Params | None) -> Tuned:
        """`steps` is the grid of τ."""
        grid = {"step": steps} if steps and "step" in setting_type(boxing.method or RICH_METHOD).grid else None
        metric, also = (boxing.metric, REPORTED) if len(self.truth) else ("clip_f1", ())
        return tune_params(scores, self.truth, metric=metric, also=also, method=boxing.method, grid=grid, start=start)


def untuned_params(windows: Windows, boxing: Boxing, *, flickers: bool) -> Params:
    """What the training labels say without any scores: how short each class's events can be."""
    labels = windows.labels
    if boxing.method not in (None, SAFE_METHOD):
        return Params.default(labels.classes, method=boxing.method)
    lengths, seen = labels.offsets - labels.onsets, np.isin(labels.owners, windows.owners)
    shortest = [
        Peaks.for_events(lengths[seen & (labels.labels == label)]).shortest for label in range(len(labels.classes))
    ]
    if flickers:
        return Params.default(labels.classes, method="tsebb", settings={"length": np.divide(shortest, 2).tolist()})
    return Params.default(labels.classes, method=SAFE_METHOD, settings={"shortest": shortest})


def paper_figures(
    validated: Network, network: Network, validation: HeldOut, test: HeldOut, boxing: Boxing
) -> dict[str, Mapping[str, float]]:
    """The MDFD paper's Table V on the test data. What needs tuning is tuned on the validation data."""
    tuning, scores = validation.scores(validated), test.scores(network)

    def median(frames: int | list[int]) -> Params:
        return Params.default(scores.classes, method="median", settings={"frames": frames}, clip_mask=True)

    if boxing.median_frames.keys() >= set(scores.classes):
        class_wise = median([boxing.median_frames[name] for name in scores.classes])
    else:
        class_wise = tune_params(tuning, validation.truth, method="median", clip_mask=True, folds=0)
    methods = {
        "median": median(MEDIAN_FRAMES),
        "class-wise median": class_wise,
        "cSEBBs": tune_params(tuning, validation.truth, method="csebb", folds=0),
    }
    metrics = ["psds1_50_thresholds", "psds1"]
    return {name: dict(measure(params.output(scores), test.truth, metrics)) for name, params in methods.items()}
