"""`earmark.import_checkpoint`."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from earmark.audio.files import find_audio
from earmark.audio.reading import read_audio
from earmark.boxing.params import Params
from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike
from earmark.formats.architecture import Architecture
from earmark.formats.classes import read_classes
from earmark.models.model import Model, check_destination
from earmark.models.published import class_count, load_published, read_checkpoint
from earmark.nn import presets
from earmark.nn.front_end import RANGE_GROUP, FrontEnd
from earmark.nn.network import Network

log = logging.getLogger(__name__)

RANGE_CLIPS = 20 * RANGE_GROUP


def import_checkpoint(
    checkpoint: PathLike,
    *,
    preset: str,
    output: PathLike,
    audio: PathLike | Iterable[PathLike] | None = None,
    classes: PathLike | Sequence[str] | None = None,
    branches: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Save a checkpoint of the MDFD paper's authors as a model, and return the model's folder.

    `audio` is like what the network was trained on, and gives the range that scales its input. `classes` are the
    names of its outputs, or a file with one per line; without them they are numbered. `branches` replaces the preset's.

    >>> import_checkpoint("best_teacher.pt", preset="mdfd", audio="desed/weak", output="mdfd")  # doctest: +SKIP
    """
    check_destination(output, overwrite=overwrite)
    values = presets.preset(preset).model_dump()
    if branches is not None:
        values["network"]["branches"] = branches
    architecture = Architecture.parse(values, f"preset {preset}")
    tensors = read_checkpoint(checkpoint)
    try:
        network = Network(architecture, count := class_count(tensors))
        load_published(network.crnn, tensors)
    except EarmarkError as error:
        raise EarmarkError(f"{checkpoint} is not a checkpoint of the preset {preset}: {error}") from error
    names = tuple(map(str, range(count))) if classes is None else read_classes(classes)
    if len(names) != count:
        raise EarmarkError(f"{checkpoint} has {count} classes, but {len(names)} are named")
    if audio is None:
        raise EarmarkError(f"{checkpoint} does not hold the range of its input: name typical recordings with --audio")
    network.front_end.fit_range(_mel_groups(network.front_end, list(find_audio(audio).values())))
    if (layout := architecture.network).branches:
        axes = "time and frequency" if layout.dilate_time else "frequency"
        log.info("A checkpoint does not show its dilations. Assumed %s, over %s.", layout.branches, axes)
    provenance = {"imported_from": Path(checkpoint).name, "preset": preset}
    Model(network, names, Params.default(names), provenance).write(output, overwrite=overwrite)
    return Path(output)


def _mel_groups(front_end: FrontEnd, files: Sequence[Path]) -> Iterator[Tensor]:
    """The first windows of files from all over the list, so that no one site or class decides the range."""
    rate, length = front_end.settings.sample_rate, front_end.settings.window_samples
    sample = iter(np.random.default_rng(0).permutation(len(files))[:RANGE_CLIPS])
    while group := list(islice(sample, RANGE_GROUP)):
        clips = [read_audio(files[index], sample_rate=rate, stop=length / rate)[:length] for index in group]
        yield front_end.mel(torch.from_numpy(np.stack([np.pad(clip, (0, length - len(clip))) for clip in clips])))
