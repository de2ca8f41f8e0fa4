"""frame_mn (Schmid et al., arXiv:2409.09546): a MobileNetV3 that keeps one vector for every 40 ms."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from earmark.nn.encoders.convolution import FusedConvolution, can_fuse
from earmark.nn.encoders.encoder import Encoder
from earmark.nn.encoders.spectra import MelEnergies, centred_frames, mel_filters

_FFT_SIZE, _WINDOW, _STEM_WIDTH = 512, 400, 16


class _Shape(NamedTuple):
    kernel: int
    stride: tuple[int, int]
    """Over frequency and time."""
    activation: type[nn.Module]
    excites: bool
    inner: int
    outputs: int


_BLOCKS = (
    _Shape(3, (1, 1), nn.ReLU, False, 16, 16),
    _Shape(3, (2, 2), nn.ReLU, False, 64, 24),
    _Shape(3, (2, 1), nn.ReLU, False, 72, 24),
    _Shape(5, (1, 1), nn.ReLU, True, 72, 40),
    _Shape(5, (1, 1), nn.ReLU, True, 120, 40),
    _Shape(5, (2, 1), nn.ReLU, True, 120, 40),
    _Shape(3, (1, 1), nn.Hardswish, False, 240, 80),
    _Shape(3, (2, 1), nn.Hardswish, False, 200, 80),
    _Shape(3, (1, 1), nn.Hardswish, False, 184, 80),
    _Shape(3, (1, 1), nn.Hardswish, False, 184, 80),
    _Shape(3, (2, 1), nn.Hardswish, True, 480, 112),
    _Shape(3, (1, 1), nn.Hardswish, True, 672, 112),
    _Shape(5, (1, 1), nn.Hardswish, True, 672, 160),
    _Shape(5, (1, 1), nn.Hardswish, True, 960, 160),
    _Shape(5, (2, 1), nn.Hardswish, True, 960, 160),
)


class FrameMobileNet(Encoder):
    """`scale` multiplies the widths: 1 for frame_mn10, and 0.6 for frame_mn06."""

    def __init__(self, scale: float) -> None:
        shapes = [
            shape._replace(inner=_rounded(scale * shape.inner), outputs=_rounded(scale * shape.outputs))
            for shape in _BLOCKS
        ]
        super().__init__(6 * shapes[-1].outputs)
        window = nn.functional.pad(torch.hann_window(_WINDOW, periodic=False), [(_FFT_SIZE - _WINDOW) // 2] * 2)
        self.energies = MelEnergies(window, mel_filters(_FFT_SIZE, 128, 0, 7000, straight_in_mel=True))
        inputs = [_STEM_WIDTH, *(shape.outputs for shape in shapes)]
        self.blocks = nn.Sequential(
            _Unit(nn.Conv2d(1, _STEM_WIDTH, 3, 2, 1, bias=False), nn.Hardswish),
            *map(_Block, inputs, shapes),
            _Unit(nn.Conv2d(inputs[-1], self.width, 1, bias=False), nn.Hardswish),
        )

    def features(self, audio: Tensor) -> Tensor:
        energies: Tensor = self.energies(centred_frames(audio[:, 1:] - 0.97 * audio[:, :-1], _FFT_SIZE))
        return (energies.clamp(min=1e-7).log() + 4.5) / 5

    def encode(self, features: Tensor) -> Tensor:
        x: Tensor = self.blocks(features.mT[:, None])
        return x.squeeze(2).mT

    def layers(self) -> list[nn.Module]:
        return list(self.blocks)

    def compile_for_inference(self, *, bfloat16: bool) -> None:
        for unit in [layer for layer in self.modules() if isinstance(layer, _Unit)]:
            unit.fuse(bfloat16=bfloat16)
        super().compile_for_inference(bfloat16=bfloat16)


class _Unit(nn.Sequential):
    def __init__(self, conv: nn.Conv2d, activation: type[nn.Module]) -> None:
        super().__init__(conv, nn.BatchNorm2d(conv.out_channels, eps=1e-3), activation(inplace=True))

    def fuse(self, *, bfloat16: bool) -> None:
        conv: Any = self[0]
        norm: Any = self[1]
        folded = fuse_conv_bn_eval(conv, norm).to(memory_format=torch.channels_last)
        if can_fuse(folded) and not bfloat16:
            self[0] = FusedConvolution(folded, type(self[2]))
            del self[1:]
        else:
            self[0] = folded
            del self[1]


class _Excitation(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.fc1 = nn.Linear(channels, _rounded(channels // 4))
        self.fc2 = nn.Linear(self.fc1.out_features, channels)

    def forward(self, x: Tensor) -> Tensor:
        return x.mul(self.fc2(self.fc1(x.mean((2, 3))).relu()).sigmoid()[..., None, None])


class _Block(nn.Module):
    def __init__(self, inputs: int, shape: _Shape) -> None:
        super().__init__()
        kernel, stride, activation, excites, inner, outputs = shape
        self.parts = nn.Sequential()
        if inner != inputs:
            self.parts.append(_Unit(nn.Conv2d(inputs, inner, 1, bias=False), activation))
        depthwise = nn.Conv2d(inner, inner, kernel, stride, kernel // 2, groups=inner, bias=False)
        self.parts.append(_Unit(depthwise, activation))
        if excites:
            self.parts.append(_Excitation(inner))
        self.parts.append(_Unit(nn.Conv2d(inner, outputs, 1, bias=False), nn.Identity))
        self.adds_input = stride == (1, 1) and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.parts(x)
        return y + x if self.adds_input else y


def _rounded(channels: float) -> int:
    """MobileNet's rule: the nearest multiple of 8, or the next one where that would lose over a tenth."""
    nearest = int(channels + 4) // 8 * 8
    return nearest if nearest >= 0.9 * channels else nearest + 8
