"""What users would run without Earmark. Each function loads its input, and returns the work to time.

sed_scores_eval and sebbs are used where they are installed. The network is the published formulation in plain PyTorch.
"""

from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile

import earmark
from benchmarks.timing import fastest

PSDS1 = {"dtc_threshold": 0.7, "gtc_threshold": 0.7, "cttc_threshold": None, "alpha_ct": 0.0}


def frames_truth_and_durations(scores="scores.npz", truth="truth.tsv", durations="durations.tsv"):
    """As sed_scores_eval and sebbs take them. They refuse overlapping true events, and classes that have none."""
    from sed_scores_eval.base_modules.scores import create_score_dataframe

    from earmark.metrics.judgement import judge_boxes

    scores, truth = earmark.read_scores(scores), earmark.read_events(truth, durations=durations)
    scores = scores.with_classes(truth.classes)
    events = {name: [] for name in scores.recordings}
    for event in judge_boxes(earmark.Events.from_rows([], recordings=scores.recordings), truth).truth:
        events[event.filename].append(event[1:4])
    frames = {
        name: create_score_dataframe(scores.values_of(index).astype(float), scores.edges_of(index), [*scores.classes])
        for index, name in enumerate(scores.recordings)
    }
    return frames, events, dict(zip(scores.recordings, scores.ends.tolist(), strict=True))


def psds1(function="psds"):
    from sed_scores_eval import intersection_based

    return partial(getattr(intersection_based, function), *frames_truth_and_durations(), **PSDS1, alpha_st=1.0)


def psds1_from_tables():
    from sed_scores_eval import intersection_based

    return partial(intersection_based.psds, "scores", *frames_truth_and_durations()[1:], **PSDS1, alpha_st=1.0)


def csebbs():
    from sebbs.csebbs import CSEBBsPredictor

    return partial(CSEBBsPredictor(0.48, np.inf, 2.0).predict, frames_truth_and_durations()[0])


def tuned_csebbs():
    from sebbs import csebbs

    return partial(csebbs.tune, *frames_truth_and_durations(), selection_fn=csebbs.select_best_psds, **PSDS1)


def read_scores():
    from sed_scores_eval import io

    return lambda: dict(io.read_sed_scores("scores").items())


def write_scores():
    from sed_scores_eval import io

    return partial(io.write_sed_scores, frames_truth_and_durations()[0], "out")


def data_frames():
    from sed_scores_eval.base_modules.scores import create_score_dataframe

    scores = earmark.read_scores("scores.npz")
    parts = [(scores.values_of(index), scores.edges_of(index), [*scores.classes]) for index in range(len(scores))]
    return lambda: [create_score_dataframe(*part) for part in parts]


def read_table():
    import pandas as pd

    return partial(pd.read_csv, "events.tsv", sep="\t")


def write_table():
    return partial(read_table()().to_csv, "out.tsv", sep="\t", index=False)


def convert_table():
    read = read_table()
    return lambda: read().to_csv("out.csv", index=False)


def convert_json():
    import pandas as pd

    return lambda: pd.read_json("events.json").to_csv("out.tsv", sep="\t", index=False)


def join_raven():
    import pandas as pd

    def work():
        tables = {path.name: pd.read_csv(path, sep="\t") for path in sorted(Path("raven").rglob("*.txt"))}
        pd.concat(tables).to_csv("out.tsv", sep="\t")

    return work


def decode():
    return lambda: [len(soundfile.read(path, dtype="float32")[0]) for path in sorted(Path("audio").iterdir())]


def published_scores(classes=11):
    """`starter`'s network on the same windows, across files in its best batch size. It stops at their scores."""
    import soxr
    import torch

    from earmark.config.presets import PRESETS
    from earmark.nn.front_end import FrontEnd
    from tests.nn.published import PublishedNetwork

    small = PRESETS["small"]
    front_end, network = FrontEnd(small.front_end), PublishedNetwork(small.network, classes).eval()

    def windows():
        for path in sorted(Path("audio").iterdir()):
            samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
            samples = samples[:, 0] if samples.shape[1] == 1 else (samples[:, 0] + samples[:, 1]) / 2
            samples = samples if rate == small.sample_rate else soxr.resample(samples, rate, small.sample_rate)
            for start in range(0, max(len(samples) - 2 * small.sample_rate, 1), 8 * small.sample_rate):
                window = samples[start : start + small.window_samples]
                yield np.pad(window, (0, small.window_samples - len(window)))

    @torch.inference_mode()
    def score(windows, size):
        while batch := list(islice(windows, size)):
            network(front_end(torch.from_numpy(np.stack(batch))))

    sizes, trial = (1, 2, 4, 8), np.random.default_rng(0).random((8, small.window_samples), np.float32)
    best = sizes[np.argmin(fastest([lambda size=size: score(iter(trial), size) for size in sizes], 2))]
    return lambda: score(windows(), best)


def published_step(architecture, mel, frames):
    """One mean-teacher step on ready features, a quarter of which have strong labels and a quarter weak ones."""
    from copy import deepcopy

    import torch
    from torch.nn.functional import binary_cross_entropy, mse_loss

    from tests.nn.published import PublishedNetwork

    student, quarter = PublishedNetwork(architecture.network, frames.shape[2]).to(mel.device), len(mel) // 4
    teacher, adam = deepcopy(student).requires_grad_(False), torch.optim.Adam(student.parameters(), 1e-4)

    def step():
        guess, own, weak = teacher(mel), student(mel), slice(quarter, 2 * quarter)
        loss = binary_cross_entropy(own[0][:quarter], frames[:quarter])
        loss += 0.5 * binary_cross_entropy(own[1][weak], frames[weak, 0])
        adam.zero_grad()
        (loss + 2 * sum(map(mse_loss, own, guess))).backward()
        adam.step()
        for average, parameter in zip(teacher.parameters(), student.parameters(), strict=True):
            average.lerp_(parameter.detach(), 0.001)

    return step


def published_training():
    """As many steps as the job takes, on as many frames. It neither decodes, augments, validates nor tunes."""
    import torch

    from earmark.config.presets import PRESETS

    step = published_step(PRESETS["small"], torch.rand(12, 156, 64), torch.zeros(12, 78, 2))
    return lambda: [step() for _ in range(len(list(Path("audio").iterdir())) // 10)]


def load_checkpoint(preset):
    import torch

    from earmark.config.presets import PRESETS
    from tests.nn.published import PublishedNetwork

    return lambda: PublishedNetwork(PRESETS[preset].network, 10).load_state_dict(torch.load("checkpoint.pt"))
