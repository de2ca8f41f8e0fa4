"""A model's folder: `model.json`, which this module reads and writes without torch, and `weights.safetensors`."""

import logging
import shutil
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from earmark.config.architecture import Architecture
from earmark.config.settings import Settings
from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike, atomic
from earmark.core.limits import MAX_CLASSES, MAX_LAYER_VALUES, MAX_SCORES_PER_SECOND, check_count
from earmark.formats.text import read_json

log = logging.getLogger(__name__)

INFO_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
VERSION = 2
"""Version 1 had only the paper's CRNN and the linear head, and no bands or other names."""


class ModelInfo(Settings):
    """All that a model holds besides its weights."""

    format: Literal["earmark-model"] = "earmark-model"
    version: int = Field(default=VERSION, ge=1, le=VERSION)
    classes: tuple[str, ...] = Field(min_length=1, max_length=MAX_CLASSES)
    architecture: Architecture
    postprocessing: dict[str, Any]
    """Boxing settings and thresholds, as `tune` saves them."""
    bands: dict[str, tuple[NonNegativeFloat, NonNegativeFloat]] = Field(default_factory=dict)
    """The lowest and highest frequency of each class for which training found them, in Hz."""
    other_names: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """What else a class may be called, such as a species' scientific name."""
    provenance: dict[str, Any] = Field(default_factory=dict)
    """Where the weights came from, and their held-out figures."""
    weights_sha256: str

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("a class is named twice")
        classes, shape = len(self.classes), self.architecture
        if shape.is_classifier and shape.classifier and shape.classifier.classes != classes:
            raise ValueError(f"the classifier has {shape.classifier.classes} classes, but {classes} are named")
        check_count(classes * shape.frames, MAX_LAYER_VALUES, "scores in a window", "classes")
        per_second = classes * shape.sample_rate // shape.frame_samples
        check_count(per_second, MAX_SCORES_PER_SECOND, "scores for a second of audio", "classes")
        return self


def is_model(path: PathLike) -> bool:
    return Path(path, INFO_FILE).is_file()


def read_model_info(folder: PathLike) -> ModelInfo:
    path = Path(folder, INFO_FILE)
    if not path.is_file():
        raise EarmarkError(f"{folder} is not a model: a model is a folder with {INFO_FILE} and {WEIGHTS_FILE}")
    values = read_json(path)
    version = values.get("version") if isinstance(values, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise EarmarkError(f"{path} has format version {version}, and this Earmark reads up to {VERSION}: upgrade it")
    return ModelInfo.parse(values, path)


def write_model_info(folder: PathLike, info: ModelInfo) -> None:
    with atomic(Path(folder, INFO_FILE)) as draft:
        draft.write_text(info.model_dump_json(indent=2) + "\n", encoding="utf-8")


def store_postprocessing(folder: PathLike, settings: Mapping[str, Any]) -> None:
    """Replace a model's boxing settings. The earlier ones stay in a copy of its JSON, with their figures."""
    info = read_model_info(folder)
    copy = next(path for number in count(1) if not (path := Path(folder, f"before-tuning-{number}.json")).exists())
    with atomic(copy) as draft:
        shutil.copyfile(Path(folder, INFO_FILE), draft)
    log.info("To have the earlier settings back, copy %s over %s.", copy, INFO_FILE)
    provenance = {key: value for key, value in info.provenance.items() if key != "held_out"}
    write_model_info(folder, info.model_copy(update={"postprocessing": dict(settings), "provenance": provenance}))
