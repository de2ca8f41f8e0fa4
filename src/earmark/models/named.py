"""Models that are known by name. Finding one that is already on disk does not load torch."""

from pathlib import Path
from typing import NamedTuple

from earmark.config.model_info import is_model
from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike
from earmark.models import audioset
from earmark.models.downloads import cache_folder


class Downloadable(NamedTuple):
    encoder: str
    parameters: int


PACKAGED = {"starter": Path(__file__).with_name("starter")}
DOWNLOADABLE = {
    "audioset-small": Downloadable("frame_mn10", 3_830_798),
    "audioset-atst": Downloadable("atst_frame", 86_106_750),
    "audioset-beats": Downloadable("beats", 90_999_278),
}


def model_folder(model: PathLike) -> Path:
    """The folder of a model given by name or path, downloaded on first use. A model at that path wins over a name."""
    name = str(model)
    if is_model(model):
        return Path(model)
    if name in PACKAGED:
        return PACKAGED[name]
    if name in DOWNLOADABLE:
        if not is_model(cached_folder(name)):
            _install(name)
        return cached_folder(name)
    if not Path(model).exists():
        names = ", ".join(PACKAGED | DOWNLOADABLE)
        raise EarmarkError(f"unknown model {name!r}: give a model's folder, or one of {names}")
    if Path(model).suffix in (".pt", ".pth", ".ckpt"):
        raise EarmarkError(f"{name} is a checkpoint, not a model: make a model of it with `earmark import`")
    return Path(model)


def cached_folder(name: str) -> Path:
    return cache_folder() / "models" / name


def _install(name: str) -> None:
    from earmark.models.pretrained import frame_level_model, read_pretrained

    encoder, folder = DOWNLOADABLE[name].encoder, cached_folder(name)
    pretrained = read_pretrained(encoder)
    provenance = {"source": audioset.CHECKPOINTS[encoder], "licence": audioset.LICENCE}
    model = frame_level_model(pretrained, audioset.fetch_classes(), provenance)
    try:
        model.write(folder)
    except (EarmarkError, OSError):
        if not is_model(folder):  # otherwise another process was quicker
            raise
