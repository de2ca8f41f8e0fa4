"""Times inference and a mean-teacher step beside the published formulation in plain float32 PyTorch.

    python -m benchmarks.network [--presets pfd mdfd] [--rows inference training] [--device cuda] [--clips 48]

Inference is per 10 s clip. Ours starts from audio, as `detect` runs it; the baseline starts from ready features, in
whichever batch size suits it best. A step is the teacher's forward pass, the student's forward and backward passes,
Adam and the teacher's update, and ours includes the paper's augmentation too. The two sides take turns, and each
time is the fastest of `--repeats`.
"""

import argparse
import time
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy, mse_loss

from earmark.models.scorer import Scorer
from earmark.nn.devices import choose_device, uses_bfloat16
from earmark.nn.network import Network
from earmark.nn.presets import PRESETS
from earmark.training.acceleration import Replayed, compile_blocks
from earmark.training.batches import Batch
from earmark.training.mean_teacher import MeanTeacher
from earmark.training.recipe import recipe_for
from tests.nn.published import PublishedNetwork

CLASSES = 10
PAPER = recipe_for(Path(__file__).parents[1] / "recipes/desed/crnn.toml", own={})


def fastest(works, repeats, device, warm_up=1):
    """The best time of each piece of work."""
    times = np.empty((warm_up + repeats, len(works)))
    for repeat, index in np.ndindex(times.shape):
        start = time.perf_counter()
        works[index]()
        if device.type != "cpu":
            torch.accelerator.synchronize()
        times[repeat, index] = time.perf_counter() - start
    return times[warm_up:].min(axis=0)


def inference_rows(name, device, repeats):
    architecture = PRESETS[name]
    shape = (architecture.front_end.frames, architecture.front_end.bands)
    published = torch.inference_mode()(PublishedNetwork(architecture.network, CLASSES).to(device).eval())
    sizes, count = ((1, 2, 4, 8), 8) if device.type == "cpu" else ((16, 48), 192)
    windows = np.random.default_rng(0).standard_normal((count, architecture.window_samples), np.float32)
    precisions = ["float32", "bfloat16"][: 1 + uses_bfloat16("auto", device)]
    scorers = [Scorer(Network(architecture, CLASSES), device=str(device), precision=own) for own in precisions]
    works = [partial(published, torch.rand(size, *shape, device=device)) for size in sizes]
    works += [lambda scorer=scorer: list(scorer.score(windows)) for scorer in scorers]
    times = fastest(works, repeats, device)
    per_clip = times[: len(sizes)] / sizes
    for precision, ours in zip(precisions, times[len(sizes) :] / count, strict=True):
        yield f"`{name}` inference, {precision} (published: batch {sizes[per_clip.argmin()]})", ours, per_clip.min()


def training_rows(name, device, repeats, clips):
    architecture, quarter = PRESETS[name], clips // 4
    mel = torch.rand(clips, architecture.front_end.frames, architecture.front_end.bands, device=device)
    frames = (torch.rand(clips, architecture.frames, CLASSES, device=device) < 0.1).float()
    batch = Batch(mel, frames, torch.ones_like(frames), frames[:, 0].clone(), torch.ones_like(frames[:, 0]))

    student = PublishedNetwork(architecture.network, CLASSES).to(device)
    teacher, adam = deepcopy(student).requires_grad_(False), torch.optim.Adam(student.parameters(), 1e-4)

    def published():
        guess, own, weak = teacher(mel), student(mel), slice(quarter, 2 * quarter)
        loss = binary_cross_entropy(own[0][:quarter], frames[:quarter])
        loss += 0.5 * binary_cross_entropy(own[1][weak], batch.clips[weak])
        adam.zero_grad()
        (loss + 2 * sum(map(mse_loss, own, guess))).backward()
        adam.step()
        for average, parameter in zip(teacher.parameters(), student.parameters(), strict=True):
            average.lerp_(parameter.detach(), 0.001)

    on_gpu, sizes = device.type == "cuda", (quarter, quarter, clips - 2 * quarter)
    trainer = MeanTeacher(Network(architecture, CLASSES).to(device), PAPER, sizes, bfloat16=on_gpu)
    trainer.schedule(0, 1)

    def step(batch):
        return trainer.learn(trainer(batch))

    if on_gpu:
        compile_blocks(trainer, batch)
        step = Replayed(step)
    label = f"`{name}` step on {clips} clips"
    ours, baseline = fastest([lambda: step(batch), published], repeats, device, warm_up=5 if on_gpu else 1)
    yield label, ours, baseline


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=["crnn", "fdy", "pfd", "mdfd", "small"])
    parser.add_argument("--rows", nargs="+", choices=["inference", "training"], default=["inference", "training"])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--clips", type=int, help="in a step: by default 48 on a GPU and 8 on the CPU")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    device = choose_device(options.device)
    clips = options.clips or (8 if device.type == "cpu" else 48)
    print("| Work | Earmark | Published | Times faster |\n|---|---|---|---|")
    for name in options.presets:
        rows = [*inference_rows(name, device, options.repeats)] if "inference" in options.rows else []
        rows += training_rows(name, device, options.repeats, clips) if "training" in options.rows else []
        for label, ours, baseline in rows:
            print(
                f"| {label} | {1000 * ours:,.1f} ms | {1000 * baseline:,.1f} ms | {baseline / ours:.1f} |", flush=True
            )
