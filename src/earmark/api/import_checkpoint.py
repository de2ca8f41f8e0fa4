"""`earmark.import_checkpoint`."""

from __future__ import annotations

from pathlib import Path

from earmark.core.files import PathLike
from earmark.core.inputs import ClassList, Paths


def import_checkpoint(
    checkpoint: PathLike,
    *,
    preset: str,
    output: PathLike,
    audio: Paths | None = None,
    classes: ClassList | None = None,
    branches: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Make a model from a checkpoint of the MDFD paper's authors or of PretrainedSED.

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

    Returns
    -------
    Path
        The model's folder.

    Examples
    --------
    >>> folder = earmark.import_checkpoint("best_teacher.pt", preset="mdfd", audio="desed/weak", output="mdfd")
    """
    from earmark.core.locks import held
    from earmark.models.importers.checkpoint import model_of_checkpoint
    from earmark.models.model import check_destination

    check_destination(output, overwrite=overwrite)
    with held(output, is_folder=True):
        model = model_of_checkpoint(checkpoint, preset, audio=audio, classes=classes, branches=branches)
        model.write(output, overwrite=overwrite)
    return Path(output)
