"""`earmark.import_checkpoint`."""

from __future__ import annotations

from pathlib import Path

from earmark.core.files import PathLike
from earmark.core.inputs import ClassList, Paths


def import_checkpoint(
    checkpoint: PathLike,
    *,
    output: PathLike,
    preset: str | None = None,
    audio: Paths | None = None,
    classes: ClassList | None = None,
    branches: str | None = None,
    sample_rate: int | None = None,
    window: float | None = None,
    hop: float | None = None,
    logits: bool | None = None,
    overwrite: bool = False,
) -> Path:
    """Make a model from a LiteRT or ONNX classifier, or from a checkpoint of the MDFD authors or of PretrainedSED.

    Parameters
    ----------
    checkpoint
        A .tflite or .onnx file, BirdNET's folder, or a state dict saved by torch. No code in it is run, though before
        version 2.6 torch cannot vouch for that.
    output
        The folder to save the model in.
    preset
        A state dict's network: crnn, fdy, dfd, pfd, mfd or mdfd, or PretrainedSED's beats, atst_frame, frame_mn10 or
        frame_mn06.
    audio
        Files or folders like the training data, which give the range that scales a CRNN's input.
    classes
        A file with one class name per line, in the order of the outputs, or PretrainedSED's audioset_classes.py.
        Without it a state dict's are numbered.
    branches
        Other dynamic branches than the preset's, such as "(1)x3+(2,3)x2".
    sample_rate
        The rate of a classifier's audio, where its file does not tell.
    window
        The seconds that a classifier hears at a time, where it takes any length.
    hop
        The seconds from one of its windows to the next. By default half a window, and for BirdNET a whole one.
    logits
        Whether its scores need a sigmoid. By default they do if those for noise lie outside 0 to 1.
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
    from earmark.models.importers.classifier import Told
    from earmark.models.model import check_destination, refuse_others_files

    check_destination(output, overwrite=overwrite)
    refuse_others_files(output, overwrite=overwrite)
    with held(output, is_folder=True):
        told = Told(classes, sample_rate, window, hop, logits)
        model = model_of_checkpoint(checkpoint, preset, told, audio=audio, branches=branches)
        model.write(output, overwrite=overwrite)
    return Path(output)
