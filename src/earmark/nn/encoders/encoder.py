"""What every encoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from typing import Self

import torch
from torch import Tensor, nn


class Encoder(nn.Module, ABC):
    """`features`, then `encode`, then pooling to frames. Training may augment what lies between the first two."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.in_bfloat16 = False

    @abstractmethod
    def features(self, audio: Tensor) -> Tensor:
        """The input that it was trained on, from clip × sample audio: clip × time × band, or a waveform."""

    @abstractmethod
    def encode(self, features: Tensor) -> Tensor:
        """Clip × position × `width`, with the positions in order of time."""

    @abstractmethod
    def layers(self) -> list[nn.Module]:
        """From the input upward, for layer-wise learning rates. Each parameter is in exactly one."""

    def forward(self, audio: Tensor, frames: int, augment: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """Clip × frame × `width`, in float32. `augment` changes the features."""
        device = audio.device.type
        with torch.autocast(device, enabled=False):
            features = augment(self.features(audio)) if augment else self.features(audio)
        with torch.autocast(device, torch.bfloat16) if self.in_bfloat16 else nullcontext():
            vectors = self.encode(features)
        with torch.autocast(device, enabled=False):
            return pool(vectors.float(), frames)

    def train(self, mode: bool = True) -> Self:
        """Never drops out or updates statistics, so a frozen encoder always agrees with its cached vectors."""
        return super().train(False)

    def compile_for_inference(self, *, bfloat16: bool) -> None:
        """Rearrange the weights for speed, in place. Afterwards they can be neither trained nor saved."""
        self.requires_grad_(False)
        self.in_bfloat16 = bfloat16
        if bfloat16:  # once, where autocast would convert them for every window
            for layer in self.modules():
                if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d):
                    layer.to(torch.bfloat16)


def pool(vectors: Tensor, frames: int) -> Tensor:
    """Adaptive average pooling over positions, as a product, which every device has for every pair of lengths."""
    length = vectors.shape[1]
    if length == frames:
        return vectors
    frame, position = torch.arange(frames, device=vectors.device)[:, None], torch.arange(length, device=vectors.device)
    touches = ((position + 1) * frames > frame * length) & (position * frames < (frame + 1) * length)
    return (touches / touches.sum(1, keepdim=True)) @ vectors
