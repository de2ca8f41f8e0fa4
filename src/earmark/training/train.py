"""Training from start to end: read and cache the data, then for each seed train, tune the boxes and save."""

import gc
import logging
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from earmark.config.model_info import INFO_FILE, is_model, read_model_info
from earmark.core.errors import EarmarkError, require_extra
from earmark.core.files import PathLike
from earmark.core.inputs import FrameLoss, NetworkLike
from earmark.core.locks import held
from earmark.data.cache import CachedWindows
from earmark.data.tensors import Inputs
from earmark.data.windows import LabelKind
from earmark.models.model import Model, check_destination, refuse_others_files
from earmark.nn.devices import uses_bfloat16
from earmark.nn.dynamic import KernelAttention
from earmark.nn.front_end import RANGE_GROUP, FrontEnd
from earmark.nn.network import Network
from earmark.postprocessing import RICH_METHOD, SAFE_METHOD
from earmark.postprocessing.params import Params
from earmark.training.batches import Batches
from earmark.training.cached_encoders import restore_encoders, standardise
from earmark.training.checkpoint import TrainingState, version_1_fingerprint
from earmark.training.dataset import Dataset
from earmark.training.distributed import Processes, process_group
from earmark.training.figures import NO_FIGURES, comparison, held_out_figures
from earmark.training.logger import LOG_FILE, TrainingLogger
from earmark.training.loop import Loop, Outcome
from earmark.training.mean_teacher import MeanTeacher
from earmark.training.recipe import Recipe
from earmark.training.results import Trained
from earmark.training.self_training import PseudoLabels
from earmark.training.starting_point import StartingPoint
from earmark.training.validation import HeldOut, paper_figures, untuned_params
from earmark.training.version_1 import Version1Recipe, version_1_start

log = logging.getLogger(__name__)

CHECKPOINT_FILE = "checkpoint.safetensors"
_CACHE_FOLDER = ".features"
_UNFINISHED = ".earmark-unfinished"
"""Says that the folder's files are a run's, before that has its first checkpoint."""
_OF_AN_UNFINISHED_RUN = CHECKPOINT_FILE, _UNFINISHED
_LEARNING_PICTURE, _ATTENTION_PICTURE = "learning.png", "attention.png"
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
    custom: NetworkLike | None = None,
    loss: FrameLoss | None = None,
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
    for run in {folder, *runs.values()}:
        if not any((run / name).exists() for name in _OF_AN_UNFINISHED_RUN):
            refuse_others_files(run, (LOG_FILE, _LEARNING_PICTURE, _ATTENTION_PICTURE), overwrite=overwrite)

    with (
        process_group(device) as processes,
        held(folder if processes.is_main else None, is_folder=True),
        _explaining_gpu_memory(recipe),
    ):
        data = _prepare(recipe, source, custom, runs, processes, Path(cache or folder / _CACHE_FOLDER))
        for seed, run in runs.items():
            seeded = _seeded(data.recipe, seed)
            finished = is_model(run) and read_model_info(run).provenance.get("fingerprint") == data.fingerprint(seeded)
            if seeds > 1 and processes.gather(finished)[0]:
                continue
            check_destination(run, overwrite=overwrite)
            if processes.is_main:
                run.mkdir(parents=True, exist_ok=True)
                (run / _UNFINISHED).touch()
            with TrainingLogger(run if processes.is_main else None, tensorboard=tensorboard) as logger:
                outcome = _fit(seeded, data, run, processes, logger, loss=loss, started=started, overwrite=overwrite)
            if processes.is_main:
                _tune_and_save(outcome, seeded, data, run)
            del outcome  # or the device would hold its networks while the next seed trains
            started = time.monotonic()
        del data
        gc.collect()  # Windows cannot delete the features while any process has them mapped
        provenances = [read_model_info(run).provenance for run in runs.values() if processes.is_main]
        provenances = processes.gather(provenances)[0]

    best = int(np.argmax([provenance["chosen"].get("figure", 0) for provenance in provenances]))
    if processes.is_main and seeds > 1:
        _copy_model(runs[first + best], folder)
    if not processes.local_rank:
        shutil.rmtree(folder / _CACHE_FOLDER, ignore_errors=True)
    return Trained(folder, provenances, best)


@contextmanager
def _explaining_gpu_memory(recipe: Recipe) -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError as error:
        halves = ",".join(str(-(-size // 2)) for size in recipe.training.batch)
        advice = f'lower training.batch, as with --set "training.batch=[{halves}]", or use --device cpu'
        raise EarmarkError(f"the GPU's memory ran out: {advice}") from error


def _prepare(
    recipe: Recipe,
    source: PathLike | None,
    custom: NetworkLike | None,
    runs: Mapping[int, Path],
    processes: Processes,
    cache: Path,
) -> Dataset:
    """The data, and the recipe with its defaults. For an unfinished run, those are the ones that it began with."""
    start = StartingPoint.of(recipe, source, custom)
    for seed, run in runs.items():
        if fingerprint := version_1_fingerprint(run / CHECKPOINT_FILE):
            with suppress(EarmarkError):  # then these are not that run's settings
                earlier = start.suited(Version1Recipe.of(recipe))
                data = Dataset.of(earlier, version_1_start(start, source), processes, cache)
                if data.fingerprint(_seeded(earlier, seed)) == fingerprint:
                    return data
    return Dataset.of(start.suited(recipe), start, processes, cache)


def _seeded(recipe: Recipe, seed: int) -> Recipe:
    return recipe.model_copy(update={"training": recipe.training.model_copy(update={"seed": seed})})


def _fit(
    recipe: Recipe,
    data: Dataset,
    folder: Path,
    processes: Processes,
    logger: TrainingLogger,
    *,
    loss: FrameLoss | None,
    started: float,
    overwrite: bool,
) -> Outcome:
    """Train, or go on from the checkpoint in `folder`."""
    device, settings, windows = processes.device, recipe.training, data.training.windows
    torch.manual_seed(settings.seed)
    network = _first_network(recipe, data).to(device)
    if data.start.inherits_outputs:
        known = len(data.start.rows_of(windows.labels.classes))
        log.info("The model already knows %d of the %d classes.", known, len(windows.labels.classes))
    batches_of = partial(
        Batches, settings=settings, negatives=data.negatives, rank=processes.rank, processes=processes.count
    )
    batches, is_field = batches_of(data.training), windows.architecture.is_field
    # On a CPU, the paper's blocks have kernels of their own, and so do the encoders.
    in_torch = device.type == "cuda" or (is_field and not network.each_encoder())
    guesses = is_field and settings.self_training_weight and batches.sizes[LabelKind.UNLABELLED] and len(windows.labels)
    trainer = MeanTeacher(
        network,
        recipe,
        batches.sizes,
        bfloat16=in_torch and uses_bfloat16("auto", device),
        pseudo_labels=PseudoLabels.of(windows).to(device) if guesses else None,
        loss=loss,
    )
    if settings.minutes and processes.is_main and data.validation:
        _rehearse(network, data.validation, data.step_grid, recipe)
    all_batches = batches_of(data.everything, sizes=batches.sizes) if data.everything else None
    loop = Loop(trainer, batches, data.validation, processes, started, all_batches)
    return loop.run(folder / CHECKPOINT_FILE, data.fingerprint(recipe), logger, overwrite=overwrite)


def _tune_and_save(outcome: Outcome, recipe: Recipe, data: Dataset, folder: Path) -> None:
    network, validated, state = outcome
    # A linear head scores each frame by itself. Where it can, tuning finds out whether that needs smoothing.
    flickers = bool(network.encoders) and not (network.architecture.has_crnn or data.validation or recipe.boxing.method)
    params, held_out = untuned_params(data.training.windows, recipe.boxing, flickers=flickers), dict(NO_FIGURES)
    if data.validation:
        scores = data.validation.scores(validated)
        params = tuned = data.validation.tune(scores, recipe.boxing, data.step_grid, params)
        held_out = held_out_figures(tuned, data.validation, scores)
        if data.start.inherits_outputs and data.start.rows_of(scores.classes):
            device = next(network.parameters()).device
            held_out["comparison"] = comparison(data, lambda: _first_network(recipe, data).to(device), tuned)
        if data.test:
            held_out["test"] = paper_figures(validated, network, data.validation, data.test, recipe.boxing)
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
    _draw(network, data.validation.data if data.validation else data.training, state, folder)
    restore_encoders(network, [pretrained.encoder for pretrained in data.start.encoders])
    if data.probe:
        network.probe = data.probe
    Model(network, params.classes, Params.from_dict(params.to_dict()), provenance, data.bands).write(
        folder, overwrite=True
    )
    for name in _OF_AN_UNFINISHED_RUN:
        (folder / name).unlink(missing_ok=True)


def _first_network(recipe: Recipe, data: Dataset) -> Network:
    windows, head_start = data.training.windows, recipe.training.head_start
    network = data.start.network(windows.architecture, windows.labels.classes, head_start=head_start)
    if windows.architecture.has_crnn and isinstance(network.front_end, FrontEnd) and not data.start.inherits_crnn:
        network.front_end.fit_range(group.mel.float() for group in _groups(data.training, _RANGE_GROUPS))
    if head_start and "embeddings" in data.training.stored:
        standardise(network, torch.cat([group.embeddings for group in _groups(data.training, _MOMENT_GROUPS)]).float())
    return network


def _groups(data: CachedWindows, count: int) -> Iterator[Inputs]:
    order = np.random.default_rng(0).permutation(len(data))[: count * RANGE_GROUP]
    return map(data.inputs, np.array_split(order, max(len(order) // RANGE_GROUP, 1)))


def _rehearse(network: Network, validation: HeldOut, steps: tuple[float, ...] | None, recipe: Recipe) -> None:
    """Tune once on a few windows, so that compiling is paid for before the remaining time is shared out."""
    few = HeldOut(validation.data[np.unique(validation.data.windows.presence[0])[:10]], validation.metric)
    logger = logging.getLogger("earmark")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        few.figure(network.eval())
        scores = few.scores(network)
        for method in [recipe.boxing.method] if recipe.boxing.method else [SAFE_METHOD, RICH_METHOD]:
            few.tune(scores, recipe.boxing.model_copy(update={"method": method}), steps, None)
    finally:
        logger.setLevel(level)
        network.train()


def _draw(network: Network, data: CachedWindows, state: TrainingState, folder: Path) -> None:
    from earmark.plots.training import draw_attention, draw_learning_curves

    draw_learning_curves(state.history).savefig(folder / _LEARNING_PICTURE)
    layers = [module for module in network.modules() if isinstance(module, KernelAttention)]
    if not layers:
        return
    weights: list[torch.Tensor] = []
    hooks = [
        layer.register_forward_hook(lambda _, __, output: weights.append(output.mean(0).cpu())) for layer in layers
    ]
    with torch.no_grad():
        network.crnn.convolve(network.front_end.scale(next(_groups(data, 1)).to(network.front_end.window.device).mel))
    for hook in hooks:
        hook.remove()
    draw_attention([layer_weights.numpy() for layer_weights in weights]).savefig(folder / _ATTENTION_PICTURE)


def _copy_model(source: Path, target: Path) -> None:
    for path in sorted(source.iterdir(), key=lambda path: path.name == INFO_FILE):  # the JSON makes it a model
        if path.is_file() and not path.name.startswith("."):
            shutil.copy(path, target)
