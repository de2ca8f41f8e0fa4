"""The MDFD paper's family of networks: convolutional blocks, a bidirectional GRU and two heads."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from earmark.config.architecture import BlockShape, NetworkSettings
from earmark.nn.cpu.gating import GateAndPool, channel_moments
from earmark.nn.cpu.recurrence import run_gru
from earmark.nn.cpu.tensors import has_kernels_for
from earmark.nn.dynamic import DynamicConv


class Prediction(NamedTuple):
    frames: Tensor
    """Clip × frame × class."""
    clips: Tensor
    """Clip × class."""


def recur(gru: nn.GRU, x: Tensor) -> Tensor:
    return run_gru(gru, x) if has_kernels_for(x) else gru(x)[0]


class Block(nn.Module):
    """Convolution, batch norm, context gate, dropout and average pooling."""

    def __init__(self, shape: BlockShape, settings: NetworkSettings) -> None:
        super().__init__()
        self.conv = DynamicConv(shape, dilate_time=settings.dilate_time)
        self.norm = nn.BatchNorm2d(shape.outputs, eps=1e-3, momentum=0.99)
        self.gate = nn.Linear(shape.outputs, shape.outputs)
        self.dropout, self.pooling = settings.block_dropout, shape.pooling

    def forward(self, x: Tensor) -> Tensor:
        dropout = self.dropout if self.training else 0.0
        if self.conv.suits_gpu_kernels(x):
            return self._on_gpu(x, dropout)
        y = self.conv(x)
        if has_kernels_for(y):
            mean, spread = self._statistics(lambda: channel_moments(y), y.numel() // y.shape[1])
            parameters = self.norm.weight, self.norm.bias, self.gate.weight, self.gate.bias
            out: Tensor = GateAndPool.apply(y, *parameters, mean, spread, self.training, dropout, self.pooling[0])
            return out
        z = self.norm(y)
        gated = z * self.gate(z.movedim(1, -1)).sigmoid().movedim(-1, 1)
        return nn.functional.avg_pool2d(nn.functional.dropout(gated, dropout, self.training), self.pooling)

    def _on_gpu(self, x: Tensor, dropout: float) -> Tensor:
        from earmark.nn.gpu.gating import gate_and_pool

        y, powers = self.conv.on_gpu(x)
        mean, spread = self._statistics(lambda: (powers[0], (powers[1] - powers[0] ** 2).relu()), y.shape[:3].numel())
        scale = self.norm.weight / spread
        return gate_and_pool(y, scale, self.norm.bias - mean * scale, self.gate, dropout, self.pooling[0])

    def _statistics(self, moments: Callable[[], tuple[Tensor, Tensor]], count: int) -> tuple[Tensor, Tensor]:
        """The mean and spread that `self.norm` would normalise by, with its running ones kept as it would keep them.

        `moments` gives the batch's mean and variance, over `count` values for each channel.
        """
        norm: Any = self.norm  # torch types its statistics as optional
        mean, variance = moments() if self.training else (norm.running_mean, norm.running_var)
        if self.training:
            norm.num_batches_tracked += 1
            momentum = 1 / int(norm.num_batches_tracked) if norm.momentum is None else norm.momentum
            norm.running_mean.lerp_(mean.detach(), momentum)
            norm.running_var.lerp_(variance.detach() * count / (count - 1), momentum)
        return mean, (variance + norm.eps).sqrt()


class CRNN(nn.Module):
    """Scores for clip × time × band features."""

    def __init__(self, settings: NetworkSettings, classes: int) -> None:
        super().__init__()
        self.pre_convolution = nn.Sequential()
        if settings.pre_convolution:
            self.pre_convolution.append(DynamicConv(BlockShape(1, settings.pre_convolution, 0, (), (1, 1))))
        self.blocks = nn.Sequential(*(Block(shape, settings) for shape in settings.blocks))
        units = settings.gru_units
        self.gru = nn.GRU(settings.blocks[-1].outputs, units, settings.gru_layers, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(settings.head_dropout)
        self.frame_head = nn.Linear(2 * units, classes)
        self.attention_head = nn.Linear(2 * units, classes)

    def forward(self, features: Tensor) -> Prediction:
        return self.classify(self.convolve(features))

    def convolve(self, features: Tensor) -> Tensor:
        """The GRU's input: clip × frame × channel."""
        x: Tensor = self.blocks(self.pre_convolution(features[:, None]))
        return x.squeeze(3).mT

    def classify(self, x: Tensor) -> Prediction:
        # In bfloat16, scores near 1 would tie, and the GRU would gather rounding error step by step.
        with torch.autocast(x.device.type, enabled=False):
            x = self.dropout(recur(self.gru, x.to(self.frame_head.weight.dtype)))
            frames = self.frame_head(x).sigmoid()
            weights = self.attention_head(x).softmax(2).clamp(1e-7, 1.0)
            return Prediction(frames, (frames * weights).sum(1) / weights.sum(1))
