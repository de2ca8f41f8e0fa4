"""Batch norm, gate, dropout and pooling in one pass over a block's output."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from earmark.core.arrays import Floats
from earmark.nn.cpu.products import add_product, sigmoid, transpose
from earmark.nn.cpu.tensors import as_tensor, by_bin, each_clip, zeros
from earmark.nn.cpu.threads import on_each_core
from earmark.nn.cpu.vectors import padded, vectorised


class Gate(NamedTuple):
    """z = scale · y + shift, and then z · σ(weight @ z + bias), before dropout and pooling."""

    scale: Floats
    shift: Floats
    weight: Floats
    bias: Floats
    dropout: float
    time_pooling: int


def channel_moments(y: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and population variance."""
    values = by_bin(y)
    mean, mean_square = np.mean(list(on_each_core(_moments, values)), axis=0)
    return torch.from_numpy(mean).float(), torch.from_numpy(mean_square - mean**2).float().clamp(min=0)


class GateAndPool(torch.autograd.Function):
    """`of_batch` says that `mean` and `spread` are the batch's own, so that the gradient must pass through them."""

    @staticmethod
    def forward(
        ctx: Any,
        y: Tensor,
        norm_weight: Tensor,
        norm_bias: Tensor,
        weight: Tensor,
        bias: Tensor,
        mean: Tensor,
        spread: Tensor,
        of_batch: bool,
        dropout: float,
        time_pooling: int,
    ) -> Tensor:
        values = by_bin(y)
        clips, bins, channels, frames = values.shape
        centre, width = mean.numpy(), spread.numpy()
        scale = norm_weight.detach().numpy() / width
        shift = norm_bias.detach().numpy() - centre * scale
        gate = Gate(scale, shift, weight.detach().numpy(), bias.detach().numpy(), float(dropout), time_pooling)
        seeds = torch.randint(1 << 31, (clips,)).tolist() if dropout else [0] * clips
        out = np.empty((clips, bins // 2, channels, frames // time_pooling), np.float32)
        each_clip(lambda clip: gate_and_pool(values[clip], gate, seeds[clip], out[clip]), clips)
        ctx.state = values, gate, seeds, centre, width, of_batch
        return as_tensor(out)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (values, gate, seeds, mean, spread, of_batch), d_out = ctx.state, by_bin(grads[0])
        del ctx.state
        clips, channels = len(values), len(mean)
        d_y, d_weight, sums = np.empty_like(values), zeros((channels, channels)), zeros((3, channels))

        def of_clip(clip: int) -> tuple[Floats, Floats]:
            return _backward(values[clip], gate, seeds[clip], mean, d_out[clip], d_y[clip])

        for own_weight, own_sums in on_each_core(of_clip, range(clips)):
            d_weight += own_weight[:, :channels]
            sums += own_sums
        d_norm_weight, d_norm_bias, d_bias = sums[0] / spread, sums[1], sums[2]
        if of_batch:
            share = gate.scale * (channels / values.size)
            slope, level = -share * d_norm_weight / spread, -share * d_norm_bias
            each_clip(lambda clip: _add_line(d_y[clip], values[clip], slope, level - slope * mean), clips)
        return as_tensor(d_y), *map(torch.from_numpy, (d_norm_weight, d_norm_bias, d_weight, d_bias)), *[None] * 5


@vectorised
def gate_and_pool(y: Floats, gate: Gate, seed: int, out: Floats) -> None:
    bins, channels, frames = y.shape
    z, opening = np.zeros((channels, padded(frames)), np.float32), np.empty((channels, padded(frames)), np.float32)
    kept = np.empty(padded(frames), np.float32)
    for bin_ in range(bins):
        _open(y[bin_], gate, z, opening)
        if bin_ % 2 == 0:
            out[bin_ // 2] = 0
        for channel in range(channels):
            _kept_shares(kept, gate, seed + bin_ * channels + channel)
            for t in range(len(kept)):
                kept[t] *= z[channel, t] * opening[channel, t]
            pooled = out[bin_ // 2, channel]
            if gate.time_pooling == 2:
                for t in range(len(pooled)):
                    pooled[t] += kept[np.uint64(2 * t)] + kept[np.uint64(2 * t + 1)]
            else:
                for t in range(len(pooled)):
                    pooled[t] += kept[t]


@vectorised
def _backward(y: Floats, gate: Gate, seed: int, mean: Floats, d_out: Floats, d_y: Floats) -> tuple[Floats, Floats]:
    """Fills `d_y`. Returns the gradient of the weight, and Σ dz·(y − mean), Σ dz and the gradient of the bias."""
    bins, channels, frames = y.shape
    stride = padded(frames)
    z, opening = np.zeros((channels, stride), np.float32), np.empty((channels, stride), np.float32)
    d_z, d_logit = np.empty_like(z), np.empty_like(z)
    kept, d_kept = np.empty(stride, np.float32), np.zeros(stride, np.float32)
    wide = padded(channels)
    d_weight, z_by_time = np.zeros((channels, wide), np.float32), np.zeros((stride, wide), np.float32)
    sums, steps = np.zeros((3, channels), np.float32), np.arange(channels)
    rows, weight_rows, times = steps * stride, steps * channels, np.arange(frames)
    for bin_ in range(bins):
        _open(y[bin_], gate, z, opening)
        for channel in range(channels):
            _kept_shares(kept, gate, seed + bin_ * channels + channel)
            d_pooled = d_out[bin_ // 2, channel]
            if gate.time_pooling == 2:
                for t in range(len(d_pooled)):
                    d_kept[np.uint64(2 * t)] = d_kept[np.uint64(2 * t + 1)] = d_pooled[t]
            else:
                for t in range(len(d_pooled)):
                    d_kept[t] = d_pooled[t]
            d_bias = np.float32(0)
            for t in range(stride):
                direct = d_kept[t] * kept[t] * opening[channel, t]
                through_gate = direct * z[channel, t] * (np.float32(1) - opening[channel, t])
                d_z[channel, t], d_logit[channel, t] = direct, through_gate
                d_bias += through_gate
            sums[2, channel] += d_bias
        add_product(d_z, rows, gate.weight, steps, weight_rows, d_logit, rows, frames)
        transpose(z, z_by_time)
        add_product(d_weight, steps * wide, d_logit, rows, times, z_by_time, times * wide, channels)
        for channel in range(channels):
            d_scale = d_shift = np.float32(0)
            scale, centre = gate.scale[channel], mean[channel]
            for t in range(frames):
                d_scale += d_z[channel, t] * (y[bin_, channel, t] - centre)
                d_shift += d_z[channel, t]
                d_y[bin_, channel, t] = d_z[channel, t] * scale
            sums[0, channel] += d_scale
            sums[1, channel] += d_shift
    return d_weight, sums


@vectorised
def _open(y: Floats, gate: Gate, z: Floats, opening: Floats) -> None:
    """Normalise one bin into `z`, and put in `opening` how far the gate is open for it."""
    channels, frames = y.shape
    for channel in range(channels):
        scale, shift = gate.scale[channel], gate.shift[channel]
        for t in range(frames):
            z[channel, t] = y[channel, t] * scale + shift
        opening[channel] = gate.bias[channel]
    steps = np.arange(channels)
    rows = steps * z.shape[1]
    add_product(opening, rows, gate.weight, steps * channels, steps, z, rows, frames)
    flat = opening.ravel()
    for i in range(len(flat)):
        flat[i] = sigmoid(flat[i])


@vectorised
def _kept_shares(shares: Floats, gate: Gate, seed: int) -> None:
    """Each frame's share in its pooled average, after dropout. A hash decides, so no mask is stored."""
    share = np.float32(1 / (2 * gate.time_pooling * (1 - gate.dropout)))
    if gate.dropout == 0:
        shares[:] = share
        return
    start, limit = _hash(np.uint32(seed)), np.uint32(gate.dropout * 2**32)
    for t in range(len(shares)):
        shares[t] = share if _hash(np.uint32(start + t)) >= limit else np.float32(0)


@vectorised
def _hash(x: np.uint32) -> np.uint32:
    """MurmurHash3's finaliser."""
    x = np.uint32((x ^ x >> np.uint32(16)) * np.uint32(0x85EBCA6B))
    x = np.uint32((x ^ x >> np.uint32(13)) * np.uint32(0xC2B2AE35))
    return np.uint32(x ^ x >> np.uint32(16))


@vectorised
def _moments(y: Floats) -> Floats:
    bins, channels, frames = y.shape
    moments = np.zeros((2, channels))
    for bin_ in range(bins):
        for channel in range(channels):
            total = squares = 0.0
            for t in range(frames):
                total += y[bin_, channel, t]
                squares += np.float64(y[bin_, channel, t]) ** 2
            moments[0, channel] += total / (bins * frames)
            moments[1, channel] += squares / (bins * frames)
    return moments


@vectorised
def _add_line(target: Floats, y: Floats, slopes: Floats, levels: Floats) -> None:
    for bin_ in range(len(y)):
        for channel in range(len(slopes)):
            slope, level = slopes[channel], levels[channel]
            for t in range(y.shape[2]):
                target[bin_, channel, t] += slope * y[bin_, channel, t] + level
