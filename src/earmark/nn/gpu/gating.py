"""A block after its convolution: batch norm, context gate, dropout and pooling, as a matrix product and one pass."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

from earmark.nn.gpu import padded
from earmark.nn.gpu.tiles import CHANNELS, FRAMES, launch, place


def gate_and_pool(y: Tensor, scale: Tensor, shift: Tensor, gate: nn.Linear, dropout: float, pooling: int) -> Tensor:
    """From a convolution's padded output to clip × channel × time × bin. The norm is y · `scale` + `shift`."""
    with torch.autocast(y.device.type, enabled=False):
        # With the norm folded into the gate's weights, the normalised values are never stored.
        vectors = padded(torch.stack([scale, shift, gate.bias.addmv(gate.weight, shift)]), -1)
        out: Tensor = GateAndPool.apply(y, vectors, padded(gate.weight * scale, -1, -2), dropout, pooling)
    return out[..., : len(scale)].permute(0, 3, 2, 1)


class GateAndPool(torch.autograd.Function):
    """`vectors` are the norm's scale and shift, and the gate's bias. `pooling` is over time: bins always pair up."""

    @staticmethod
    def forward(ctx: Any, y: Tensor, vectors: Tensor, weight: Tensor, dropout: float, pooling: int) -> Tensor:
        (clips, bins, frames, width), weight = y.shape, weight.to(y.dtype)
        logits, out = y @ weight.T, y.new_empty(clips, bins // 2, frames // pooling, width)
        # Drawn on the device, so that each replay of a graph draws anew.
        seed = torch.randint(1 << 62, (), device=y.device) if dropout else vectors
        ctx.save_for_backward(y, logits, vectors, seed, weight)
        ctx.pairs, ctx.constants = (clips, bins // 2, frames, width), {"DROPOUT": dropout, "POOLING": pooling}
        launch(_gate, ctx.pairs, y, logits, vectors, seed, out, **ctx.constants)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        y, logits, vectors, seed, weight = ctx.saved_tensors
        d_y, d_logits = torch.empty_like(y), torch.empty_like(y)
        d_vectors = vectors.new_empty(*ctx.pairs[:2], *vectors.shape)
        given = y, logits, vectors, seed, d_out.contiguous()
        launch(_gate_backward, ctx.pairs, *given, d_y, d_logits, d_vectors, **ctx.constants)
        d_y.flatten(0, 2).addmm_(d_logits.flatten(0, 2), weight)
        # Clip by clip: as one product, so small a result would keep few of the GPU's cores busy.
        d_weight = (d_logits.flatten(1, 2).mT @ y.flatten(1, 2)).sum(0, dtype=torch.float32)
        return d_y, d_vectors.sum((0, 1)), d_weight, None, None


@triton.jit
def _gate(frames, octets, y, logits, vectors, seed, out, DROPOUT: tl.constexpr, POOLING: tl.constexpr):
    pair, channel, width = place(octets)
    scale, shift, bias = _vectors(vectors, channel, width)
    for first in range(0, frames // POOLING, FRAMES):
        pooled = first + tl.arange(0, FRAMES)[:, None]
        target = (pair * (frames // POOLING) + pooled) * width + channel
        inside = (pooled < frames // POOLING) & (channel < width)
        draws, total = _draws(seed, target, DROPOUT), tl.zeros((FRAMES, CHANNELS), tl.float32)
        for part in tl.static_range(2 * POOLING):
            source = ((2 * pair + part % 2) * frames + pooled * POOLING + part // 2) * width + channel
            normalised = tl.load(y + source, inside, 0) * scale + shift
            gate = tl.sigmoid(tl.load(logits + source, inside, 0) + bias)
            total += normalised * gate * _share(draws, part, DROPOUT, POOLING)
        tl.store(out + target, total, inside)


@triton.jit
def _gate_backward(
    frames,
    octets,
    y,
    logits,
    vectors,
    seed,
    d_out,
    d_y,
    d_logits,
    d_vectors,
    DROPOUT: tl.constexpr,
    POOLING: tl.constexpr,
):
    pair, channel, width = place(octets)
    scale, shift, bias = _vectors(vectors, channel, width)
    d_scale = tl.zeros((FRAMES, CHANNELS), tl.float32)
    d_shift, d_bias = d_scale, d_scale
    for first in range(0, tl.cdiv(frames, POOLING), FRAMES):  # a frame that pooling leaves over gets zeros
        pooled = first + tl.arange(0, FRAMES)[:, None]
        target = (pair * (frames // POOLING) + pooled) * width + channel
        d_pooled = tl.load(d_out + target, (pooled < frames // POOLING) & (channel < width), 0).to(tl.float32)
        draws = _draws(seed, target, DROPOUT)
        for part in tl.static_range(2 * POOLING):
            time = pooled * POOLING + part // 2
            source, inside = (
                ((2 * pair + part % 2) * frames + time) * width + channel,
                (time < frames) & (channel < width),
            )
            value, gate = tl.load(y + source, inside, 0), tl.sigmoid(tl.load(logits + source, inside, 0) + bias)
            d_normalised = d_pooled * _share(draws, part, DROPOUT, POOLING) * gate
            d_logit = d_normalised * (value * scale + shift) * (1 - gate)
            tl.store(d_y + source, d_normalised * scale, inside)
            tl.store(d_logits + source, d_logit, inside)
            d_scale += d_normalised * value
            d_shift += d_normalised
            d_bias += d_logit
    d_vectors += 3 * pair * width + channel
    tl.store(d_vectors, tl.sum(d_scale, 0), channel < width)
    tl.store(d_vectors + width, tl.sum(d_shift, 0), channel < width)
    tl.store(d_vectors + 2 * width, tl.sum(d_bias, 0), channel < width)


@triton.jit
def _vectors(vectors, channel, width):
    first, exists = vectors + channel, channel < width
    return tl.load(first, exists, 0), tl.load(first + width, exists, 0), tl.load(first + 2 * width, exists, 0)


@triton.jit
def _draws(seed, target, DROPOUT: tl.constexpr):
    """64 random bits for each pooled value. The backward pass draws the same again, so no mask is stored."""
    bits = target.to(tl.uint64)
    if DROPOUT > 0:  # SplitMix64 (Steele et al. 2014). It takes a fraction of the instructions of Philox.
        bits = bits * 0x9E3779B97F4A7C15 + tl.load(seed).to(tl.uint64)
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
        bits ^= bits >> 31
    return bits


@triton.jit
def _share(draws, part: tl.constexpr, DROPOUT: tl.constexpr, POOLING: tl.constexpr):
    """The weight of one of the values that are pooled, which 16 bits of the draw may drop."""
    kept = (draws >> 16 * part & 0xFFFF).to(tl.int32) >= DROPOUT * 0x10000
    return tl.where(kept, 1 / (2 * POOLING * (1 - DROPOUT)), 0.0)
