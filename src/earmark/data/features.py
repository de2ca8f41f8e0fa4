"""What is computed from each window before training, once."""

import hashlib
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from threading import Lock
from typing import NamedTuple

import torch
from torch import Tensor, nn

from earmark.config.architecture import ENCODER_WINDOW, Architecture, EncoderSettings
from earmark.nn.cpu.threads import on_each_core
from earmark.nn.devices import uses_bfloat16
from earmark.nn.encoders.encoder import Encoder
from earmark.nn.front_end import FrontEnd

Compute = Callable[[Tensor], Tensor]
"""From clip × sample audio to clip × time × channel, both on the CPU. Several threads call it at once."""


@dataclass(frozen=True)
class PretrainedEncoder:
    """One pretrained encoder of a run."""

    settings: EncoderSettings
    encoder: Encoder
    frozen: bool = True

    @cached_property
    def fingerprint(self) -> str:
        return weights_digest(self.settings.model_dump_json(exclude={"name"}), self.encoder)


class Feature(NamedTuple):
    field: str
    """The one of `Inputs` that it is, or is a part of."""
    suffix: str
    """Tells its file from those of the same windows' other features."""
    shape: tuple[int, int]
    prepare: Callable[[], Compute]

    @property
    def bytes_per_window(self) -> int:
        return 2 * self.shape[0] * self.shape[1]


def features_for(
    architecture: Architecture, encoders: Sequence[PretrainedEncoder], device: torch.device
) -> list[Feature]:
    features, frames, front_end = [], architecture.frames, architecture.front_end
    if architecture.has_crnn:
        shape = (front_end.frames, front_end.bands)
        features.append(Feature("mel", "", shape, lambda: partial(_clip_by_clip, FrontEnd(front_end).mel)))
    features += [embeddings_of(pretrained, frames, device) for pretrained in encoders if pretrained.frozen]
    if not all(pretrained.frozen for pretrained in encoders):
        features.append(Feature("audio", "-audio", (ENCODER_WINDOW, 1), lambda: lambda clips: clips[:, :, None]))
    return features


def embeddings_of(pretrained: PretrainedEncoder, frames: int, device: torch.device) -> Feature:
    prepare = partial(_embedder, pretrained.encoder, frames, device)
    return Feature("embeddings", f"-{pretrained.fingerprint}-{frames}", (frames, pretrained.encoder.width), prepare)


def seconds_per_window(feature: Feature, samples: int, device: torch.device) -> float:
    """The time that a feature takes on this machine, with every core at work."""
    compute, shape = feature.prepare(), (torch.get_num_threads(), 1) if device.type == "cpu" else (1, 16)
    batches = torch.rand(*shape, samples, generator=torch.Generator()) - 0.5
    for _ in range(2):  # the first round warms up
        began = time.monotonic()
        windows = sum(map(len, on_each_core(compute, batches)))
    return (time.monotonic() - began) / windows


def _embedder(encoder: Encoder, frames: int, device: torch.device) -> Compute:
    fast, one_at_a_time = deepcopy(encoder).to(device), Lock()
    fast.compile_for_inference(bfloat16=uses_bfloat16("auto", device))

    @torch.inference_mode()
    def embed(clips: Tensor) -> Tensor:
        if device.type == "cpu":
            return _clip_by_clip(partial(fast, frames=frames), clips)
        with one_at_a_time:  # or the device would need memory for every thread's batch
            vectors: Tensor = fast(clips.to(device), frames).cpu()
        return vectors

    return embed


def _clip_by_clip(compute: Compute, clips: Tensor) -> Tensor:
    """One clip fits the processor's cache, and its result does not depend on the others."""
    return torch.cat([compute(clip[None]) for clip in clips])


def weights_digest(settings: str, module: nn.Module) -> str:
    digest = hashlib.sha256(settings.encode())
    for tensor in module.state_dict().values():
        digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()[:16]
