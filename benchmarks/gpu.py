"""`make gpu-check`: whether this machine's GPU gives the CPU's results, and how fast. It prints tables for a report.

All data is generated. Without a GPU it takes the CPU through the same checks, at a small size.
"""

import logging
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import safetensors.torch
import soundfile
import torch
from torch.nn.utils import parameters_to_vector

import earmark
from benchmarks import network as timings
from benchmarks.timing import print_table
from earmark.config.presets import PRESETS
from earmark.data.settings import Augmentation
from earmark.models.model import Model
from earmark.models.scorer import Scorer
from earmark.nn.devices import choose_device, in_precision, uses_bfloat16
from earmark.nn.gpu import has_gpu_kernels_for
from earmark.nn.network import Network
from earmark.postprocessing.params import Params
from earmark.training.cuda_graph import WARM_UP, CudaGraphStep
from earmark.training.mean_teacher import MeanTeacher
from earmark.training.recipe import Recipe
from tests.data.sounds import RATE, TINY, write_sounds

SCORE_TOLERANCES = {"float32": 1e-4, "bfloat16": 0.05}
GRADIENT_TOLERANCES = {"float32": 0.005, "bfloat16": 0.2}
NO_AUGMENTATION = Augmentation(shift=0, stretch=0, crop=1, time_mask=0, filter_db=(0, 0), pitch=0, overlay=0, noise=0)


class Checks:
    """Each yields rows: what it compares, the difference, and the largest that passes."""

    def __init__(self, device, folder):
        self.device, self.folder, self.on_gpu = device, folder, device.type == "cuda"
        self.presets = ("mdfd", "crnn", "field") if self.on_gpu else ("small",)
        self.precisions = ["float32", "bfloat16"][: 1 + uses_bfloat16("auto", device)]
        sounds = write_sounds(folder / "sounds")
        earmark.synth(sounds, output=folder / "clips", clips=24, duration=10)
        self.clips = np.stack([soundfile.read(path, dtype="float32")[0] for path in sorted(folder.glob("clips/*/*"))])

    def rows(self):
        for name in self.presets:
            yield from self.scores(name)
            yield from self.gradients(name)
        if self.on_gpu:
            yield from self.little_memory()
        with _repeatable():
            if self.on_gpu:
                yield from self.graphs("mdfd")
                yield from self.graphs("field")
            for name in ("small", "field")[: 1 + self.on_gpu]:
                yield from self.resuming(name)

    def network(self, name):
        """Untrained, but with norms that fit the clips and scores that spread as a trained one's do."""
        torch.manual_seed(0)
        network = Network(Recipe(network={"block_dropout": 0, "head_dropout": 0}).architecture(PRESETS[name]), 10)
        with torch.no_grad():
            for module in network.modules():
                if isinstance(module, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
                    module.momentum = 0.99
            network(torch.from_numpy(self.windows(network)[:4]))
            network.crnn.frame_head.weight *= 10
        return network

    def windows(self, network):
        return np.ascontiguousarray(self.clips[:, : network.architecture.window_samples])

    def scores(self, name):
        network = self.network(name)
        windows = self.windows(network)[: 20 if self.on_gpu else 2]
        expected = _frames(Scorer(network, device="cpu", precision="float32"), windows)
        for precision in self.precisions:
            scorer, limit = Scorer(network, device=str(self.device), precision=precision), SCORE_TOLERANCES[precision]
            found, alone = _frames(scorer, windows), np.concatenate([_frames(scorer, [one]) for one in windows])
            yield f"`{name}` scores in {precision}, against the CPU's", abs(found - expected).max(), limit
            yield f"`{name}` scores in {precision}, alone against in a batch", abs(found - alone).max(), limit

    def gradients(self, name):
        network, batch = self.network(name), timings.random_batch(PRESETS[name], 4, "cpu")
        batch = batch._replace(mel=network.front_end.mel(torch.from_numpy(self.windows(network)[:4])))

        def gradient(device, bfloat16):
            trainer = MeanTeacher(network.copy().to(device), Recipe(augmentation=NO_AUGMENTATION), (2, 1, 1))
            trainer.autocast = bfloat16
            with in_precision(device, bfloat16=False):
                trainer(type(batch)(*(tensor.to(device) for tensor in batch))).sum().backward()
            return torch.cat([weight.grad.flatten().cpu() for weight in trainer.student.parameters()])

        expected = gradient(torch.device("cpu"), False)
        for precision in self.precisions if self.on_gpu else ["float32"]:
            error = (gradient(self.device, precision == "bfloat16") - expected).norm() / expected.norm()
            yield f"`{name}` gradient in {precision}, relative to the CPU's", error, GRADIENT_TOLERANCES[precision]

    def little_memory(self):
        scorer = Scorer(network := self.network("mdfd"), device=str(self.device), precision="float32")
        windows = np.tile(self.windows(network), (3, 1))
        expected = _frames(scorer, windows)
        torch.cuda.empty_cache()
        allowed = torch.cuda.memory_reserved() + 2**30
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
        found = _frames(scorer, windows)
        torch.cuda.set_per_process_memory_fraction(1.0)
        yield "`mdfd` scores in 1 GiB, against those in all", abs(found - expected).max(), SCORE_TOLERANCES["float32"]

    def graphs(self, name):
        def weights(*, graph, fails=False):
            torch.manual_seed(0)
            network = Network(PRESETS[name], timings.CLASSES).to(self.device)
            trainer = MeanTeacher(network, Recipe(), (4, 2, 2), bfloat16="bfloat16" in self.precisions)

            def plain(batch):
                losses = trainer(batch)
                if fails and torch.cuda.is_current_stream_capturing():
                    losses.sum().backward()
                    losses.sum().item()  # which no recording allows
                return trainer.learn(losses)

            step = CudaGraphStep(plain, trainer) if graph else plain
            for number in range(WARM_UP + 3):
                torch.manual_seed(number)
                trainer.schedule(number, 10)
                step(timings.random_batch(PRESETS[name], 8, self.device))
            if graph and (step.recording is None) != fails:
                return torch.tensor(torch.nan)
            return parameters_to_vector(trainer.parameters()).detach()

        expected = weights(graph=False)
        for title, fails in {"replayed steps": False, "a recording that fails": True}.items():
            error = (weights(graph=True, fails=fails) - expected).abs().max()
            yield f"`{name}` weights after {title}, against plain steps'", error, 1e-6

    def resuming(self, name):
        changes = [*TINY, "training.steps=30", "training.validations=3", "training.checkpoint_seconds=0"]
        data = {"audio": self.folder / "clips/audio", "labels": self.folder / "clips/labels.tsv"}
        train = partial(earmark.train, **data, preset=name, set=changes, device=str(self.device))
        unbroken, resumed = self.folder / f"{name}-unbroken", self.folder / f"{name}-resumed"
        train(output=unbroken)
        with _interrupted(lambda: (resumed / "checkpoint.safetensors").exists()):
            train(output=resumed)
        was_broken = not (resumed / "model.json").exists()
        train(output=resumed, overwrite=True)
        expected, found = (safetensors.torch.load_file(model / "weights.safetensors") for model in (unbroken, resumed))
        error = max((found[key] - expected[key]).abs().max() for key in expected) if was_broken else np.nan
        yield f"`{name}` weights of a resumed run, against an unbroken one's", error, 1e-6

    def detect_times(self, name, device):
        """From WAV files to events, against the published network alone on ready features."""
        network, model, classes = self.network(name), self.folder / name, tuple("abcdefghij")
        with torch.no_grad():
            network.crnn.frame_head.bias -= 3  # events are rare
        Model(network.eval(), classes, Params.default(classes), {}).write(model)
        (archive := self.folder / f"{name}-archive").mkdir()
        files, repeats, sizes = (12, 5, timings.GPU_BATCHES) if self.on_gpu else (1, 1, (1,))
        for number in range(files):
            soundfile.write(archive / f"{number}.wav", np.tile(self.clips.ravel(), repeats), RATE)
        detector, clips = earmark.load(model, device=str(device)), files * repeats * len(self.clips)
        works = [partial(detector.detect, archive), *timings.published_passes(PRESETS[name], device, sizes)]
        ours, *published = timings.fastest_on(device, works, 3 if self.on_gpu else 1)
        yield f"{clips / 6:.0f} minutes, per 10 s", ours / clips, min(np.divide(published, sizes))


def _frames(scorer, windows):
    return np.stack([frames for frames, _ in scorer.score(windows)])


def _repeatable():
    """Some of cuDNN's gradients add in whatever order their parts finish."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True)


@contextmanager
def _interrupted(is_time):
    """As by Ctrl+C, at the first message that training logs once it is time."""

    def interrupt(_):
        if is_time():
            raise KeyboardInterrupt

    logger, handler = logging.getLogger("earmark"), logging.Handler()
    handler.emit, level = interrupt, logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    with suppress(KeyboardInterrupt):
        yield
    logger.removeHandler(handler)
    logger.setLevel(level)


def _machine(device):
    libraries = f"Earmark {version('earmark')}, torch {torch.__version__}"
    if device.type == "cpu":
        return f"No GPU: this checks the CPU, at a small size. {libraries}."
    kernels = f"Triton {version('triton')}" if has_gpu_kernels_for(torch.ones(1, device=device)) else "no Triton"
    return f"{torch.cuda.get_device_name(device)}. {libraries}, cuDNN {torch.backends.cudnn.version()}, {kernels}."


def main():
    device, began, failures = choose_device(), time.monotonic(), []
    print(_machine(device))

    def judged(title, difference, limit):
        failures.extend([] if difference <= limit else [title])
        return title, f"{float(difference):.1e}", f"{limit:g}", "FAILS" if title in failures else "passes"

    with tempfile.TemporaryDirectory() as folder:
        checks = Checks(device, Path(folder))
        print_table(("Check", "Difference", "Limit", "Result"), (judged(*row) for row in checks.rows()))
        name = checks.presets[0]
        works = {
            f"`{name}` step": partial(timings.step_times, name),
            f"`{name}` inference": partial(timings.inference_times, name),
            f"`detect` with `{name}`": partial(checks.detect_times, name),
        }
        timings.print_times(works, device)
    print(f"\n{len(failures) or 'No'} checks failed, in {time.monotonic() - began:.0f} s.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
