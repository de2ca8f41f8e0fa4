"""Training from start to end: read and cache the data, then for each seed train, tune the boxes and save."""

import gc
import logging
import shutil
import time
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from earmark.config.model_info import INFO_FILE, is_model, read_model_info
from earmark.core.errors import EarmarkError, require_extra
from earmark.core.files import PathLike
from earmark.data.cache import CachedWindows
from earmark.data.tensors import Inputs
from earmark.models.model import Model, check_destination
from earmark.nn.devices import uses_bfloat16
from earmark.nn.dynamic import KernelAttention
from earmark.nn.front_end import RANGE_GROUP
from earmark.nn.network import Network
from earmark.postprocessing.params import Params
from earmark.training.batches import Batches
from earmark.training.cached_encoders import restore_encoders, standardise
from earmark.training.checkpoint import TrainingState
from earmark.training.dataset import Dataset
from earmark.training.distributed import Processes, process_group
from earmark.training.logger import TrainingLogger
from earmark.training.loop import Loop
from earmark.training.mean_teacher import MeanTeacher
from earmark.training.recipe import Recipe
from earmark.training.results import Trained
from earmark.training.starting_point import StartingPoint
from earmark.training.validation import HeldOut, paper_figures

CHECKPOINT_FILE = "checkpoint.safetensors"
_CACHE_FOLDER = ".features"
_RANGE_GROUPS, _MOMENT_GROUPS = 40, 8


def train(
    recipe: Recipe,
    source: PathLike | None,
    folder: Path,
    *,
    seeds: int,
    device: str,
    cache: PathLike | None,
    started: float,
    tensorboard: bool,
    overwrite: bool,
) -> Trained:
    """Train from the model or encoder `source`, or from scratch. `started` is when the time limit's clock began.

    One seed trains into `folder` itself. Several get a folder each below it, finished ones are not repeated, and the
    model that validated best is copied up.
    """
    if seeds < 1:
        raise EarmarkError(f"seeds must be 1 or more, not {seeds}")
    if tensorboard:
        require_extra("tensorboard", "tensorboard", "--tensorboard")
    check_destination(folder, overwrite=overwrite)
    first = recipe.training.seed
    runs = {seed: folder if seeds == 1 else folder / f"seed-{seed}" for seed in range(first, first + seeds)}

    with process_group(device) as processes:
        start = StartingPoint.of(recipe, source)
        recipe = start.suited(recipe)
        data = Dataset.of(recipe, start, processes, Path(cache or folder / _CACHE_FOLDER))
        for seed, run in runs.items():
            seeded = recipe.model_copy(update={"training": recipe.training.model_copy(update={"seed": seed})})
            finished = is_model(run) and read_model_info(run).provenance.get("fingerprint") == data.fingerprint(seeded)
            if seeds > 1 and processes.gather(finished)[0]:
                continue
            check_destination(run, overwrite=overwrite)
            with TrainingLogger(run if processes.is_main else None, tensorboard=tensorboard) as logger:
                network, state = _fit(seeded, data, run, processes, logger, started=started, overwrite=overwrite)
            if processes.is_main:
                _tune_and_save(network, state, seeded, data, run)
            del network  # or the device would hold two while the next seed trains
            started = time.monotonic()
        del data
        gc.collect()  # Windows cannot delete the features while any process has them mapped
        provenances = processes.gather([read_model_info(run).provenance for run in runs.values() if processes.is_main])[
            0
        ]

    best = int(np.argmax([provenance["chosen"]["figure"] for provenance in provenances]))
    if processes.is_main and seeds > 1:
        _copy_model(runs[first + best], folder)
    if not processes.local_rank:
        shutil.rmtree(folder / _CACHE_FOLDER, ignore_errors=True)
    return Trained(folder, provenances, best)


def _fit(
    recipe: Recipe,
    data: Dataset,
    folder: Path,
    processes: Processes,
    logger: TrainingLogger,
    *,
    started: float,
    overwrite: bool,
) -> tuple[Network, TrainingState]:
    """Train, or go on from the checkpoint in `folder`. Returns the network that validated best."""
    device = processes.device
    torch.manual_seed(recipe.training.seed)
    network = _first_network(recipe, data)
    batches = Batches(data.training, recipe.training, rank=processes.rank, processes=processes.count)
    bfloat16 = device.type == "cuda" and uses_bfloat16("auto", device)
    trainer = MeanTeacher(network.to(device), recipe, batches.sizes, bfloat16=bfloat16)
    if recipe.training.minutes and processes.is_main:
        _rehearse(network, data, recipe)
    loop = Loop(trainer, batches, data.validation, processes, started)
    return loop.run(folder / CHECKPOINT_FILE, data.fingerprint(recipe), logger, overwrite=overwrite)


def _tune_and_save(network: Network, state: TrainingState, recipe: Recipe, data: Dataset, folder: Path) -> None:
    tuned = data.validation.tune(data.validation.scores(network), recipe.boxing, data.step_grid)
    figures = tuned.held_out or tuned.fitted
    held_out: dict[str, Any] = {"folds": tuned.folds, "figures": dict(figures), "per_class": figures.per_class}
    if data.test:
        held_out["test"] = paper_figures(network, data.validation, data.test, recipe.boxing)
    provenance = {
        "earmark": version("earmark"),
        "recipe": recipe.model_dump(mode="json", exclude={"data", "encoders"}),  # paths tell of the user's machine
        **data.start.provenance,
        "fingerprint": state.fingerprint,
        "steps": state.step,
        "chosen": state.best,
        "held_out": held_out,
        **({"trained_on": " ".join(sorted(data.trained_on))} if data.trained_on else {}),
    }
    _draw(network, data.validation.data, state, folder)
    restore_encoders(network, [pretrained.encoder for pretrained in data.start.encoders])
    classes = data.training.windows.labels.classes
    Model(network, classes, Params.from_dict(tuned.to_dict()), provenance).write(folder, overwrite=True)
    (folder / CHECKPOINT_FILE).unlink(missing_ok=True)


def _first_network(recipe: Recipe, data: Dataset) -> Network:
    windows, head_start = data.training.windows, recipe.training.head_start
    network = data.start.network(windows.architecture, windows.labels.classes, head_start=head_start)
    if windows.architecture.has_crnn and not data.start.inherits_crnn:
        network.front_end.fit_range(group.mel.float() for group in _groups(data.training, _RANGE_GROUPS))
    if head_start and "embeddings" in data.training.stored:
        standardise(network, torch.cat([group.embeddings for group in _groups(data.training, _MOMENT_GROUPS)]).float())
    return network


def _groups(data: CachedWindows, count: int) -> Iterator[Inputs]:
    order = np.random.default_rng(0).permutation(len(data))[: count * RANGE_GROUP]
    return map(data.inputs, np.array_split(order, max(len(order) // RANGE_GROUP, 1)))


def _rehearse(network: Network, data: Dataset, recipe: Recipe) -> None:
    """Tune once on a few windows, so that compiling is paid for before the remaining time is shared out."""
    validation = data.validation.data
    few = HeldOut(validation[np.unique(validation.windows.presence[0])[:10]])
    logger = logging.getLogger("earmark")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        few.figure(network.eval())
        few.tune(few.scores(network), recipe.boxing, data.step_grid)
    finally:
        logger.setLevel(level)
        network.train()


def _draw(network: Network, data: CachedWindows, state: TrainingState, folder: Path) -> None:
    from earmark.plots.training import draw_attention, draw_learning_curves

    draw_learning_curves(state.history).savefig(folder / "learning.png")
    if not network.architecture.has_crnn:
        return
    weights: list[torch.Tensor] = []
    layers = [module for module in network.modules() if isinstance(module, KernelAttention)]
    hooks = [
        layer.register_forward_hook(lambda _, __, output: weights.append(output.mean(0).cpu())) for layer in layers
    ]
    with torch.no_grad():
        network.crnn.convolve(network.front_end.scale(next(_groups(data, 1)).to(network.front_end.low.device).mel))
    for hook in hooks:
        hook.remove()
    if weights:
        draw_attention([layer_weights.numpy() for layer_weights in weights]).savefig(folder / "attention.png")


def _copy_model(source: Path, target: Path) -> None:
    for path in sorted(source.iterdir(), key=lambda path: path.name == INFO_FILE):  # the JSON makes it a model
        if path.is_file():
            shutil.copy(path, target)
