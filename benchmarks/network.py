"""Inference and a mean-teacher step, beside the published formulation in plain float32 PyTorch.

Inference is per 10 s clip. Ours starts from audio, as `detect` runs it; the baseline starts from ready features, in
whichever batch size suits it best. A step is the teacher's forward pass, the student's forward and backward passes,
Adam and the teacher's update, and ours includes the paper's augmentation too.
"""

from functools import partial

import numpy as np
import torch

from benchmarks.peers import published_step
from benchmarks.timing import ROOT, fastest, print_table, short
from earmark.config.presets import PRESETS
from earmark.data.tensors import Batch
from earmark.models.scorer import Scorer
from earmark.nn.devices import choose_device, uses_bfloat16
from earmark.nn.network import Network
from earmark.training.cuda_graph import CudaGraphStep
from earmark.training.mean_teacher import MeanTeacher
from earmark.training.recipe import recipe_for
from tests.nn.published import PublishedNetwork

CLASSES = 10
GPU_BATCHES = 1, 16, 48, 96
PAPER = recipe_for(ROOT / "recipes/desed/crnn.toml", source_options={})


def run(options):
    works = {f"`{name}` inference": partial(inference_times, name) for name in ("mdfd", "fdy", "pfd", "crnn", "small")}
    works |= {f"`{name}` step": partial(step_times, name) for name in ("mdfd", "pfd")}
    print_times({title: work for title, work in works.items() if options.only in title}, choose_device(options.device))


def print_times(works, device):
    rows = (
        (f"{title}, {detail}", short(1000 * ours), short(1000 * published), f"{published / ours:.1f}")
        for title, work in works.items()
        for detail, ours, published in work(device)
    )
    print_table(("Work", "Earmark (ms)", "Published (ms)", "Times faster"), rows)


def fastest_on(device, works, repeats, warm_up=1):
    def finished(work):
        work()
        if device.type != "cpu":
            torch.accelerator.synchronize()

    return np.array(fastest([partial(finished, work) for work in works], repeats, warm_up))


def published_passes(architecture, device, sizes):
    published = torch.inference_mode()(PublishedNetwork(architecture.network, CLASSES).to(device).eval())
    return [partial(published, random_batch(architecture, size, device).mel) for size in sizes]


def inference_times(name, device):
    architecture = PRESETS[name]
    sizes, count = ((1, 2, 4, 8), 4 * torch.get_num_threads()) if device.type == "cpu" else (GPU_BATCHES, 640)
    windows = np.random.default_rng(0).standard_normal((count, architecture.window_samples), np.float32)
    precisions = ["float32", "bfloat16"][: 1 + uses_bfloat16("auto", device)]
    scorers = [Scorer(Network(architecture, CLASSES), device=str(device), precision=each) for each in precisions]
    works = published_passes(architecture, device, sizes)
    works += [lambda scorer=scorer: list(scorer.score(windows)) for scorer in scorers]
    *times, alone = fastest_on(device, [*works, lambda: list(scorers[-1].score(windows[:1]))], 5)
    per_clip = np.divide(times[: len(sizes)], sizes)
    for precision, ours in zip(precisions, times[len(sizes) :], strict=True):
        yield f"{precision} (published: batch {sizes[per_clip.argmin()]})", ours / count, per_clip.min()
    yield "one clip alone", alone, per_clip[0]


def random_batch(architecture, clips, device):
    mel = torch.rand(clips, architecture.front_end.frames, architecture.front_end.bands)
    frames = (torch.rand(clips, architecture.frames, CLASSES) < 0.1).float()
    batch = Batch(mel, frames, torch.ones_like(frames), frames[:, 0].clone(), torch.ones_like(frames[:, 0]))
    return Batch(*(tensor.to(device) for tensor in batch))


def step_times(name, device, clips=None):
    architecture, on_gpu = PRESETS[name], device.type == "cuda"
    clips = clips or (48 if on_gpu else 8)
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    batch, sizes = random_batch(architecture, clips, device), (clips // 4, clips // 4, clips // 2)
    network = Network(architecture, CLASSES).to(device)
    trainer = MeanTeacher(network, PAPER, sizes, bfloat16=on_gpu and uses_bfloat16("auto", device))
    trainer.schedule(0, 1)

    def step(batch):
        return trainer.learn(trainer(batch))

    detail = f"{clips} clips"
    if on_gpu:
        step = CudaGraphStep(step, trainer)
        fastest_on(device, [partial(step, batch)], 5)
        detail += f" in {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB"
    works = [partial(step, batch), published_step(architecture, batch.mel, batch.frames)]
    yield detail, *fastest_on(device, works, 10 if on_gpu else 2)
