"""Training once for each of several seeds on the same data, and keeping the model that validated best."""

import gc
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from earmark.config.model_info import INFO_FILE, is_model, read_model_info
from earmark.core.errors import EarmarkError, require_extra
from earmark.core.files import PathLike
from earmark.models.model import check_destination
from earmark.training.dataset import Dataset
from earmark.training.distributed import joined
from earmark.training.recipe import Recipe
from earmark.training.starting_point import Start
from earmark.training.train import train_model

_FEATURES = ".features"


@dataclass(frozen=True)
class Trained:
    """Where the model is, and how each seed's run did."""

    folder: Path
    runs: list[dict[str, Any]]
    """Each run's provenance, as its model stores it."""
    best: int
    """The run that validated best, which is the model in `folder`."""

    @property
    def held_out(self) -> dict[str, Any]:
        """The model's `figures` and their `per_class` values, and with test data the paper's figures as `test`."""
        return dict(self.runs[self.best]["held_out"])

    def over_seeds(self) -> dict[str, dict[str, float]]:
        """The mean, standard deviation and best of each figure."""
        rows: dict[str, list[float]] = {}
        for run in self.runs:
            for part, figures in {"held-out": run["held_out"]["figures"], **run["held_out"].get("test", {})}.items():
                for metric, figure in figures.items():
                    rows.setdefault(f"{part} {metric}", []).append(figure)
        return {
            name: {"mean": float(np.mean(own)), "sd": float(np.std(own)), "best": max(own)}
            for name, own in rows.items()
        }


def train_seeds(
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
    """One seed trains into `folder` itself. Several get a folder each below it, and finished ones are not repeated."""
    if seeds < 1:
        raise EarmarkError(f"seeds must be 1 or more, not {seeds}")
    if tensorboard:
        require_extra("tensorboard", "tensorboard", "--tensorboard")
    first = recipe.training.seed
    runs = {seed: folder if seeds == 1 else folder / f"seed-{seed}" for seed in range(first, first + seeds)}
    check_destination(folder, overwrite=overwrite)
    with joined(device) as processes:
        start = Start.of(recipe, source)
        recipe = start.suited(recipe)
        dataset = Dataset.of(recipe, start, processes, Path(cache or folder / _FEATURES))
        for seed, run in runs.items():
            own = recipe.model_copy(update={"training": recipe.training.model_copy(update={"seed": seed})})
            done = is_model(run) and read_model_info(run).provenance.get("fingerprint") == dataset.fingerprint(own)
            if seeds == 1 or not processes.gather(done)[0]:
                check_destination(run, overwrite=overwrite)
                train_model(own, dataset, run, processes, started=started, tensorboard=tensorboard, overwrite=overwrite)
                started = time.monotonic()
        del dataset
        gc.collect()  # Windows cannot delete the features while any process has them mapped
        stories = processes.gather([read_model_info(run).provenance for run in runs.values() if processes.leads])[0]
    best = int(np.argmax([story["chosen"]["figure"] for story in stories]))
    if processes.leads and seeds > 1:
        _copy_model(runs[first + best], folder)
    if not processes.local_rank:
        shutil.rmtree(folder / _FEATURES, ignore_errors=True)
    return Trained(folder, stories, best)


def _copy_model(source: Path, target: Path) -> None:
    for path in sorted(source.iterdir(), key=lambda path: path.name == INFO_FILE):  # the JSON makes it a model
        if path.is_file():
            shutil.copy(path, target)
