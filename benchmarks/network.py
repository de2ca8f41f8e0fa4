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
from earmark.training.acceleration import CudaGraphStep, compile_blocks
from earmark.training.mean_teacher import MeanTeacher
from earmark.training.recipe import recipe_for
from tests.nn.published import PublishedNetwork

CLASSES = 10
PAPER = recipe_for(ROOT / "recipes/desed/crnn.toml", source_options={})


def run(options):
    device = choose_device(options.device)
    works = {f"`{name}` inference": partial(_inference, name) for name in ("mdfd", "fdy", "pfd", "crnn", "small")}
    works |= {f"`{name}` step": partial(_training, name) for name in ("mdfd", "pfd")}
    rows = (
        (f"{title}, {detail}", short(1000 * ours), short(1000 * published), f"{published / ours:.1f}")
        for title, work in works.items()
        if options.only in title
        for detail, ours, published in work(device)
    )
    print_table(("Work", "Earmark (ms)", "Published (ms)", "Times faster"), rows)


def _fastest_on(device, works, repeats, warm_up=1):
    def finished(work):
        work()
        if device.type != "cpu":
            torch.accelerator.synchronize()

    return np.array(fastest([partial(finished, work) for work in works], repeats, warm_up))


def _inference(name, device):
    architecture = PRESETS[name]
    shape = (architecture.front_end.frames, architecture.front_end.bands)
    published = torch.inference_mode()(PublishedNetwork(architecture.network, CLASSES).to(device).eval())
    sizes, count = ((1, 2, 4, 8), 4 * torch.get_num_threads()) if device.type == "cpu" else ((1, 16, 48), 192)
    windows = np.random.default_rng(0).standard_normal((count, architecture.window_samples), np.float32)
    precisions = ["float32", "bfloat16"][: 1 + uses_bfloat16("auto", device)]
    scorers = [Scorer(Network(architecture, CLASSES), device=str(device), precision=own) for own in precisions]
    works = [partial(published, torch.rand(size, *shape, device=device)) for size in sizes]
    works += [lambda scorer=scorer: list(scorer.score(windows)) for scorer in scorers]
    *times, alone = _fastest_on(device, [*works, lambda: list(scorers[-1].score(windows[:1]))], 5)
    per_clip = np.divide(times[: len(sizes)], sizes)
    for precision, ours in zip(precisions, times[len(sizes) :], strict=True):
        yield f"{precision} (published: batch {sizes[per_clip.argmin()]})", ours / count, per_clip.min()
    yield "one clip alone", alone, per_clip[0]


def _training(name, device):
    architecture, on_gpu = PRESETS[name], device.type == "cuda"
    clips = 48 if on_gpu else 8
    mel = torch.rand(clips, architecture.front_end.frames, architecture.front_end.bands, device=device)
    frames = (torch.rand(clips, architecture.frames, CLASSES, device=device) < 0.1).float()
    batch = Batch(mel, frames, torch.ones_like(frames), frames[:, 0].clone(), torch.ones_like(frames[:, 0]))
    sizes = clips // 4, clips // 4, clips // 2
    trainer = MeanTeacher(Network(architecture, CLASSES).to(device), PAPER, sizes, bfloat16=on_gpu)
    trainer.schedule(0, 1)

    def step(batch):
        return trainer.learn(trainer(batch))

    detail = f"{clips} clips"
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
        compile_blocks(trainer, batch)
        step = CudaGraphStep(step)
        _fastest_on(device, [partial(step, batch)], 5)
        detail += f" in {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB"
    yield detail, *_fastest_on(device, [partial(step, batch), published_step(architecture, mel, frames)], 2)
