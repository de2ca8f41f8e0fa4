"""A GRU's loop over time, in which torch's own spends most of a small model's step on dispatching."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from earmark.core.arrays import Floats
from earmark.nn.cpu.products import sigmoid
from earmark.nn.cpu.tensors import each_clip
from earmark.nn.cpu.vectors import inlined, vectorised


def run_gru(gru: nn.GRU, x: Tensor) -> Tensor:
    """The output of a bidirectional, batch-first GRU."""
    weights: Any = gru.all_weights
    for layer in range(gru.num_layers):
        halves = []
        for backwards in (False, True):
            input_weight, weight, input_bias, bias = weights[2 * layer + backwards]
            halves.append(_Recur.apply(nn.functional.linear(x, input_weight, input_bias), weight, bias, backwards))
        x = torch.cat(halves, 2)
    return x


class _Recur(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, projected: Tensor, weight: Tensor, bias: Tensor, backwards: bool) -> Tensor:
        inputs, matrix, offsets = (tensor.detach().contiguous().numpy() for tensor in (projected, weight, bias))
        clips, frames, _ = inputs.shape
        states = np.empty((clips, frames, matrix.shape[1]), np.float32)
        trace = np.empty((clips, frames, 5, matrix.shape[1]), np.float32)
        each_clip(lambda clip: _forward(inputs[clip], matrix, offsets, backwards, states[clip], trace[clip]), clips)
        ctx.state = trace, matrix, backwards
        return torch.from_numpy(states)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (trace, matrix, backwards), d_states = ctx.state, grads[0].contiguous().numpy()
        transposed = np.ascontiguousarray(matrix.T)
        d_inputs, d_hidden = np.empty((2, *d_states.shape[:2], len(matrix)), np.float32)
        each_clip(
            lambda clip: _backward(trace[clip], transposed, backwards, d_states[clip], d_inputs[clip], d_hidden[clip]),
            len(trace),
        )
        d_rows, previous = torch.from_numpy(d_hidden).flatten(0, 1), torch.from_numpy(trace)[:, :, 4].flatten(0, 1)
        return torch.from_numpy(d_inputs), d_rows.T @ previous, d_rows.sum(0), None


@vectorised
def _forward(inputs: Floats, weight: Floats, bias: Floats, backwards: bool, states: Floats, trace: Floats) -> None:
    """`trace` keeps each step's reset gate, update gate, candidate, its hidden part, and the previous state."""
    frames, units = states.shape
    state, hidden = np.zeros(units, np.float32), np.empty(3 * units, np.float32)
    one, two = np.float32(1), np.float32(2)
    for step in range(frames):
        t = frames - 1 - step if backwards else step
        _affine(weight, state, bias, hidden)
        gates, given = trace[t].ravel(), inputs[t]
        for i in range(2 * units):
            gates[i] = sigmoid(given[i] + hidden[i])
        reset, update, candidate, recurrent, previous = trace[t, 0], trace[t, 1], trace[t, 2], trace[t, 3], trace[t, 4]
        given_part, hidden_part = given[2 * units :], hidden[2 * units :]
        for i in range(units):
            candidate[i] = two * sigmoid(two * (given_part[i] + reset[i] * hidden_part[i])) - one  # tanh
        for i in range(units):
            recurrent[i], previous[i] = hidden_part[i], state[i]
        for i in range(units):
            states[t, i] = state[i] = candidate[i] + update[i] * (previous[i] - candidate[i])


@vectorised
def _backward(
    trace: Floats, transposed: Floats, backwards: bool, d_states: Floats, d_inputs: Floats, d_hidden: Floats
) -> None:
    frames, units = d_states.shape
    d_state, carried, one = np.zeros(units, np.float32), np.empty(units, np.float32), np.float32(1)
    for step in range(frames):
        t = step if backwards else frames - 1 - step
        for i in range(units):
            reset, update, candidate, recurrent, previous = (
                trace[t, 0, i],
                trace[t, 1, i],
                trace[t, 2, i],
                trace[t, 3, i],
                trace[t, 4, i],
            )
            total = d_state[i] + d_states[t, i]
            d_candidate = total * (one - update) * (one - candidate * candidate)
            d_inputs[t, i] = d_hidden[t, i] = d_candidate * recurrent * reset * (one - reset)
            d_inputs[t, units + i] = d_hidden[t, units + i] = total * (previous - candidate) * update * (one - update)
            d_inputs[t, 2 * units + i], d_hidden[t, 2 * units + i] = d_candidate, d_candidate * reset
            carried[i] = total * update
        _affine(transposed, d_hidden[t], carried, d_state)


@inlined
def _affine(matrix: Floats, vector: Floats, offsets: Floats, out: Floats) -> None:
    """Inlined, or numba 0.60 sums in one order when it has just compiled and in another from its cache."""
    for row in range(len(matrix)):
        total = np.float32(0)
        for column in range(len(vector)):
            total += matrix[row, column] * vector[column]
        out[row] = offsets[row] + total
