"""A published checkpoint as a model: the preset says which importer reads it."""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from earmark.audio.files import find_audio
from earmark.audio.reading import read_audio
from earmark.config.architecture import BUILT_IN_ENCODERS, Architecture
from earmark.config.presets import PRESETS
from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike
from earmark.core.inputs import ClassList, Paths
from earmark.formats.classes import read_classes
from earmark.models.audioset import read_class_list
from earmark.models.importers.classifier import Told, is_classifier, model_of_classifier
from earmark.models.importers.encoders import Pretrained, read_pretrained_file
from earmark.models.importers.mdfd import class_count, load_published, read_checkpoint
from earmark.models.model import Model
from earmark.models.named import DOWNLOADABLE
from earmark.models.pretrained import frame_level_model
from earmark.nn.crnn import CRNN
from earmark.nn.front_end import RANGE_GROUP, FrontEnd
from earmark.nn.network import Network
from earmark.postprocessing.params import Params

log = logging.getLogger(__name__)

RANGE_CLIPS = 20 * RANGE_GROUP


def model_of_checkpoint(
    checkpoint: PathLike, preset: str | None, told: Told, *, audio: Paths | None, branches: str | None
) -> Model:
    """The options are those of `earmark.import_checkpoint`."""
    if not Path(checkpoint).exists():
        raise EarmarkError(f"no such file or folder: {checkpoint}")
    if is_classifier(checkpoint):
        if (preset, branches) != (None, None):
            raise EarmarkError(f"{checkpoint} holds its own network, so it takes no --preset and no --branches")
        return model_of_classifier(checkpoint, told)
    if preset is None or told != Told(told.classes):
        raise EarmarkError(f"{checkpoint} is no .tflite or .onnx classifier: as a state dict, it takes a --preset")
    provenance, classes = {"imported_from": Path(checkpoint).name, "preset": preset}, told.classes
    encoder = DOWNLOADABLE[preset].encoder if preset in DOWNLOADABLE else preset
    published = [name for name, architecture in PRESETS.items() if not architecture.is_field]
    if encoder in BUILT_IN_ENCODERS:
        if branches is not None:
            raise EarmarkError(f"{preset} has no dynamic branches to replace")
        pretrained = _read_frame_level(checkpoint, encoder)
        model = frame_level_model(pretrained, _class_names(checkpoint, pretrained.classes, classes), provenance)
    elif preset in published:
        network = _read_crnn(checkpoint, preset, branches)
        assert isinstance(network.crnn, CRNN)
        names = _class_names(checkpoint, network.crnn.frame_head.out_features, classes)
        if audio is None:
            raise EarmarkError(f"{checkpoint} lacks the range of its input: name typical recordings with --audio")
        assert isinstance(network.front_end, FrontEnd)
        network.front_end.fit_range(_mel_groups(network.front_end, list(find_audio(audio).values())))
        if (layout := network.architecture.network).branches:
            axes = "time and frequency" if layout.dilate_time else "frequency"
            log.info("A checkpoint does not show its dilations. Assumed %s, over %s.", layout.branches, axes)
        model = Model(network, names, Params.default(names), provenance)
    else:
        raise EarmarkError(f"there is no preset {preset!r}: choose from {', '.join([*published, *BUILT_IN_ENCODERS])}")
    return model


def _read_frame_level(checkpoint: PathLike, encoder: str) -> Pretrained:
    pretrained = read_pretrained_file(checkpoint)
    if pretrained.settings.name != encoder:
        raise EarmarkError(f"{checkpoint} is a checkpoint of the preset {pretrained.settings.name}, not {encoder}")
    if not pretrained.head:
        raise EarmarkError(f"{checkpoint} is an encoder without a frame head: it needs training before it can detect")
    return pretrained


def _read_crnn(checkpoint: PathLike, preset: str, branches: str | None) -> Network:
    values = PRESETS[preset].model_dump()
    if branches is not None:
        values["network"]["branches"] = branches
    architecture = Architecture.parse(values, f"preset {preset}")
    tensors = read_checkpoint(checkpoint)
    try:
        network = Network(architecture, class_count(tensors))
        assert isinstance(network.crnn, CRNN)
        load_published(network.crnn, tensors)
    except EarmarkError as error:
        raise EarmarkError(f"{checkpoint} is not a checkpoint of the preset {preset}: {error}") from error
    return network


def _class_names(checkpoint: PathLike, count: int, classes: ClassList | None) -> tuple[str, ...]:
    if classes is None:
        return tuple(map(str, range(count)))
    is_authors_list = isinstance(classes, str | Path) and Path(classes).suffix == ".py"
    names = read_class_list(Path(str(classes))) if is_authors_list else read_classes(classes)
    if len(names) != count:
        raise EarmarkError(f"{checkpoint} has {count} classes, but {len(names)} are named")
    return names


def _mel_groups(front_end: FrontEnd, files: Sequence[Path]) -> Iterator[Tensor]:
    """The first windows of files from all over the list, so that no one site or class decides the range."""
    rate, length = front_end.settings.sample_rate, front_end.settings.window_samples
    sample = iter(np.random.default_rng(0).permutation(len(files))[:RANGE_CLIPS])
    while group := list(islice(sample, RANGE_GROUP)):
        clips = [read_audio(files[index], sample_rate=rate, stop=length / rate)[:length] for index in group]
        yield front_end.mel(torch.from_numpy(np.stack([np.pad(clip, (0, length - len(clip))) for clip in clips])))
