"""A trained CRNN for inference on a CPU: the same kernels, with norms folded and no torch between them.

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
from earmark.nn.cpu.threads import in_parts
from earmark.nn.crnn import CRNN, Block
from earmark.nn.dynamic import TEMPERATURE, DynamicConv, KernelAttention
from earmark.nn.front_end import MelSpectrogram


@torch.no_grad()
def freeze(crnn: CRNN, *, bfloat16: bool) -> None:
    """In place. `bfloat16` rounds the operands of the convolutions, and nothing else."""
    frozen = _FrozenLayers([*crnn.pre_convolution, *crnn.blocks], bfloat16)
    crnn.pre_convolution, crnn.blocks = nn.Sequential(), nn.Sequential(frozen)


class FrozenFrontEnd(nn.Module):
    """Takes no spectrum of the zeros that pad a short recording."""

    def __init__(self, front_end: MelSpectrogram) -> None:
        super().__init__()
        self.whole = front_end

    def forward(self, audio: Tensor) -> Tensor:
        samples, settings = audio.numpy(), self.whole.settings
        silent = 0 if samples[:, -1].any() else int((samples != 0).any(axis=0)[::-1].argmax())
        if silent <= 2 * settings.fft_size:
            return self.whole.forward(audio)
        mel = self.whole.mel(audio[:, : settings.fft_size - silent])
        return self.whole.scale(nn.functional.pad(mel, (0, 0, 0, settings.frames - mel.shape[1])))


class _FrozenLayers(nn.Module):
    def __init__(self, layers: list[Any], bfloat16: bool) -> None:
        super().__init__()
        self.layers = [_FrozenLayer(layer, bfloat16) for layer in layers]
        self.reach, self.pooling = 0, 1
        """In input frames: how far an output frame looks to either side, and how many it pools."""
        for layer in self.layers:
            self.reach += self.pooling * int(layer.plan.groups[:, 2].max())
            self.pooling *= layer.pooling

    def forward(self, x: Tensor) -> Tensor:
        return as_tensor(np.stack(list(map(self._of_clip, by_bin(x)))))

    def _of_clip(self, x: Floats) -> Floats:
        """Amid the padding of a short recording all frames are alike, in every layer, so one stands for the rest."""
        frames = x.shape[2]
        heard = int(np.flatnonzero((x != x[:, :, -1:]).any(axis=(0, 1))).max(initial=-1)) + 1
        repeated = -(-(heard + self.reach) // self.pooling) * self.pooling
        if (repeats := (frames - self.reach - repeated) // self.pooling * self.pooling - self.pooling) > 0:
            x = x[:, :, : frames - repeats].copy()
        else:
            repeated = repeats = 0
        for layer in self.layers:
            x, repeated, repeats = layer(x, repeated, repeats), repeated // layer.pooling, repeats // layer.pooling
        return x.repeat(1 + repeats * (np.arange(x.shape[2]) == repeated), axis=2) if repeats else x


class _FrozenLayer:
    def __init__(self, layer: Block | DynamicConv, bfloat16: bool) -> None:
        conv = layer.conv if isinstance(layer, Block) else layer
        self.weight, self.plan = _array(conv.weight.flatten(2)), conv.plan
        self.bias = zeros(conv.shape.outputs) if conv.bias is None else _array(conv.bias)
        self.attention = _attention(conv.attention)
        self.words = True if bfloat16 and conv.shape.inputs % 2 == 0 else None
        self.gate, self.pooling = None, conv.shape.pooling[0]
        if isinstance(layer, Block):
            scale, shift, weight, bias = map(_array, (*_folded(layer.norm), layer.gate.weight, layer.gate.bias))
            self.gate = Gate(scale, shift, weight, bias, dropout=0.0, time_pooling=self.pooling)

    def __call__(self, x: Floats, repeated: int, repeats: int) -> Floats:
        (bins, _, frames), gains = x.shape, attend(x, self.attention, repeated, repeats)
        y = np.empty((bins, len(self.bias), frames), np.float32)
        out = y if self.gate is None else np.empty((bins // 2, len(self.bias), frames // self.pooling), np.float32)

        def of_pairs(first: int, stop: int) -> None:
            convolve(x, self.weight, self.bias, gains, self.plan, self.words, 2 * first, 2 * stop, y)
            if self.gate is not None:
                gate_and_pool(y[2 * first : 2 * stop], self.gate, 0, out[first:stop])

        in_parts(of_pairs, bins // 2)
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
