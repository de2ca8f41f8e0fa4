"""A convolution for inference on the CPU."""

import torch
from torch import Tensor, nn

_FUSED = {nn.Identity: "none", nn.ReLU: "relu", nn.Hardswish: "hardswish"}


def can_fuse(conv: nn.Conv1d | nn.Conv2d) -> bool:
    available: bool = torch.backends.mkldnn.is_available()
    return available and conv.weight.is_cpu


class FusedConvolution(nn.Module):
    """Bias and activation in oneDNN's one pass, in float32, with the channels last in memory from layer to layer.

    On one thread, torch gives 1×1 kernels to a slower routine, and it reorders every 1-D input and output.
    """

    def __init__(self, conv: nn.Conv1d | nn.Conv2d, activation: type[nn.Module] = nn.Identity) -> None:
        super().__init__()
        self.is_1d = isinstance(conv, nn.Conv1d)
        weight = conv.weight.detach()[:, :, None] if self.is_1d else conv.weight.detach()
        self.weight = weight.contiguous(memory_format=torch.channels_last)
        self.bias = None if conv.bias is None else conv.bias.detach()
        padding, stride, dilation = [0, *conv.padding][-2:], [1, *conv.stride][-2:], [1, *conv.dilation][-2:]
        self.options: tuple[object, ...] = padding, stride, dilation, conv.groups, _FUSED[activation], [], ""

    def forward(self, x: Tensor) -> Tensor:
        image = (x[:, :, None] if self.is_1d else x).contiguous(memory_format=torch.channels_last)
        out: Tensor = torch.ops.mkldnn._convolution_pointwise(image, self.weight, self.bias, *self.options)
        return out[:, :, 0] if self.is_1d else out
