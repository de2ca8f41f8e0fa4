"""ATST-Frame (Li et al., arXiv:2306.04186): a transformer with one token for every 40 ms."""

import torch
from torch import Tensor, nn

from earmark.nn.encoders.encoder import Encoder
from earmark.nn.encoders.spectra import MelEnergies, centred_frames, mel_filters, within_range
from earmark.nn.encoders.transformer import DEPTH, WIDTH, Attention, FeedForward

_FFT_SIZE, _BANDS, _TOKEN_FRAMES, _TOKENS = 1024, 64, 4, 250
_LOWEST_DB, _HIGHEST_DB = -79.6482, 50.6842
_EPSILON = 1e-6


class AtstFrame(Encoder):
    def __init__(self) -> None:
        super().__init__(WIDTH)
        filters = mel_filters(_FFT_SIZE, _BANDS, 60, 7800, straight_in_mel=False)
        self.energies = MelEnergies(torch.hann_window(_FFT_SIZE), filters)
        self.patches = nn.Linear(_BANDS * _TOKEN_FRAMES, WIDTH)
        self.positions = nn.Embedding(_TOKENS, WIDTH)
        self.blocks = nn.Sequential(*(_Block() for _ in range(DEPTH)))
        self.norm = nn.LayerNorm(WIDTH, _EPSILON)

    def features(self, audio: Tensor) -> Tensor:
        decibels: Tensor = 10 * self.energies(centred_frames(audio, _FFT_SIZE)).clamp(min=1e-10).log10()
        return 2 * (within_range(decibels, 80).clamp(-50, 80) - _LOWEST_DB) / (_HIGHEST_DB - _LOWEST_DB) - 1

    def encode(self, features: Tensor) -> Tensor:
        tokens = self.patches(features.unfold(1, _TOKEN_FRAMES, _TOKEN_FRAMES).flatten(2))
        vectors: Tensor = self.norm(self.blocks(tokens + self.positions.weight[: tokens.shape[1]]))
        return vectors

    def layers(self) -> list[nn.Module]:
        return [nn.ModuleList([self.patches, self.positions]), *self.blocks, self.norm]


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.attention = nn.LayerNorm(WIDTH, _EPSILON), Attention(bias=False)
        self.feed_forward_norm, self.feed_forward = nn.LayerNorm(WIDTH, _EPSILON), FeedForward()

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(*self.attention.project(self.attention_norm(x)))
        out: Tensor = x + self.feed_forward(self.feed_forward_norm(x))
        return out
