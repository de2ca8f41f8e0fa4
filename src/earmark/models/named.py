"""Models that are known by name."""

from pathlib import Path

from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike
from earmark.formats.model import is_model

PACKAGED = {"starter": Path(__file__).with_name("starter")}


def model_folder(model: PathLike) -> Path:
    """The folder of a model given by name or path. A model at that path wins over a name."""
    if not is_model(model) and str(model) in PACKAGED:
        return PACKAGED[str(model)]
    if not Path(model).exists():
        raise EarmarkError(f"unknown model {str(model)!r}: give a model's folder, or one of {', '.join(PACKAGED)}")
    return Path(model)
