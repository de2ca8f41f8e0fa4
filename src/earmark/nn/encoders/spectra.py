"""The mel energies that the encoders' front ends compress, each in its own way."""

import torch
from torch import Tensor, nn

from earmark.config.architecture import ENCODER_RATE, FrontEndSettings
from earmark.nn.front_end import mel_points, triangular_filters

HOP = 160


def mel_filters(
    fft_size: int,
    bands: int,
    low_hz: float,
    high_hz: float,
    *,
    straight_in_mel: bool,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """Bin × band. Kaldi's triangles are straight in mel, and HTK's in Hz."""
    bins = torch.linspace(0, ENCODER_RATE / 2, fft_size // 2 + 1, dtype=torch.float64)
    points = mel_points(FrontEndSettings(bands=bands, low_hz=low_hz, high_hz=high_hz))
    if straight_in_mel:
        bins, points = torch.log1p(bins / 700), torch.log1p(points / 700)
    return triangular_filters(bins, points, dtype)


class MelEnergies(nn.Module):
    """Clip × time × band, from clip × time × sample frames. A frame is filled with zeros to the filters' FFT size."""

    window: Tensor
    filters: Tensor

    def __init__(self, window: Tensor, filters: Tensor) -> None:
        super().__init__()
        self.register_buffer("window", window, persistent=False)
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, frames: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(frames * self.window, 2 * (len(self.filters) - 1))
        squares = torch.view_as_real(spectrum).square()
        return (squares[..., 0] + squares[..., 1]) @ self.filters


def centred_frames(audio: Tensor, length: int) -> Tensor:
    """A frame around every `HOP`th sample, with the audio reflected at its ends."""
    return nn.functional.pad(audio, (length // 2, length // 2), "reflect").unfold(1, length, HOP)


def within_range(levels: Tensor, span: float) -> Tensor:
    """Levels raised to at least `span` below their own clip's highest."""
    return levels.maximum(levels.amax((1, 2), keepdim=True) - span)
