"""Dynamic convolution with the kernels mixed first.

A branch is linear in its basis kernels, so those of one dilation are mixed per frequency bin, a few rows at a time
in cache, and only the mix is convolved. Taps that would read nothing but padding are skipped.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from earmark.core.arrays import Floats, Ints
from earmark.formats.architecture import KERNELS, MAX_DILATION
from earmark.nn.cpu.products import LANES, add_product, pack_bfloat16, padded, transpose, vectorised
from earmark.nn.cpu.tensors import as_tensor, by_bin, each_clip, zeros
from earmark.nn.cpu.threads import on_each_core

# Mixed rows and bins that are handled together, so that their basis kernels stay in cache.
_CHUNK, _BINS = 24, 4
_MARGIN = MAX_DILATION


class BasisRow(NamedTuple):
    """What one row of a convolution's weight does."""

    dilation: tuple[int, int]
    """Over time and frequency."""
    channel: int
    gain: int
    """Which of a bin's gains weights it."""


class Plan(NamedTuple):
    """Tables for the kernels. A mixed row is the sum of the basis rows that share a dilation and a channel."""

    chunks: Ints
    """Start, stop and the two dilations of each run of mixed rows that is handled at once."""
    channels: Ints
    sources: Ints
    """Mixed row × `KERNELS` basis rows. Spare places repeat the first."""
    gains: Ints
    """Which gain weights each source, or -1 in a spare place."""

    @classmethod
    def of(cls, rows: list[BasisRow]) -> "Plan":
        mixes: dict[tuple[int, int], dict[int, list[int]]] = {}
        for index, row in enumerate(rows):
            mixes.setdefault(row.dilation, {}).setdefault(row.channel, []).append(index)
        chunks, channels, sources, gains = [], list[int](), [], []
        for dilation, group in mixes.items():
            first, stop = len(channels), len(channels) + len(group)
            chunks += [(start, min(start + _CHUNK, stop), *dilation) for start in range(first, stop, _CHUNK)]
            for channel, members in group.items():
                spare = KERNELS - len(members)
                channels.append(channel)
                sources.append(members + members[:1] * spare)
                gains.append([rows[member].gain for member in members] + [-1] * spare)
        return cls(*(np.array(table, np.intp) for table in (chunks, channels, sources, gains)))


class Convolve(torch.autograd.Function):
    """Takes clip × channel × time × bin input and clip × bin × gain gains; see `DynamicConv` for the weight."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, gains: Tensor, plan: Plan, bfloat16: bool) -> Tensor:
        inputs, rows, biases = by_bin(x), weight.detach().flatten(2).numpy(), bias.detach().numpy()
        mixing = gains.detach().contiguous().numpy()
        clips, bins, channels, frames = inputs.shape
        out = np.empty((clips, bins, len(bias), frames), np.float32)
        words = True if bfloat16 and channels % 2 == 0 else None
        each_clip(lambda clip: _forward(inputs[clip], rows, biases, mixing[clip], plan, words, out[clip]), clips)
        ctx.arrays, ctx.plan = (inputs, rows, mixing), plan
        return as_tensor(out)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, rows, mixing), d_out = ctx.arrays, by_bin(grads[0])
        del ctx.arrays
        d_inputs = np.empty(inputs.shape if ctx.needs_input_grad[0] else (len(inputs), 0, 0, 0), np.float32)
        d_rows, d_bias, d_gains = zeros(rows.shape), zeros(d_out.shape[2]), zeros(mixing.shape)

        def of_clip(clip: int) -> tuple[Floats, Floats]:
            return _backward(inputs[clip], rows, mixing[clip], ctx.plan, d_out[clip], d_inputs[clip], d_gains[clip])

        for own_rows, own_bias in on_each_core(of_clip, range(len(inputs))):
            d_rows += own_rows
            d_bias += own_bias
        d_weight = torch.from_numpy(d_rows).unflatten(2, (3, -1))
        d_x = as_tensor(d_inputs) if d_inputs.size else None
        return d_x, d_weight, torch.from_numpy(d_bias), torch.from_numpy(d_gains), None, None


@vectorised
def _forward(x: Floats, weight: Floats, bias: Floats, gains: Floats, plan: Plan, words: Any, out: Floats) -> None:
    """`words` is True for bfloat16 operands, or None, for which numba does not compile that branch."""
    bins, channels, frames = x.shape
    stride = _MARGIN + padded(frames)
    inputs = _with_margins(x)
    if words is not None:
        channels //= 2
        input_words = pack_bfloat16(inputs.reshape(bins + 1, -1)).ravel()
    # Steps run over a channel's three taps before the next channel's, as those share their cache lines.
    steps = np.arange(3 * channels)
    a_rows, a_steps = np.arange(_CHUNK) * len(steps), steps % 3 * channels + steps // 3
    mixed = np.empty((_CHUNK, weight.shape[2]), np.float32)
    sums = np.empty((_BINS, len(bias), stride), np.float32)
    out_rows, taps = plan.channels * stride, _taps(plan, channels, stride)
    for first in range(0, bins, _BINS):
        group = range(first, min(first + _BINS, bins))
        for bin_ in group:
            for channel in range(len(bias)):
                sums[bin_ - first, channel] = bias[channel]
        for side in range(3):
            for chunk, (start, stop, _, reach) in enumerate(plan.chunks):
                for bin_ in group:
                    source = bin_ + (side - 1) * reach
                    if not 0 <= source < bins:
                        continue
                    _mix(weight, side, gains[bin_], plan, start, stop, mixed)
                    into, rows, at = sums[bin_ - first], out_rows[start:stop], source * channels * stride
                    if words is None:
                        add_product(into, rows, mixed, a_rows, a_steps, inputs[at:], taps[chunk], frames)
                    else:
                        mixed_words = pack_bfloat16(mixed[: stop - start].reshape(-1, 2 * channels))
                        add_product(into, rows, mixed_words, a_rows, a_steps, input_words[at:], taps[chunk], frames)
        for bin_ in group:
            _copy_rows(sums[bin_ - first], 0, out[bin_], 0, frames)


@vectorised
def _backward(
    x: Floats, weight: Floats, gains: Floats, plan: Plan, d_out: Floats, d_x: Floats, d_gains: Floats
) -> tuple[Floats, Floats]:
    """Fills `d_x` unless it is empty, and `d_gains`. Returns the gradients of the weight and the bias."""
    bins, channels, frames = x.shape
    stride, width = _MARGIN + padded(frames), weight.shape[2]
    d_outputs, by_time = _with_margins(d_out), np.zeros((bins, 2 * _MARGIN + frames + LANES, channels), np.float32)
    for bin_ in range(bins):
        transpose(x[bin_], by_time[bin_, _MARGIN:])
    d_inputs = np.zeros((len(d_x), channels, stride), np.float32)
    d_weight = np.zeros(weight.shape, np.float32)
    mixed, d_mixed = np.empty((_CHUNK, width), np.float32), np.empty((_CHUNK, width + LANES), np.float32)
    # The input's gradient is the convolution transposed: its rows are input channels, its steps mixed rows.
    a_rows, steps = np.arange(channels), np.arange(3 * _CHUNK)
    input_rows, a_steps = a_rows * stride, steps // 3 * width + steps % 3 * channels
    for chunk in range(len(plan.chunks)):
        start, stop, time_reach, reach = plan.chunks[chunk]
        rows, count = plan.channels[start:stop] * stride + _MARGIN, 3 * (stop - start)
        b_steps = rows[steps[:count] // 3] - (steps[:count] % 3 - 1) * time_reach
        for bin_ in range(bins):
            d_bin = d_outputs[bin_ * d_out.shape[1] * stride :]
            for side in range(3):
                source = bin_ + (side - 1) * reach
                if not 0 <= source < bins:
                    continue
                _correlate(d_bin, rows, by_time[source], frames, time_reach, d_mixed)
                _unmix(weight, side, gains[bin_], plan, start, stop, d_mixed, d_weight, d_gains[bin_])
                if len(d_x):
                    _mix(weight, side, gains[bin_], plan, start, stop, mixed)
                    add_product(d_inputs[source], input_rows, mixed, a_rows, a_steps[:count], d_bin, b_steps, frames)
    for bin_ in range(len(d_x)):
        _copy_rows(d_inputs[bin_], 0, d_x[bin_], 0, frames)
    d_bias = np.zeros(d_out.shape[1], np.float32)
    for bin_ in range(bins):
        for channel in range(len(d_bias)):
            total = np.float32(0)
            for frame in range(frames):
                total += d_out[bin_, channel, frame]
            d_bias[channel] += total
    return d_weight, d_bias


@vectorised
def _correlate(d_out: Floats, rows: Ints, by_time: Floats, frames: int, reach: int, d_mixed: Floats) -> None:
    """The gradient of mixed rows, from that of their outputs and one bin's input as frame × channel."""
    channels, times = by_time.shape[1], np.arange(frames)
    targets = np.arange(len(rows)) * d_mixed.shape[1]
    together = 3 if reach == 1 else 1  # undilated taps lie side by side
    for tap in range(0, 3, together):
        d_mixed[: len(rows), tap * channels :] = 0  # also clears what the previous tap's last tile spilt
        steps = (times + (_MARGIN + (tap - 1) * reach)) * channels
        add_product(d_mixed, targets + tap * channels, d_out, rows, times, by_time, steps, together * channels)


@vectorised
def _mix(weight: Floats, side: int, gains: Floats, plan: Plan, start: int, stop: int, mixed: Floats) -> None:
    for row in range(start, stop):
        s0, s1, s2, s3 = plan.sources[row]
        g0, g1, g2, g3 = (
            _gain(gains, plan, row, 0),
            _gain(gains, plan, row, 1),
            _gain(gains, plan, row, 2),
            _gain(gains, plan, row, 3),
        )
        k0, k1, k2, k3, out = weight[s0, side], weight[s1, side], weight[s2, side], weight[s3, side], mixed[row - start]
        for i in range(len(out)):
            out[i] = g0 * k0[i] + g1 * k1[i] + g2 * k2[i] + g3 * k3[i]


@vectorised
def _gain(gains: Floats, plan: Plan, row: int, place: int) -> np.float32:
    return gains[plan.gains[row, place]] if plan.gains[row, place] >= 0 else np.float32(0)


@vectorised
def _unmix(
    weight: Floats,
    side: int,
    gains: Floats,
    plan: Plan,
    start: int,
    stop: int,
    d_mixed: Floats,
    d_weight: Floats,
    d_gains: Floats,
) -> None:
    """The gradient of `_mix`."""
    for row in range(start, stop):
        for place in range(KERNELS):
            source, which = plan.sources[row, place], plan.gains[row, place]
            if which < 0:
                break
            kernel, d_kernel, d_row = weight[source, side], d_weight[source, side], d_mixed[row - start]
            gain, d_gain = gains[which], np.float32(0)
            for i in range(len(kernel)):
                d_gain += d_row[i] * kernel[i]
                d_kernel[i] += d_row[i] * gain
            d_gains[which] += d_gain


@vectorised
def _taps(plan: Plan, channels: int, stride: int) -> Ints:
    """For each chunk, where in a bin each channel's three taps over time start."""
    taps = np.empty((len(plan.chunks), 3 * channels), np.intp)
    for chunk in range(len(taps)):
        for tap in range(3 * channels):
            taps[chunk, tap] = _MARGIN + tap // 3 * stride + (tap % 3 - 1) * plan.chunks[chunk, 2]
    return taps


@vectorised
def _with_margins(x: Floats) -> Floats:
    """A flat copy with zeros before each row, and a bin of zeros at the end, for the taps that reach outside."""
    bins, channels, frames = x.shape
    spaced = np.zeros((bins + 1, channels, _MARGIN + padded(frames)), np.float32)
    for bin_ in range(bins):
        _copy_rows(x[bin_], 0, spaced[bin_], _MARGIN, frames)
    return spaced.ravel()


@vectorised
def _copy_rows(source: Floats, source_start: int, target: Floats, target_start: int, frames: int) -> None:
    for row in range(len(source)):
        old, new = source[row, source_start:], target[row, target_start:]
        for frame in range(frames):
            new[frame] = old[frame]
