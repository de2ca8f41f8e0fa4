"""From what a user chose (models, classes, a threshold) to the members and the task that the pipeline takes."""

import os
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from earmark.core.errors import EarmarkError, some_of
from earmark.core.inputs import Models, Names, Precision, Threshold
from earmark.detection.recording import Member, Task
from earmark.metrics.outputs import class_thresholds
from earmark.models.model import Model
from earmark.models.named import model_folder
from earmark.models.scorer import Scorer


def read_models(chosen: Models) -> list[Model]:
    names = [chosen] if isinstance(chosen, str | os.PathLike) else list(chosen)
    if not names:
        raise EarmarkError("the list of models is empty")
    models = [Model.read(model_folder(name)) for name in names]
    for name, model in zip(names, models, strict=True):
        if differing := sorted(set(model.classes) ^ set(models[0].classes)):
            raise EarmarkError(
                f"an ensemble needs the same classes, but only one of {names[0]} and {name} has {some_of(differing)}"
            )
    return models


def members_of(models: Sequence[Model], device: str, precision: Precision) -> list[Member]:
    return [Member(Scorer(model.network, device=device, precision=precision), model.classes) for model in models]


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
        params = params.with_classes(_named_classes([classes] if isinstance(classes, str) else classes, model.classes))
    return Task(params, channel, candidates, scores, model.weights_sha256, _lowest_hz(model, params.classes))


def _lowest_hz(model: Model, classes: Sequence[str]) -> float:
    architecture = model.network.architecture
    heard = architecture.front_end.low_hz if architecture.has_crnn else 0
    return max(heard, min(model.bands.get(name, (0, 0))[0] for name in classes))


def _named_classes(given: Sequence[str], known: Sequence[str]) -> list[str]:
    """Each text is a class, or several with commas between. A comma within a known name belongs to that name.

    >>> _named_classes(["rain,Male speech, man speaking"], ["Male speech, man speaking", "dog", "rain"])
    ['Male speech, man speaking', 'rain']
    """
    chosen = set()
    for text in given:
        parts = text.split(",")
        while parts:
            names = [",".join(parts[:count]).strip() for count in range(len(parts), 0, -1)]
            name = next((name for name in names if name in known), None)
            if name is None:
                close = get_close_matches(names[0], known) or get_close_matches(names[-1], known)
                hint = f"did you mean {' or '.join(map(repr, close))}?" if close else f"it has {some_of(known, 20)}"
                raise EarmarkError(f"the model has no class {names[-1]!r}: {hint}")
            chosen.add(name)
            del parts[: name.count(",") + 1]
    if not chosen:
        raise EarmarkError("the list of classes is empty")
    return [name for name in known if name in chosen]
