"""A trained CRNN's convolutions for inference on a CPU: the same kernels, with norms folded and no torch between them.

Between kernels that take a millisecond, torch's dispatch would be a quarter of a small model's time, and would hold
the GIL against the other cores.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from earmark.core.arrays import Floats
from earmark.nn.cpu.attention import Attention, attend
from earmark.nn.cpu.convolution import convolve
from earmark.nn.cpu.gating import Gate, gate_and_pool
from earmark.nn.cpu.tensors import as_tensor, by_bin, zeros
from earmark.nn.crnn import CRNN, Block
from earmark.nn.dynamic import TEMPERATURE, DynamicConv, KernelAttention


@torch.no_grad()
def freeze(crnn: CRNN, *, bfloat16: bool) -> None:
    """In place. `bfloat16` rounds the operands of the convolutions, and nothing else."""
    frozen = _FrozenLayers([*crnn.pre_convolution, *crnn.blocks], bfloat16)
    crnn.pre_convolution, crnn.blocks = nn.Sequential(), nn.Sequential(frozen)


class _FrozenLayers(nn.Module):
    def __init__(self, layers: list[Any], bfloat16: bool) -> None:
        super().__init__()
        self.layers = [_FrozenLayer(layer, bfloat16) for layer in layers]

    def forward(self, x: Tensor) -> Tensor:
        clips = list(by_bin(x))
        for layer in self.layers:
            clips = list(map(layer, clips))
        return as_tensor(np.stack(clips))


class _FrozenLayer:
    def __init__(self, layer: Block | DynamicConv, bfloat16: bool) -> None:
        conv = layer.conv if isinstance(layer, Block) else layer
        self.weight, self.plan = _array(conv.weight.flatten(2)), conv.plan
        self.bias = zeros(conv.shape.outputs) if conv.bias is None else _array(conv.bias)
        self.attention = _attention(conv.attention)
        self.words = True if bfloat16 and conv.shape.inputs % 2 == 0 else None
        self.gate = None
        if isinstance(layer, Block):
            scale, shift, weight, bias = map(_array, (*_folded(layer.norm), layer.gate.weight, layer.gate.bias))
            self.gate = Gate(scale, shift, weight, bias, dropout=0.0, time_pooling=layer.pooling[0])

    def __call__(self, x: Floats) -> Floats:
        bins, _, frames = x.shape
        y = np.empty((bins, len(self.bias), frames), np.float32)
        convolve(x, self.weight, self.bias, attend(x, self.attention), self.plan, self.words, y)
        if self.gate is None:
            return y
        out = np.empty((bins // 2, len(self.bias), frames // self.gate.time_pooling), np.float32)
        gate_and_pool(y, self.gate, 0, out)
        return out


def _attention(layer: KernelAttention | None) -> Attention:
    if layer is None:
        return Attention(zeros((0, 0)), zeros(0), zeros((0, 0)), zeros(0))
    scale, shift = _folded(layer.norm)
    logits: Any = layer.logits
    hidden = layer.hidden.weight.mT.flatten(1) * scale[:, None]
    return Attention(*map(_array, (hidden, shift, logits.weight.flatten(1) / TEMPERATURE, logits.bias / TEMPERATURE)))


def _folded(norm: Any) -> tuple[Tensor, Tensor]:
    """A batch norm as a scale and a shift."""
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return scale, norm.bias - norm.running_mean * scale


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().contiguous().numpy()
