"""Multi-dilated frequency dynamic convolution, of which the paper's other convolutions are special cases."""

from collections import Counter

import torch
from torch import Tensor, nn

from earmark.config.architecture import KERNELS, BlockShape
from earmark.nn.cpu.convolution import Convolve
from earmark.nn.cpu.mixing import BasisRow, Plan
from earmark.nn.cpu.tensors import has_kernels_for

TEMPERATURE = 45


class KernelAttention(nn.Module):
    """The attention networks of all branches, side by side."""

    def __init__(self, inputs: int, branches: int) -> None:
        super().__init__()
        hidden = branches * max(inputs // 4, 4)
        self.hidden = nn.Conv1d(inputs, hidden, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm1d(hidden)
        self.logits = nn.Conv1d(hidden, branches * KERNELS, 1, groups=branches)

    def forward(self, x: Tensor) -> Tensor:
        """Each basis kernel's weight: clip × branch × kernel × bin."""
        logits: Tensor = self.logits(self.norm(self.hidden(x.mean(2))).relu()).unflatten(1, (-1, KERNELS))
        return (logits / TEMPERATURE).softmax(2)


class DynamicConv(nn.Module):
    """A 3×3 convolution of clip × channel × time × bin tensors: static channels, then each dynamic branch's.

    `weight` is row × frequency tap × time tap × input channel. Its rows are the static channels, then the basis
    kernels in the order of `kernels`. Without branches this is a plain convolution, and only then has a bias.
    """

    def __init__(self, shape: BlockShape, *, dilate_time: bool = False) -> None:
        super().__init__()
        self.shape = shape
        self.kernels = sorted(
            (dilation, branch, kernel)
            for branch, dilations in enumerate(shape.branches)
            for kernel, dilation in enumerate(dilations)
        )
        rows = [BasisRow((1, 1), channel, gain=0) for channel in range(shape.static)]
        for dilation, branch, kernel in self.kernels:
            first, gain = shape.static + branch * shape.branch_width, 1 + branch * KERNELS + kernel
            reach = (dilation if dilate_time else 1, dilation)
            rows += [BasisRow(reach, first + offset, gain) for offset in range(shape.branch_width)]
        self.rows_per_dilation = dict(Counter(row.dilation for row in rows))
        self.plan = Plan.of(rows)

        limit = (9 * shape.inputs) ** -0.5  # as `nn.Conv2d` starts
        self.weight = nn.Parameter(torch.empty(len(rows), 3, 3, shape.inputs).uniform_(-limit, limit))
        self.bias = None if shape.branches else nn.Parameter(torch.empty(shape.outputs).uniform_(-limit, limit))
        self.attention = KernelAttention(shape.inputs, len(shape.branches)) if shape.branches else None

    def forward(self, x: Tensor) -> Tensor:
        return self._mix_kernels(x) if has_kernels_for(x) else self._mix_outputs(x)

    def _mix_kernels(self, x: Tensor) -> Tensor:
        gains = x.new_ones(len(x), x.shape[3], 1)
        if self.attention:
            gains = torch.cat([gains, self.attention(x).flatten(1, 2).mT], 2)
        bias = x.new_zeros(self.shape.outputs) if self.bias is None else self.bias
        out: Tensor = Convolve.apply(x, self.weight, bias, gains, self.plan)
        return out

    def _mix_outputs(self, x: Tensor) -> Tensor:
        """One convolution per dilation, which suits a GPU: kernels mixed per bin would take more memory than time."""
        channels_last = self.weight.permute(0, 3, 2, 1).contiguous(memory_format=torch.channels_last)
        weights = channels_last.split(list(self.rows_per_dilation.values()))
        outputs = [
            nn.functional.conv2d(x, weight, self.bias, padding=dilation, dilation=dilation)
            for weight, dilation in zip(weights, self.rows_per_dilation, strict=True)
        ]
        if not self.attention:
            return outputs[0]
        static, outputs[0] = outputs[0].tensor_split([self.shape.static], 1)
        parts = [part for output in outputs if output.shape[1] for part in output.split(self.shape.branch_width, 1)]
        attention = self.attention(x).to(static.dtype)
        terms: list[list[Tensor]] = [[] for _ in self.shape.branches]
        for (_, branch, kernel), part in zip(self.kernels, parts, strict=True):
            terms[branch].append(part * attention[:, branch, kernel, None, None])
        branches = [sum(rest, first) for first, *rest in terms]
        return torch.cat([static, *branches] if self.shape.static else branches, 1)
