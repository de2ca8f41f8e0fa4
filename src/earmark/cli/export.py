"""`earmark export`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import earmark


def run(model: str = "starter", *, output: Annotated[Path, Parameter(alias="-o")], overwrite: bool = False) -> None:
    """Save a model as ONNX, front end included.

    Parameters
    ----------
    model
        A model's name or folder.
    output
        The .onnx file to write.
    overwrite
        Replace that file if it exists.
    """
    earmark.export(model, output=output, overwrite=overwrite)
