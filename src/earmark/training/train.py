"""One run from cached data to a saved model."""

import logging
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from earmark.data.cache import Cached
from earmark.data.tensors import Inputs
from earmark.models.model import Model
from earmark.nn.devices import uses_bfloat16
from earmark.nn.dynamic import KernelAttention
from earmark.nn.front_end import RANGE_GROUP
from earmark.nn.network import Network
from earmark.postprocessing.params import Params
from earmark.training.batches import Batches
from earmark.training.cached_encoders import restore_encoders, standardise
from earmark.training.checkpoint import Progress
from earmark.training.dataset import Dataset
from earmark.training.distributed import Processes
from earmark.training.logger import Journal
from earmark.training.loop import Loop
from earmark.training.mean_teacher import MeanTeacher
from earmark.training.recipe import Recipe
from earmark.training.validation import HeldOut, paper_figures

log = logging.getLogger(__name__)

CHECKPOINT_FILE = "checkpoint.safetensors"
_RANGE_GROUPS, _MOMENT_GROUPS = 40, 8


def train_model(
    recipe: Recipe,
    data: Dataset,
    folder: Path,
    processes: Processes,
    *,
    started: float,
    tensorboard: bool,
    overwrite: bool,
) -> None:
    """Train, or go on from the checkpoint in `folder`, and save the model there."""
    device, windows = processes.device, data.training.windows
    torch.manual_seed(recipe.training.seed)
    network = _first_network(recipe, data)
    batches = Batches(data.training, recipe.training, rank=processes.rank, processes=processes.count)
    bfloat16 = device.type == "cuda" and uses_bfloat16("auto", device)
    trainer = MeanTeacher(network.to(device), recipe, batches.sizes, bfloat16=bfloat16)
    if recipe.training.minutes and processes.leads:
        _rehearse(network, data, recipe)

    with Journal(folder if processes.leads else None, tensorboard=tensorboard) as journal:
        loop = Loop(trainer, batches, data.validation, processes, started)
        network, progress = loop.run(folder / CHECKPOINT_FILE, data.fingerprint(recipe), journal, overwrite=overwrite)
    if not processes.leads:
        return
    tuned = data.validation.tune(data.validation.scores(network), recipe.boxing, data.step_grid)
    figures = tuned.held_out or tuned.fitted
    held_out: dict[str, Any] = {"folds": tuned.folds, "figures": dict(figures), "per_class": figures.per_class}
    if data.test:
        held_out["test"] = paper_figures(network, data.validation, data.test, recipe.boxing)
    provenance = {
        "earmark": version("earmark"),
        "recipe": recipe.model_dump(mode="json", exclude={"data", "encoders"}),  # paths tell of the user's machine
        **data.start.provenance,
        "fingerprint": progress.fingerprint,
        "steps": progress.step,
        "chosen": progress.best,
        "held_out": held_out,
        **({"trained_on": " ".join(sorted(data.trained_on))} if data.trained_on else {}),
    }
    _draw(network, data.validation.data, progress, folder)
    restore_encoders(network, [part.encoder for part in data.start.parts])
    Model(network, windows.labels.classes, Params.from_dict(tuned.to_dict()), provenance).write(folder, overwrite=True)
    (folder / CHECKPOINT_FILE).unlink(missing_ok=True)


def _first_network(recipe: Recipe, data: Dataset) -> Network:
    windows, head_start = data.training.windows, recipe.training.head_start
    network = data.start.network(windows.architecture, windows.labels.classes, head_start=head_start)
    if windows.architecture.has_crnn and not data.start.inherits_crnn:
        network.front_end.fit_range(group.mel.float() for group in _groups(data.training, _RANGE_GROUPS))
    if head_start and "embeddings" in data.training.stored:
        standardise(network, torch.cat([group.embeddings for group in _groups(data.training, _MOMENT_GROUPS)]).float())
    return network


def _groups(data: Cached, count: int) -> Iterator[Inputs]:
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


def _draw(network: Network, data: Cached, progress: Progress, folder: Path) -> None:
    from earmark.plots.training import draw_attention, draw_learning_curves

    draw_learning_curves(progress.history).savefig(folder / "learning.png")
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
        draw_attention([own.numpy() for own in weights]).savefig(folder / "attention.png")
