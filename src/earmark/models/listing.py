"""What there is to know of the named models, without loading one."""

from typing import NamedTuple

from earmark.config.model_info import WEIGHTS_FILE, is_model, read_model_info
from earmark.core.inputs import ModelLike
from earmark.models import audioset, yamnet
from earmark.models.named import DOWNLOADABLE, PACKAGED, cached_folder, model_folder

_UNVERIFIED = "Checked against the authors' code with generated weights, and not yet with the real files."


class NamedModel(NamedTuple):
    """A model that Earmark knows by name."""

    name: str
    classes: int
    """How many classes it has."""
    megabytes: float
    """The size of its weights."""
    on_disk: bool
    """Whether it runs without a download."""
    licence: str
    source: str
    caveat: str = ""


def list_models() -> list[NamedModel]:
    """List the models that `load` and `detect` know by name. Nothing is downloaded.

    Returns
    -------
    list[NamedModel]
        Each one's name, number of classes, size, licence and source.

    Examples
    --------
    >>> [model.classes for model in earmark.list_models() if model.name == "audioset-small"]
    [447]
    """
    models = []
    for name, folder in PACKAGED.items():
        classes, size = len(read_model_info(folder).classes), (folder / WEIGHTS_FILE).stat().st_size
        models.append(NamedModel(name, classes, size / 1e6, True, "MIT", "comes with Earmark"))
    facts = yamnet.CLASS_COUNT, yamnet.BYTES / 1e6, is_model(cached_folder(yamnet.NAME))
    models.append(NamedModel(yamnet.NAME, *facts, yamnet.LICENCE, yamnet.URL))
    for name, (encoder, parameters) in DOWNLOADABLE.items():
        terms = audioset.LICENCE, audioset.CHECKPOINTS[encoder], _UNVERIFIED
        models.append(NamedModel(name, audioset.CLASS_COUNT, 4e-6 * parameters, is_model(cached_folder(name)), *terms))
    return models


def list_classes(model: ModelLike) -> tuple[str, ...]:
    """List a model's classes. At most their names are downloaded, and never the weights.

    Parameters
    ----------
    model
        A model's name or folder.

    Returns
    -------
    tuple[str, ...]
        The names, in the order of the model's outputs.

    Examples
    --------
    >>> earmark.list_classes("starter")[:2]
    ('chainsaw', 'clock_tick')
    """
    if str(model) in (yamnet.NAME, *DOWNLOADABLE) and not is_model(model) and not is_model(cached_folder(str(model))):
        return yamnet.fetch_classes() if str(model) == yamnet.NAME else audioset.fetch_classes()
    return read_model_info(model_folder(model)).classes
