"""The paper's blocks on an NVIDIA GPU: cuDNN convolves, and Triton kernels do all that lies between.

Those steps only move memory, and in plain torch each would be a pass of its own. Tensors here are clip × bin × time ×
channel, with the channels padded to a multiple of `ALIGNMENT`.
"""

import logging
from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from earmark.core.errors import first_line

log = logging.getLogger(__name__)

ALIGNMENT = 8
"""Channels in one load, and the multiple of them that cuDNN needs for the tensor cores."""
MAX_DILATIONS = 4


def has_gpu_kernels_for(x: Tensor) -> bool:
    return x.is_cuda and x.dtype != torch.float64 and _triton_runs(x.device)


def padded(tensor: Tensor, *dims: int) -> Tensor:
    """With zeros at the end of these dimensions, which count from the back."""
    ends = [-tensor.shape[dim] % ALIGNMENT * (dim in dims) for dim in range(-1, min(dims) - 1, -1)]
    return nn.functional.pad(tensor, [size for end in ends for size in (0, end)]) if any(ends) else tensor


@cache
def _triton_runs(device: torch.device) -> bool:
    if not find_spec("triton"):  # torch brings it only on Linux
        return False
    try:
        from earmark.nn.gpu.gating import GateAndPool

        ones = torch.ones(ALIGNMENT, ALIGNMENT, device=device)
        GateAndPool.apply(ones[None, :2, None], ones[:3], ones, 0.0, 1)
    except torch.cuda.OutOfMemoryError:
        raise
    except Exception as error:  # no C compiler, a GPU too old: Triton has no one class for them
        log.warning("The network runs in plain PyTorch, which is slower, as Triton failed: %s", first_line(error))
        return False
    return True
