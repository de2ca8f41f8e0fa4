"""BEATs (Chen et al., arXiv:2212.09058): a transformer over patches of 160 ms by 16 mel bands."""

import torch
from torch import Tensor, nn

from earmark.nn.encoders.convolution import FusedConvolution, can_fuse
from earmark.nn.encoders.encoder import Encoder
from earmark.nn.encoders.spectra import HOP, MelEnergies, mel_filters
from earmark.nn.encoders.transformer import DEPTH, HEADS, WIDTH, Attention, FeedForward

_FRAME, _PATCH, _PATCH_WIDTH = 400, 16, 512
_MEAN, _DEVIATION = 15.41663, 6.55582
_BUCKETS = 320
_DEEP_NORM = (2 * DEPTH) ** 0.25


class Beats(Encoder):
    """Its positions run through the eight frequency patches of one time, then through those of the next."""

    def __init__(self) -> None:
        super().__init__(WIDTH)
        filters = mel_filters(512, 128, 20, 8000, straight_in_mel=True)
        self.energies = MelEnergies(torch.hann_window(_FRAME, periodic=False) ** 0.85, filters)
        self.patches = nn.Conv2d(1, _PATCH_WIDTH, _PATCH, _PATCH, bias=False)
        self.patch_norm = nn.LayerNorm(_PATCH_WIDTH)
        self.projection = nn.Linear(_PATCH_WIDTH, WIDTH)
        self.context = nn.Conv1d(WIDTH, WIDTH, 128, padding=64, groups=16)
        self.norm = nn.LayerNorm(WIDTH)
        self.distances = nn.Embedding(_BUCKETS, HEADS)
        self.blocks = nn.ModuleList(_Block() for _ in range(DEPTH))

    def features(self, audio: Tensor) -> Tensor:
        """Kaldi's filter bank, which centres and pre-emphasises each frame by itself."""
        frames = (32768 * audio).unfold(1, _FRAME, HOP)
        frames = frames - frames.mean(2, keepdim=True)
        energies = self.energies(frames - 0.97 * torch.cat([frames[..., :1], frames[..., :-1]], 2))
        levels: Tensor = (energies.clamp(min=2**-23).log() - _MEAN) / (2 * _DEVIATION)
        return levels

    def encode(self, features: Tensor) -> Tensor:
        # Under autocast, these two casts keep the norms and the residual stream in float32.
        patches = self.patches(features[:, None]).flatten(2).mT.float()
        x = self.projection(self.patch_norm(patches)).float()
        tokens: Tensor = self.norm(x + nn.functional.gelu(self.context(x.mT)[..., :-1]).mT)
        distance_bias = self._distance_bias(tokens.shape[1])
        for block in self.blocks:
            tokens = block(tokens, distance_bias)
        return tokens

    def layers(self) -> list[nn.Module]:
        stem = [self.patches, self.patch_norm, self.projection, self.context, self.norm, self.distances]
        return [nn.ModuleList(stem), *self.blocks]

    def compile_for_inference(self, *, bfloat16: bool) -> None:
        if can_fuse(self.context) and not bfloat16:
            self.add_module("context", FusedConvolution(self.context))
        super().compile_for_inference(bfloat16=bfloat16)

    def _distance_bias(self, tokens: int) -> Tensor:
        """Head × query × key. Near distances have a bucket each, and far ones share them on a log scale."""
        offsets = torch.arange(1 - tokens, tokens, device=self.distances.weight.device)
        distances, near = offsets.abs(), _BUCKETS // 4
        far = near + (near * (distances.clamp(min=near) / near).log10()).long()
        buckets = torch.where(distances < near, distances, far.clamp(max=2 * near - 1)) + 2 * near * (offsets > 0)
        by_offset: Tensor = self.distances(buckets).T.contiguous()
        return by_offset.unfold(1, tokens, 1).flip(1).contiguous()


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention, self.attention_norm = Attention(bias=True), nn.LayerNorm(WIDTH)
        self.feed_forward, self.feed_forward_norm = FeedForward(), nn.LayerNorm(WIDTH)
        self.gate = nn.Linear(WIDTH // HEADS, 8)
        self.gate_scale = nn.Parameter(torch.ones(1, HEADS, 1, 1))

    def forward(self, x: Tensor, distance_bias: Tensor) -> Tensor:
        queries, keys, values = self.attention.project(x)
        a, b = self.gate(queries).unflatten(3, (2, 4)).sum(4).sigmoid().split(1, 3)
        attended = self.attention(queries, keys, values, (a * (b * self.gate_scale - 1) + 2) * distance_bias)
        x = self.attention_norm(attended.add(x, alpha=_DEEP_NORM))
        out: Tensor = self.feed_forward_norm(self.feed_forward(x).add(x, alpha=_DEEP_NORM))
        return out
