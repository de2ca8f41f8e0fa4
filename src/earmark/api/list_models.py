"""`earmark.list_models`."""

from typing import NamedTuple

from earmark.config.model_info import WEIGHTS_FILE, is_model, read_model_info
from earmark.core.files import PathLike
from earmark.models import audioset
from earmark.models.named import DOWNLOADABLE, PACKAGED, cached_folder, model_folder

_UNVERIFIED = "Checked against the authors' code with generated weights, and not yet with the real files."


class NamedModel(NamedTuple):
    name: str
    classes: int
    megabytes: float
    """The size of its weights."""
    on_disk: bool
    """Whether it runs without a download."""
    licence: str
    source: str
    caveat: str = ""


def list_models() -> list[NamedModel]:
    """The models that `load` and `detect` know by name. Nothing is downloaded.

    >>> [model.classes for model in list_models() if model.name == "audioset-small"]
    [447]
    """
    models = []
    for name, folder in PACKAGED.items():
        classes, size = len(read_model_info(folder).classes), (folder / WEIGHTS_FILE).stat().st_size
        models.append(NamedModel(name, classes, size / 1e6, True, "MIT", "comes with Earmark"))
    for name, (encoder, parameters) in DOWNLOADABLE.items():
        facts = audioset.LICENCE, audioset.CHECKPOINTS[encoder], _UNVERIFIED
        models.append(NamedModel(name, audioset.CLASS_COUNT, 4e-6 * parameters, is_model(cached_folder(name)), *facts))
    return models


def list_classes(model: PathLike) -> tuple[str, ...]:
    """The class names of a model given by name or path. At most their list is downloaded, and never the weights.

    >>> list_classes("audioset-small")[:2]  # doctest: +SKIP
    ('Accelerating, revving, vroom', 'Air brake')
    """
    if str(model) in DOWNLOADABLE and not is_model(model) and not is_model(cached_folder(str(model))):
        return audioset.fetch_classes()
    return read_model_info(model_folder(model)).classes
