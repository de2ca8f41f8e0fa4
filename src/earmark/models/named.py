"""Models that are known by name. Finding one that is already on disk does not load torch."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from earmark.config.classifier import CLASSIFIER_RUNTIMES
from earmark.config.model_info import is_model
from earmark.core.errors import EarmarkError, require_extra
from earmark.core.files import PathLike
from earmark.models import audioset, yamnet
from earmark.models.downloads import cache_folder, fetch

if TYPE_CHECKING:
    from earmark.models.model import Model


class Downloadable(NamedTuple):
    encoder: str
    parameters: int


PACKAGED = {"starter": Path(__file__).with_name("starter")}
DOWNLOADABLE = {
    "audioset-small": Downloadable("frame_mn10", 3_830_798),
    "audioset-atst": Downloadable("atst_frame", 86_106_750),
    "audioset-beats": Downloadable("beats", 90_999_278),
}
MODEL_NAMES = (*PACKAGED, yamnet.NAME, *DOWNLOADABLE)


def model_folder(model: PathLike) -> Path:
    """The folder of a model given by name or path, downloaded on first use. A model at that path wins over a name."""
    name = str(model)
    if is_model(model):
        return Path(model)
    if name in PACKAGED:
        return PACKAGED[name]
    if name in MODEL_NAMES:
        if not is_model(cached_folder(name)):
            _install(name)
        return cached_folder(name)
    if not Path(model).exists():
        names = ", ".join(MODEL_NAMES)
        raise EarmarkError(f"unknown model {name!r}: give a model's folder, or one of {names}")
    if Path(model).suffix.lower() in (".pt", ".pth", ".ckpt", *CLASSIFIER_RUNTIMES):
        raise EarmarkError(f"{name} is a checkpoint, not a model: make a model of it with `earmark import`")
    return Path(model)


def cached_folder(name: str) -> Path:
    return cache_folder() / "models" / name


def _install(name: str) -> None:
    model, folder = _yamnet() if name == yamnet.NAME else _audioset(DOWNLOADABLE[name].encoder), cached_folder(name)
    try:
        model.write(folder)
    except (EarmarkError, OSError):
        if not is_model(folder):  # otherwise another process was quicker
            raise


def _audioset(encoder: str) -> "Model":
    from earmark.models.pretrained import frame_level_model, read_pretrained

    provenance = {"source": audioset.CHECKPOINTS[encoder], "licence": audioset.LICENCE}
    return frame_level_model(read_pretrained(encoder), audioset.fetch_classes(), provenance)


def _yamnet() -> "Model":
    require_extra("litert", "ai_edge_litert", "YAMNet")
    from earmark.models.importers.classifier import Told, model_of_classifier

    told = Told(classes=yamnet.fetch_classes())
    model = fetch(yamnet.URL, lambda path: model_of_classifier(yamnet.checked(path), told, "litert"), yamnet.SHA256)
    return replace(model, provenance={"source": yamnet.URL, "licence": yamnet.LICENCE})
