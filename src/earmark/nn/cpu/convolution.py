"""Dynamic convolution, a bin and a few mixed rows at a time. Taps that would read only padding are skipped."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from earmark.config.architecture import MAX_DILATION
from earmark.core.arrays import Floats, Ints
from earmark.nn.cpu.mixing import Plan, mix, mix_and_spread, unmix
from earmark.nn.cpu.products import add_product, pack_bfloat16, transpose
from earmark.nn.cpu.tensors import as_tensor, by_bin, each_clip, zeros
from earmark.nn.cpu.threads import on_each_core
from earmark.nn.cpu.vectors import LANES, add_row, padded, vectorised
from earmark.nn.cpu.winograd import POINTS, columns_for, gather, line_length, spread_inputs

_CHUNK = 24
"""Mixed rows that are made at once, and used while they are in cache."""
_BINS = 4
"""Bins that are mixed from a chunk's basis kernels in a row, so that those come from memory less often."""
_MARGIN = MAX_DILATION


class Convolve(torch.autograd.Function):
    """Takes clip × channel × time × bin input and clip × bin × gain gains; see `DynamicConv` for the weight."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, gains: Tensor, plan: Plan) -> Tensor:
        inputs, rows, biases = by_bin(x), weight.detach().flatten(2).numpy(), bias.detach().numpy()
        mixing = gains.detach().contiguous().numpy()
        clips, bins, _, frames = inputs.shape
        out = np.empty((clips, bins, len(bias), frames), np.float32)
        each_clip(
            lambda clip: convolve(inputs[clip], rows, biases, mixing[clip], plan, None, 0, bins, out[clip]), clips
        )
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
        return d_x, d_weight, torch.from_numpy(d_bias), torch.from_numpy(d_gains), None


@vectorised
def convolve(
    x: Floats, weight: Floats, bias: Floats, gains: Floats, plan: Plan, words: Any, low: int, high: int, out: Floats
) -> None:
    """Fills the bins `low:high`. `words` is True for bfloat16 operands, or None, which compiles none of that."""
    bins, channels, frames = x.shape
    depth = channels if words is None else channels // 2
    kernels = np.zeros((POINTS, _CHUNK, 3, channels), np.float32)
    a_rows, a_steps, b_steps = np.arange(_CHUNK) * 3 * depth, np.arange(3 * depth), np.empty(3 * depth, np.intp)
    for bin_ in range(low, high):
        for channel in range(len(bias)):
            out[bin_, channel] = bias[channel]
    for first, last, time_reach, reach in plan.groups:
        # The bins within reach take turns in a few slots.
        columns, slots, ready = columns_for(frames, time_reach), min(_BINS + 2 * reach, bins), max(low - reach, 0)
        inputs = np.zeros((slots, POINTS, channels, columns), np.float32)
        lines = np.zeros((channels, line_length(frames, time_reach)), np.float32)
        line = np.empty(lines.shape[1], np.float32)
        if words is not None:
            input_words = np.empty((slots, POINTS, depth * columns), np.uint32)
            kernel_words = np.empty((3 * _CHUNK, depth), np.uint32)
        sums, sum_rows = np.empty((POINTS, _CHUNK, columns), np.float32), np.arange(_CHUNK) * columns
        for lowest in range(low, high, _BINS):
            while ready < min(min(lowest + _BINS, high) + reach, bins):
                spread_inputs(x[ready], time_reach, lines, inputs[ready % slots])
                if words is not None:
                    pack_bfloat16(inputs[ready % slots].reshape(POINTS, -1), input_words[ready % slots])
                ready += 1
            for start in range(first, last, _CHUNK):
                rows = sum_rows[: last - start]
                for bin_ in range(lowest, min(lowest + _BINS, high)):
                    sides = range(int(bin_ < reach), 2 + int(bin_ + reach < bins))
                    for side in sides:
                        mix_and_spread(weight, side, gains[bin_], plan, start, len(rows), kernels)
                        slot, steps = (bin_ + (side - 1) * reach) % slots, b_steps[side * depth :]
                        for channel in range(depth):
                            steps[channel] = (slot * POINTS * depth + channel) * columns
                    taps = slice(sides.start * depth, sides.stop * depth)
                    for point in range(POINTS):
                        into, a, b = sums[point], a_steps[taps], b_steps[taps]
                        into[: len(rows)] = 0
                        if words is None:
                            add_product(into, rows, kernels[point], a_rows, a, inputs[0, point], b, columns)
                        else:
                            pack_bfloat16(kernels[point, : len(rows)].reshape(-1, channels), kernel_words)
                            add_product(into, rows, kernel_words, a_rows, a, input_words[0, point], b, columns)
                    for row in range(len(rows)):
                        gather(sums, row, time_reach, frames, line)
                        add_row(line, out[bin_, plan.channels[start + row]])


@vectorised
def _backward(
    x: Floats, weight: Floats, gains: Floats, plan: Plan, d_out: Floats, d_x: Floats, d_gains: Floats
) -> tuple[Floats, Floats]:
    """Fills `d_x` unless it is empty, and `d_gains`. Returns the gradients of the weight and the bias."""
    bins, channels, frames = x.shape
    outputs, stride, width = d_out.shape[1], _MARGIN + padded(frames), weight.shape[2]
    # Zeros around each row, and a bin of them at the end, serve the taps that reach outside.
    by_time = np.zeros((bins, 2 * _MARGIN + frames + LANES, channels), np.float32)
    d_outputs, d_bias = np.zeros((bins + 1, outputs, stride), np.float32), np.zeros(outputs, np.float32)
    for bin_ in range(bins):
        transpose(x[bin_], by_time[bin_, _MARGIN:])
        for channel in range(outputs):
            total = np.float32(0)
            for t in range(frames):
                d_outputs[bin_, channel, _MARGIN + t] = d_out[bin_, channel, t]
                total += d_out[bin_, channel, t]
            d_bias[channel] += total
    d_inputs, d_weight = np.zeros((len(d_x), channels, stride), np.float32), np.zeros(weight.shape, np.float32)
    mixed, d_mixed = np.empty((_CHUNK, width), np.float32), np.empty((_CHUNK, width + LANES), np.float32)
    # The input's gradient is the convolution transposed: its rows are input channels, its steps mixed rows.
    a_rows, steps = np.arange(channels), np.arange(3 * _CHUNK)
    input_rows, a_steps = a_rows * stride, steps // 3 * width + steps % 3 * channels
    for first, last, time_reach, reach in plan.groups:
        for start in range(first, last, _CHUNK):
            rows = plan.channels[start : min(start + _CHUNK, last)] * stride + _MARGIN
            taps = steps[: 3 * len(rows)]
            b_steps = rows[taps // 3] - (taps % 3 - 1) * time_reach
            for bin_ in range(bins):
                for side in range(int(bin_ < reach), 2 + int(bin_ + reach < bins)):
                    source = bin_ + (side - 1) * reach
                    _correlate(d_outputs[bin_], rows, by_time[source], frames, time_reach, d_mixed)
                    unmix(weight, side, gains[bin_], plan, start, d_mixed[: len(rows)], d_weight, d_gains[bin_])
                    if len(d_x):
                        mix(weight, side, gains[bin_], plan, start, mixed[: len(rows)])
                        a = a_steps[: len(taps)]
                        add_product(d_inputs[source], input_rows, mixed, a_rows, a, d_outputs[bin_], b_steps, frames)
    for bin_ in range(len(d_x)):
        for channel in range(channels):
            for t in range(frames):
                d_x[bin_, channel, t] = d_inputs[bin_, channel, t]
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
