"""`earmark.export`."""

from __future__ import annotations

from earmark.core.files import PathLike
from earmark.core.inputs import ModelLike


def export(model: ModelLike = "starter", *, output: PathLike, overwrite: bool = False) -> None:
    """Save a model as ONNX, front end included, after checking that onnxruntime gives the same scores.

    Parameters
    ----------
    model
        A model's name or folder.
    output
        The .onnx file to write.
    overwrite
        Replace that file if it exists.

    Examples
    --------
    >>> earmark.export("starter", output="starter.onnx")
    """
    from earmark.models.onnx_file import save_onnx

    save_onnx(model, output, overwrite=overwrite)
