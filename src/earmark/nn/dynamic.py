"""Multi-dilated frequency dynamic convolution, of which the paper's other convolutions are special cases."""

from collections import Counter

import torch
from torch import Tensor, nn

from earmark.config.architecture import KERNELS, BlockShape
from earmark.nn.cpu.convolution import Convolve
from earmark.nn.cpu.mixing import BasisRow, Plan
from earmark.nn.cpu.tensors import has_kernels_for
from earmark.nn.gpu import MAX_DILATIONS, has_gpu_kernels_for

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
    kernels in the order of `shape.kernels`. Without branches this is a plain convolution, and only then has a bias.
    """

    def __init__(self, shape: BlockShape, *, dilate_time: bool = False) -> None:
        super().__init__()
        self.shape = shape
        rows = [BasisRow((1, 1), channel, gain=0) for channel in range(shape.static)]
        for dilation, branch, kernel in shape.kernels:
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
        if self.suits_gpu_kernels(x):
            return self.on_gpu(x)[0][..., : self.shape.outputs].permute(0, 3, 2, 1)
        return self._mix_kernels(x) if has_kernels_for(x) else self._mix_outputs(x)

    def suits_gpu_kernels(self, x: Tensor) -> bool:
        return len(self.rows_per_dilation) <= MAX_DILATIONS and has_gpu_kernels_for(x)

    def on_gpu(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The output as `nn.gpu` lays it out, and each channel's mean and mean square."""
        from earmark.nn.gpu.mixing import convolve_and_mix

        weights = dict(zip(self.rows_per_dilation, self.weight.split([*self.rows_per_dilation.values()]), strict=True))
        return convolve_and_mix(x, weights, self.bias, self.attention(x) if self.attention else None, self.shape)

    def _mix_kernels(self, x: Tensor) -> Tensor:
        gains = x.new_ones(len(x), x.shape[3], 1)
        if self.attention:
            gains = torch.cat([gains, self.attention(x).flatten(1, 2).mT], 2)
        bias = x.new_zeros(self.shape.outputs) if self.bias is None else self.bias
        out: Tensor = Convolve.apply(x, self.weight, bias, gains, self.plan)
        return out

    def _mix_outputs(self, x: Tensor) -> Tensor:
        """In plain torch, for export and for devices without kernels."""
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
        for (_, branch, kernel), part in zip(self.shape.kernels, parts, strict=True):
            terms[branch].append(part * attention[:, branch, kernel, None, None])
        branches = [sum(rest, first) for first, *rest in terms]
        return torch.cat([static, *branches] if self.shape.static else branches, 1)
