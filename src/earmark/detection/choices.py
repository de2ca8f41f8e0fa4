"""From what a user chose (models, classes, a threshold) to the members and the task that the pipeline takes."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from weakref import WeakKeyDictionary

from earmark.config.model_info import INFO_FILE, WEIGHTS_FILE
from earmark.core.errors import EarmarkError, some_of
from earmark.core.inputs import Models, Names, NetworkLike, Precision, Threshold
from earmark.detection.class_names import named_classes
from earmark.detection.recording import Member, Task
from earmark.metrics.outputs import class_thresholds
from earmark.models.model import Model
from earmark.models.named import model_folder
from earmark.models.scorer import Scorer
from earmark.nn.devices import choose_device
from earmark.nn.network import Network

_SMALL_BYTES = 16 << 20
_SCORERS: WeakKeyDictionary[Network, dict[Precision, Scorer]] = WeakKeyDictionary()


def read_models(chosen: Models, hop: float | None = None, custom: NetworkLike | None = None) -> list[Model]:
    names = [chosen] if isinstance(chosen, str | os.PathLike) else list(chosen)
    if not names:
        raise EarmarkError("the list of models is empty")
    models = [_read(model_folder(name), custom) for name in names]
    for name, model in zip(names, models, strict=True):
        if differing := sorted(set(model.classes) ^ set(models[0].classes)):
            raise EarmarkError(
                f"an ensemble needs the same classes, but only one of {names[0]} and {name} has {some_of(differing)}"
            )
    if custom is not None and all(model.network.architecture.head != "custom" for model in models):
        raise EarmarkError(f"{names[0]} was not trained with a network of your own, so it takes none")
    return models if hop is None else [model.with_hop(hop) for model in models]


def members_of(models: Sequence[Model], device: str, precision: Precision) -> list[Member]:
    return [Member(_scorer(model, device, precision), model.classes) for model in models]


def _read(folder: Path, custom: NetworkLike | None) -> Model:
    """A small model is kept for the next call, which for a short file would otherwise mostly wait for it."""
    files = folder / INFO_FILE, folder / WEIGHTS_FILE
    if custom is None and all(file.is_file() and file.stat().st_size < _SMALL_BYTES for file in files):
        return _kept(folder, tuple(hashlib.sha256(file.read_bytes()).digest() for file in files))
    return Model.read(folder, custom)


@lru_cache(2)
def _kept(folder: Path, _contents: object) -> Model:
    return Model.read(folder)


def _scorer(model: Model, device: str, precision: Precision) -> Scorer:
    if choose_device(device).type != "cpu":  # which must get its memory back
        return Scorer(model.network, device=device, precision=precision)
    scorers = _SCORERS.setdefault(model.network, {})
    if precision not in scorers:
        scorers[precision] = Scorer(model.network, device="cpu", precision=precision)
    return scorers[precision]


def task_for(
    model: Model,
    classes: Names | None,
    threshold: Threshold,
    channel: int | None,
    *,
    candidates: bool = False,
    scores: bool = False,
) -> Task:
    """An ensemble is boxed with the settings of its first model."""
    if channel is not None and channel < 1:
        raise EarmarkError(f"channels are counted from 1, so there is no channel {channel}")
    thresholds = class_thresholds(threshold, model.classes, model.params.thresholds)
    params = replace(model.params, thresholds=tuple(thresholds.tolist()))
    if classes is not None:
        params = params.with_classes(named_classes(classes, model.classes, model.other_names))
    return Task(params, channel, candidates, scores, model.weights_sha256, _lowest_hz(model, params.classes))


def _lowest_hz(model: Model, classes: Sequence[str]) -> float:
    architecture = model.network.architecture
    heard = architecture.front_end.low_hz if architecture.has_crnn else 0
    return max(heard, min(model.bands.get(name, (0, 0))[0] for name in classes))
