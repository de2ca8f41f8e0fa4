"""Between torch's clip × channel × time × bin tensors and the kernels' clip × bin × channel × time arrays.

The kernels' results keep their own order in memory, so nothing is copied from one to the next.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from earmark.core.arrays import Floats
from earmark.nn.cpu.threads import on_each_core


def has_kernels_for(x: Tensor) -> bool:
    """Other devices and types, and export, take the same layers in plain torch."""
    return x.is_cpu and x.dtype == torch.float32 and not torch.compiler.is_compiling()


def by_bin(x: Tensor) -> Floats:
    return x.detach().permute(0, 3, 1, 2).contiguous().numpy()


def as_tensor(array: Floats) -> Tensor:
    return torch.from_numpy(array).permute(0, 2, 3, 1)


def zeros(shape: int | tuple[int, ...]) -> Floats:
    return np.zeros(shape, np.float32)


def each_clip(work: Callable[[int], None], clips: int) -> None:
    for _ in on_each_core(work, range(clips)):
        pass
