"""The default network: a plain CRNN that asks of each frame whether any class sounds, and if so, which.

With one sigmoid per class, a rare class sees almost only negatives, and its scores stay near 0. Here all classes'
events teach the first question together, and the second is asked only where something sounds.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from earmark.config.architecture import NetworkSettings
from earmark.nn.crnn import Prediction, recur


class Logits(NamedTuple):
    presence: Tensor
    """Clip × frame × 1: the log-odds that any class sounds."""
    classes: Tensor
    """Clip × frame × class: the log-odds of each class, given that one sounds."""

    def prediction(self) -> Prediction:
        frames = self.presence.sigmoid() * self.classes.sigmoid()
        return Prediction(frames, linear_softmax(frames))


def linear_softmax(frames: Tensor) -> Tensor:
    """Clip scores as the frames' mean, weighted by themselves (Wang et al. 2019)."""
    return frames.square().sum(1) / (frames.sum(1) + 1e-7)


class FieldCRNN(nn.Module):
    """A strided convolution, blocks that halve the bands, a layer that reads all that are left, and a GRU."""

    def __init__(self, settings: NetworkSettings, bands: int, classes: int) -> None:
        super().__init__()
        *widths, width = settings.widths
        stride, units = 1 << settings.time_poolings, settings.gru_units

        def block(*layers: nn.Module, outputs: int) -> nn.Sequential:
            return nn.Sequential(*layers, nn.BatchNorm2d(outputs), nn.SiLU(), nn.Dropout(settings.block_dropout))

        first = nn.Conv2d(2, widths[0], (stride + 2, 4), (stride, 2), 1, bias=False)
        self.blocks = nn.Sequential(block(first, outputs=widths[0]))
        for inputs, outputs in pairwise(widths):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
            self.blocks.append(block(convolution, nn.MaxPool2d((1, 2)), outputs=outputs))
        self.blocks.append(block(nn.Conv2d(widths[-1], width, (1, bands >> len(widths)), bias=False), outputs=width))
        self.gru = nn.GRU(width, units, settings.gru_layers, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(settings.head_dropout)
        self.presence_head = nn.Linear(2 * units, 1)
        self.frame_head = nn.Linear(2 * units, classes)

    def convolve(self, features: Tensor) -> Tensor:
        """From clip × time × band × view to the GRU's input, clip × frame × channel. Channels stay last in memory."""
        x: Tensor = self.blocks(features.permute(0, 3, 1, 2))
        return x.squeeze(3).mT

    def logits(self, x: Tensor) -> Logits:
        with torch.autocast(x.device.type, enabled=False):  # in bfloat16, scores near 1 would tie
            x = self.dropout(recur(self.gru, x.to(self.frame_head.weight.dtype)))
            return Logits(self.presence_head(x), self.frame_head(x))

    def classify(self, x: Tensor) -> Prediction:
        return self.logits(x).prediction()
