"""Convolving with every basis kernel, and weighting and summing the outputs in one pass.

The CPU mixes the kernels first. For a GPU, that would be a new set of weights for every few hundred outputs.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

from earmark.config.architecture import KERNELS, BlockShape
from earmark.nn.gpu import ALIGNMENT, MAX_DILATIONS, padded
from earmark.nn.gpu.tiles import CHANNELS, FRAMES, launch, place

_KERNELS, _ALIGNMENT = tl.constexpr(KERNELS), tl.constexpr(ALIGNMENT)


class _Layout(NamedTuple):
    table: Tensor
    """For each kernel × channel: which dilation's output holds that term (or -1), its width, and which run there."""
    run: int
    """Neighbouring channels that are neighbours in every output too."""
    rows: tuple[int, ...]
    """Each output's width without padding."""


def convolve_and_mix(
    x: Tensor, weights: dict[tuple[int, int], Tensor], bias: Tensor | None, attention: Tensor | None, shape: BlockShape
) -> tuple[Tensor, Tensor]:
    """For clip × channel × time × bin input: the output, and each channel's mean and mean square."""
    dtype = torch.get_autocast_dtype(x.device.type) if torch.is_autocast_enabled(x.device.type) else x.dtype
    x = padded(x.permute(0, 3, 2, 1).to(dtype), -1).contiguous().movedim(3, 1)
    bias = None if bias is None else padded(bias, -1)
    outputs = [
        nn.functional.conv2d(x, padded(weight, -1, -4).movedim(3, 1), bias, padding=reach[::-1], dilation=reach[::-1])
        for reach, weight in weights.items()
    ]
    if attention is None:
        gains = x.new_ones(len(x), x.shape[2], KERNELS, outputs[0].shape[1], dtype=torch.float32)
    else:
        gains = attention.float().permute(0, 3, 2, 1).repeat_interleave(shape.branch_width, 3)
        gains = nn.functional.pad(gains, (shape.static, -shape.outputs % ALIGNMENT), value=1).contiguous()
    y, sums = _Mix.apply(_layout(shape, x.device), gains, *(output.movedim(1, 3).contiguous() for output in outputs))
    return y, sums[:, : shape.outputs] / y.shape[:3].numel()


@cache
def _layout(shape: BlockShape, device: torch.device) -> _Layout:
    run = math.gcd(shape.static, shape.branch_width, 4)  # a thread takes four channels
    pieces = [(1, 0, 0, shape.static)] if shape.static else []
    pieces += [
        (dilation, kernel, shape.static + branch * shape.branch_width, shape.branch_width)
        for dilation, branch, kernel in shape.kernels
    ]
    rows: dict[int, int] = {}
    table = torch.full((3, KERNELS, shape.outputs + -shape.outputs % ALIGNMENT), -1, dtype=torch.int32)
    sources, strides, columns = table
    for dilation, kernel, channel, count in pieces:
        first, channels = rows.setdefault(dilation, 0), slice(channel, channel + count)
        sources[kernel, channels], columns[kernel, channels] = len(rows) - 1, torch.arange(first, first + count) // run
        rows[dilation] += count
    for source, count in enumerate(rows.values()):
        strides[sources == source] = triton.cdiv(count, ALIGNMENT)
    return _Layout(table.to(device), run, tuple(rows.values()))


class _Mix(torch.autograd.Function):
    """Also sums the result and its square, so that batch norm costs no pass, forward or backward."""

    @staticmethod
    def forward(ctx: Any, layout: _Layout, gains: Tensor, *outputs: Tensor) -> tuple[Tensor, Tensor]:
        y = outputs[0].new_empty(*outputs[0].shape[:3], gains.shape[3])
        sums = gains.new_empty(*gains.shape[:2], 2, gains.shape[3])
        launch(_mix, y.shape, layout.table, gains, *_filled(outputs), y, sums, RUN=layout.run)
        ctx.save_for_backward(gains, *outputs)
        ctx.layout = layout
        return y, sums.sum((0, 1))

    @staticmethod
    def backward(ctx: Any, d_y: Tensor, d_sums: Tensor) -> tuple[Tensor | None, ...]:
        gains, *outputs = ctx.saved_tensors
        d_gains, d_outputs = torch.empty_like(gains), list(map(torch.empty_like, outputs))
        for d_output, rows in zip(d_outputs, ctx.layout.rows, strict=True):
            d_output[..., rows:] = 0
        given = ctx.layout.table, gains, *_filled(outputs), d_y.contiguous(), d_sums.contiguous()
        launch(_mix_backward, d_y.shape, *given, d_gains, *_filled(d_outputs), RUN=ctx.layout.run)
        return None, d_gains, *d_outputs


def _filled(outputs: Sequence[Tensor]) -> list[Tensor]:
    """A kernel takes a fixed number of arguments."""
    return [*outputs, *[outputs[0]] * (MAX_DILATIONS - len(outputs))]


# Tiles are frame × basis kernel × channel, in which order Triton keeps a channel's four terms in one thread.
@triton.jit
def _mix(frames, octets, table, gains, a, b, c, d, y, sums, RUN: tl.constexpr):
    bin_, channel, width = place(octets)
    channel = channel[None, None, :]
    source, start, stride, where = _terms(table, bin_, channel, frames, width, RUN)
    basis, gain = _among(a, b, c, d, source) + start, tl.load(gains + where, channel < width, 0)
    total, squares = tl.zeros((FRAMES, 1, CHANNELS), tl.float32), tl.zeros((FRAMES, 1, CHANNELS), tl.float32)
    for first in range(0, frames, FRAMES):
        time = first + tl.arange(0, FRAMES)[:, None, None]
        terms = tl.load(basis, (time < frames) & (source >= 0), 0)
        mixed = tl.sum(gain * terms, 1, keep_dims=True)
        tl.store(y + (bin_ * frames + time) * width + channel, mixed, (time < frames) & (channel < width))
        basis += FRAMES * stride
        total += mixed
        squares += mixed * mixed
    sums += 2 * bin_ * width + channel
    tl.store(sums, tl.sum(total, 0, keep_dims=True), channel < width)
    tl.store(sums + width, tl.sum(squares, 0, keep_dims=True), channel < width)


@triton.jit
def _mix_backward(
    frames, octets, table, gains, a, b, c, d, d_y, d_sums, d_gains, d_a, d_b, d_c, d_d, RUN: tl.constexpr
):
    bin_, channel, width = place(octets)
    channel = channel[None, None, :]
    source, start, stride, where = _terms(table, bin_, channel, frames, width, RUN)
    basis, d_basis = _among(a, b, c, d, source) + start, _among(d_a, d_b, d_c, d_d, source) + start
    gain = tl.load(gains + where, channel < width, 0)
    d_total = tl.load(d_sums + channel, channel < width, 0)
    d_squares = tl.load(d_sums + width + channel, channel < width, 0)
    d_gain = tl.zeros((FRAMES, _KERNELS, CHANNELS), tl.float32)
    for first in range(0, frames, FRAMES):
        time = first + tl.arange(0, FRAMES)[:, None, None]
        exists = (time < frames) & (source >= 0)
        terms = tl.load(basis, exists, 0)
        d_mixed = tl.load(d_y + (bin_ * frames + time) * width + channel, (time < frames) & (channel < width), 0)
        d_mixed += d_total + 2 * d_squares * tl.sum(gain * terms, 1, keep_dims=True)
        tl.store(d_basis, gain * d_mixed, exists)
        basis += FRAMES * stride
        d_basis += FRAMES * stride
        d_gain += terms * d_mixed
    tl.store(d_gains + where, tl.sum(d_gain, 0, keep_dims=True), channel < width)


@triton.jit
def _terms(table, bin_, channel, frames, width, RUN: tl.constexpr):
    """For each term: which output holds it, its place and stride there, and the place of its gain."""
    kernel, time = tl.arange(0, _KERNELS)[None, :, None], tl.arange(0, FRAMES)[:, None, None]
    # In the shape of a whole tile, or Triton would pass each address from thread to thread.
    entry = tl.broadcast_to(table + kernel * width + channel, FRAMES, _KERNELS, CHANNELS)
    source = tl.max_constancy(tl.load(entry, channel < width, -1), [1, 1, RUN])
    stride = tl.max_constancy(tl.load(entry + _KERNELS * width, channel < width, 0), [1, 1, RUN])
    column = tl.max_constancy(tl.load(entry + 2 * _KERNELS * width, channel < width, 0), [1, 1, RUN])
    stride, column = stride * _ALIGNMENT, column * RUN + channel % RUN
    return source, (bin_ * frames + time) * stride + column, stride, (bin_ * _KERNELS + kernel) * width + channel


@triton.jit
def _among(a, b, c, d, source):
    return tl.where(source < 2, tl.where(source < 1, a, b), tl.where(source < 3, c, d))
