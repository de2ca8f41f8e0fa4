"""From a window of audio to the scaled log-mel spectrogram that the networks read."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from earmark.config.architecture import FrontEndSettings

RANGE_GROUP = 24
"""The authors scale by the extremes of a batch. A model stores their mean over groups of this many clips instead."""
FLOOR_QUANTILE = 0.25
DEPTH_DB = 90
"""How far below a window's loudest point the field network hears."""


def mel_points(settings: FrontEndSettings) -> Tensor:
    """In Hz: where the lowest filter starts, each filter's peak, and where the highest ends (HTK's scale)."""
    low, high = math.log1p(settings.low_hz / 700), math.log1p(settings.high_hz / 700)
    return 700 * torch.expm1(torch.linspace(low, high, settings.bands + 2, dtype=torch.float64))


def triangular_filters(bins: Tensor, points: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Bin × band weights of triangles that peak at 1 on each inner point and reach to its neighbours."""
    rising = (bins[:, None] - points[:-2]) / (points[1:-1] - points[:-2])
    falling = (points[2:] - bins[:, None]) / (points[2:] - points[1:-1])
    return torch.minimum(rising, falling).clamp(min=0).to(dtype)


def decibels(mel: Tensor) -> Tensor:
    return (20 * mel.clamp(min=1e-5).log10()).clamp(-50, 80)


class MelSpectrogram(nn.Module, ABC):
    """`mel` then `scale`. Training caches and augments what lies between the two."""

    window: Tensor
    filters: Tensor

    def __init__(self, settings: FrontEndSettings) -> None:
        super().__init__()
        self.settings = settings
        bins = torch.linspace(0, settings.sample_rate / 2, settings.fft_size // 2 + 1, dtype=torch.float64)
        self.register_buffer("window", torch.hamming_window(settings.fft_size, periodic=False), persistent=False)
        self.register_buffer("filters", triangular_filters(bins, mel_points(settings)), persistent=False)

    def forward(self, audio: Tensor) -> Tensor:
        return self.scale(self.mel(audio))

    def mel(self, audio: Tensor) -> Tensor:
        """Clip × time × band magnitudes of clip × sample audio, each clip divided by its peak."""
        audio = audio / (audio.abs().amax(1, keepdim=True) + 1e-10)
        spectrum = torch.stft(audio, self.settings.fft_size, self.settings.hop, window=self.window, return_complex=True)
        # Several times faster than a complex `abs`, whose guard against overflow unit peaks make needless.
        squares = torch.view_as_real(spectrum.mT).square()
        with torch.autocast(audio.device.type, enabled=False):
            return (squares[..., 0] + squares[..., 1]).sqrt() @ self.filters

    @abstractmethod
    def scale(self, mel: Tensor) -> Tensor: ...


class FieldFrontEnd(MelSpectrogram):
    """Two views that no recorder's gain changes: the level below the clip's peak, and above each band's noise floor."""

    def scale(self, mel: Tensor) -> Tensor:
        """Clip × time × band × view."""
        loudest = mel.amax((1, 2), keepdim=True).clamp(min=1e-5)
        levels = 20 * (mel / loudest).clamp(min=10 ** (-DEPTH_DB / 20)).log10()
        # Padding has no noise, so it must not count towards the floor. Every fourth frame tells that well enough.
        sampled = levels[:, ::4]
        heard = mel[:, ::4].amax(2, keepdim=True) > 0
        rank = (heard.sum(1, keepdim=True) * FLOOR_QUANTILE).long()
        floor = sampled.where(heard, 0).sort(1).values.gather(1, rank.expand(-1, -1, mel.shape[2]))
        return torch.stack([levels / 20 + 2, ((levels - floor) / 10).clamp(min=-1)], 3)


class FrontEnd(MelSpectrogram):
    """The paper's: each band's level within the range that it had in training."""

    low: Tensor
    high: Tensor

    def __init__(self, settings: FrontEndSettings) -> None:
        super().__init__(settings)
        self.register_buffer("low", torch.full((settings.bands,), -50.0))
        self.register_buffer("high", torch.full((settings.bands,), 80.0))

    def scale(self, mel: Tensor) -> Tensor:
        return (decibels(mel) - self.low) / (self.high - self.low + 1e-8)

    def fit_range(self, groups: Iterable[Tensor]) -> None:
        """Set each band's range from groups of `RANGE_GROUP` mel spectrograms."""
        extremes = [torch.stack(decibels(group).flatten(0, 1).aminmax(dim=0)) for group in groups]
        self.low, high = torch.stack(extremes).mean(0)
        # A band that the sample never excites would otherwise be magnified by 1e8 in other audio.
        self.high = torch.maximum(high, self.low + 1)
