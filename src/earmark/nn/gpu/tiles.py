"""How the kernels share out a tensor: a program takes some channels of one bin of one clip, through all its frames.

So no two programs add to the same number, and a sum comes out the same every time.
"""

from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from earmark.nn.gpu import ALIGNMENT

FRAMES, CHANNELS = tl.constexpr(8), tl.constexpr(64)
_ALIGNMENT = tl.constexpr(ALIGNMENT)


def launch(kernel: Any, shape: Sequence[int], first: Tensor, *others: Any, **constants: Any) -> None:
    """The kernel gets the frames and the channels, in units that tell Triton how they are aligned, then the rest."""
    clips, bins, frames, width = shape
    with torch.cuda.device_of(first):
        programs = clips * bins * triton.cdiv(width, CHANNELS.value)
        kernel[(programs,)](frames, width // ALIGNMENT, first, *others, **constants)


@triton.jit
def place(octets):
    """This program's bin, counted over all clips, its channels, and the number of all channels."""
    program, tiles = tl.program_id(0), tl.cdiv(octets * _ALIGNMENT, CHANNELS)
    return (program // tiles).to(tl.int64), program % tiles * CHANNELS + tl.arange(0, CHANNELS), octets * _ALIGNMENT
