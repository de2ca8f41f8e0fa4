"""The recipe of a run whose checkpoint has format version 1, so that it ends as it began.

A checkpoint holds only a fingerprint of what differed from the defaults. These are the defaults that have changed.
"""

from dataclasses import replace
from typing import ClassVar, Literal, Self

from earmark.config.model_info import is_model
from earmark.config.presets import PRESETS
from earmark.core.files import PathLike
from earmark.data.settings import Augmentation
from earmark.nn.network import Network
from earmark.training.recipe import Boxing, Recipe, Training
from earmark.training.starting_point import StartingPoint


class _Training(Training):
    negatives: int = 0
    gap: float = 0
    metric: Literal["iou_average_precision", "psds1"] = "psds1"
    all_labels: float = 0


class _Augmentation(Augmentation):
    stretch: float = 0.2
    blend: bool = True
    focus: float = 0
    filter_db: tuple[float, float] = (-9, 9)
    pitch: float = 0.25
    overlay: float = 0.5


class _Boxing(Boxing):
    metric: str = "psds1"


class Version1Recipe(Recipe):
    version: ClassVar[int] = 1

    training: _Training = _Training()
    augmentation: _Augmentation = _Augmentation()
    boxing: _Boxing = _Boxing()

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        return cls.parse(recipe.model_dump(exclude_unset=True), "the settings")

    def default_preset(self, device_type: str) -> str:
        return "pfd" if device_type == "cuda" else "small"


class _FirstStarter(StartingPoint):
    """The `starter` of that time. A checkpoint has all weights, so only its shape and its fingerprint are needed."""

    fingerprint = property(lambda self: "1880bb3db28777b1" + "".join(part.fingerprint for part in self.encoders))
    inherits_outputs = False


def version_1_start(start: StartingPoint, source: PathLike | None) -> StartingPoint:
    if start.model is None or str(source) != "starter" or is_model("starter"):
        return start
    model = replace(start.model, network=Network(PRESETS["small"], len(start.model.classes)))
    return _FirstStarter(start.name, model, start.encoders)
