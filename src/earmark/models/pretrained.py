"""Networks that start from pretrained encoders, given by name, by file or by Hugging Face name."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from earmark.config.architecture import Architecture
from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike
from earmark.models import audioset
from earmark.models.downloads import fetch
from earmark.models.hugging_face import read_hugging_face
from earmark.models.importers.encoders import Pretrained, read_pretrained_file
from earmark.models.model import Model
from earmark.nn.network import Network
from earmark.postprocessing.params import Params

UNTUNED_THRESHOLD = 0.2
"""The middle one of the three thresholds in PretrainedSED's demonstration."""


def pretrained_network(crnn: Architecture | None, encoders: Sequence[PathLike], classes: int) -> Network:
    """A fresh network whose encoders hold pretrained weights: fused with a CRNN, or else under a linear head.

    An encoder is a built-in one's name, a checkpoint file, or a Hugging Face name or folder.
    """
    return _network(crnn, [read_pretrained(source) for source in encoders], classes)


def read_pretrained(source: PathLike) -> Pretrained:
    name = str(source).replace(os.sep, "/")  # on Windows too, a Hugging Face name has a slash
    if name in audioset.CHECKPOINTS:
        return fetch(audioset.CHECKPOINTS[name], partial(_read_published, name))
    if Path(source).is_file() or Path(source).suffix in (".pt", ".pth", ".ckpt"):
        return read_pretrained_file(source)
    if Path(source).is_dir() or name.count("/") == 1:
        return read_hugging_face(name)
    raise EarmarkError(
        f"unknown encoder {name!r}: give one of {', '.join(audioset.CHECKPOINTS)}, yamnet, an imported classifier,"
        " a checkpoint file, or a Hugging Face name such as openai/whisper-tiny"
    )


def frame_level_model(pretrained: Pretrained, classes: tuple[str, ...], provenance: dict[str, Any]) -> Model:
    """The model of a checkpoint that has a head, with untuned boxing."""
    assert pretrained.head
    network = _network(None, [pretrained], len(classes))
    network.head.load_state_dict(pretrained.head)
    params = replace(Params.default(classes), thresholds=(UNTUNED_THRESHOLD,) * len(classes))
    return Model(network.eval(), classes, params, provenance)


def _network(crnn: Architecture | None, encoders: Sequence[Pretrained], classes: int) -> Network:
    values = crnn.model_dump() if crnn else {"head": "linear"}
    network = Network(Architecture.parse(values | {"encoders": [each.settings for each in encoders]}, ""), classes)
    for encoder, pretrained in zip(network.encoders, encoders, strict=True):
        encoder.load_state_dict(pretrained.encoder)
    return network


def _read_published(encoder: str, path: Path) -> Pretrained:
    pretrained = read_pretrained_file(path)
    if (pretrained.settings.name, pretrained.classes) != (encoder, audioset.CLASS_COUNT):
        found, wanted = (
            f"{pretrained.settings.name} with {pretrained.classes}",
            f"{encoder} with {audioset.CLASS_COUNT}",
        )
        raise EarmarkError(f"{path} holds {found} classes, not {wanted}")
    return pretrained
