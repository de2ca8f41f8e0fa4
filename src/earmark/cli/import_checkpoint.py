"""`earmark import`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import earmark


def run(
    checkpoint: Path,
    /,
    *,
    preset: str,
    output: Annotated[Path, Parameter(alias="-o")],
    audio: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    classes: Path | None = None,
    branches: str | None = None,
    overwrite: bool = False,
) -> None:
    """Make a model from a published checkpoint.

    Parameters
    ----------
    checkpoint
        A state dict saved by torch. No code in it is run.
    preset
        Its network: crnn, fdy, dfd, pfd, mfd or mdfd, or PretrainedSED's beats, atst_frame, frame_mn10 or frame_mn06.
    output
        The folder to save the model in.
    audio
        Files or folders like the training data, which give the range that scales a CRNN's input.
    classes
        A file with one class name per line, in the order of the outputs, or PretrainedSED's audioset_classes.py.
        Without it they are numbered.
    branches
        Other dynamic branches than the preset's, such as "(1)x3+(2,3)x2".
    overwrite
        Replace a model that is already there.
    """
    earmark.import_checkpoint(
        checkpoint, preset=preset, output=output, audio=audio, classes=classes, branches=branches, overwrite=overwrite
    )
