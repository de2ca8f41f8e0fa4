"""`earmark.train`."""

import logging
import os
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike
from earmark.formats.model import INFO_FILE, is_model, read_model_info

log = logging.getLogger(__name__)

Paths = PathLike | Sequence[PathLike]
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


def train(
    recipe: PathLike | None = None,
    *,
    output: PathLike,
    audio: Paths | None = None,
    labels: Paths | None = None,
    labelled: PathLike | None = None,
    label_column: str | None = None,
    default_label: str | None = None,
    data: PathLike | None = None,
    preset: str | None = None,
    from_: PathLike | None = None,
    encoders: Paths = (),
    fine_tune: bool = False,
    minutes: float | None = None,
    set: Sequence[str] = (),
    seeds: int = 1,
    device: str = "auto",
    cache: PathLike | None = None,
    tensorboard: bool = False,
    overwrite: bool = False,
) -> Trained:
    """Train a model, tune its boxes and thresholds on held-out recordings, and save it in the folder `output`.

    The same call goes on from where an interrupted one stopped. `earmark train --help` describes the options.

    >>> train(audio="recordings", labels="raven", minutes=15, output="birds").held_out["figures"]  # doctest: +SKIP
    >>> train(audio="recordings", labels="raven", from_="audioset-small", output="birds")  # doctest: +SKIP
    """
    started = time.monotonic()
    from earmark.models.model import check_destination
    from earmark.training.dataset import Dataset
    from earmark.training.processes import joined
    from earmark.training.recipe import recipe_for
    from earmark.training.run import train_model
    from earmark.training.start import Start

    own = {
        "audio": audio,
        "labels": labels,
        "labelled": labelled,
        "label_column": label_column,
        "default_label": default_label,
    }
    encoders = [encoders] if isinstance(encoders, str | os.PathLike) else encoders
    settings = recipe_for(
        recipe, own=own, root=data, preset=preset, minutes=minutes, encoders=encoders, fine_tune=fine_tune, changes=set
    )
    if seeds < 1:
        raise EarmarkError(f"seeds must be 1 or more, not {seeds}")
    folder, first_seed = Path(output), settings.training.seed
    runs = {seed: folder if seeds == 1 else folder / f"seed-{seed}" for seed in range(first_seed, first_seed + seeds)}
    check_destination(folder, overwrite=overwrite)
    with joined(device) as processes:
        start = Start.of(settings, from_)
        settings = start.suited(settings)
        dataset = Dataset.of(settings, start, processes, Path(cache or folder / _FEATURES))
        for seed, run in runs.items():
            seeded = settings.model_copy(update={"training": settings.training.model_copy(update={"seed": seed})})
            finished = is_model(run) and read_model_info(run).provenance.get("fingerprint") == dataset.fingerprint(
                seeded
            )
            if seeds == 1 or not processes.gather(finished)[0]:
                check_destination(run, overwrite=overwrite)
                train_model(
                    seeded, dataset, run, processes, started=started, tensorboard=tensorboard, overwrite=overwrite
                )
                started = time.monotonic()
        stories = processes.gather([read_model_info(run).provenance for run in runs.values() if processes.leads])[0]
    del dataset  # Windows cannot delete a mapped file
    best = int(np.argmax([story["chosen"]["figure"] for story in stories]))
    if processes.leads and seeds > 1:
        _copy_model(runs[first_seed + best], folder)
    if not processes.local_rank:
        shutil.rmtree(folder / _FEATURES, ignore_errors=True)
    return Trained(folder, stories, best)


def _copy_model(source: Path, target: Path) -> None:
    for path in sorted(source.iterdir(), key=lambda path: path.name == INFO_FILE):  # the JSON makes it a model
        if path.is_file():
            shutil.copy(path, target)
