"""Writing a model's ONNX file. `models.export` builds the graph, and cannot be imported without the extra."""

import logging
from pathlib import Path

from earmark.core.errors import EarmarkError, require_extra
from earmark.core.files import PathLike, atomic
from earmark.models.model import Model
from earmark.models.named import model_folder

log = logging.getLogger(__name__)


def save_onnx(model: PathLike, output: PathLike, *, overwrite: bool) -> None:
    if Path(output).suffix.lower() != ".onnx" or Path(output).is_dir():
        raise EarmarkError(f"{output}: name a file that ends in .onnx")
    if Path(output).exists() and not overwrite:
        raise EarmarkError(f"{output} exists: choose another name, or pass --overwrite")
    for module in ("onnx", "onnxruntime", "onnxscript"):
        require_extra("export", module, "Export")
    from earmark.models.export import checked_difference, to_onnx

    loaded = Model.read(model_folder(model))
    stored = to_onnx(loaded)
    difference = checked_difference(loaded, stored)
    with atomic(output) as draft:
        draft.write_bytes(stored)
    log.info("Wrote %s (%.1f MB). onnxruntime's scores are within %.0e.", output, len(stored) / 1e6, difference)
