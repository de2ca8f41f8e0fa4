"""Where a network runs, and in which precision."""

import torch

from earmark.core.errors import EarmarkError
from earmark.core.inputs import Precision
from earmark.nn.cpu.products import HAS_BFLOAT16


def choose_device(name: str = "auto") -> torch.device:
    """The named device. `auto` is CUDA where there is one. Other accelerators are untested, and so only by name."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise EarmarkError(f"{name!r} is not a device: use auto, cpu, mps, cuda, cuda:1 and so on") from error
    backend = getattr(torch, device.type, None)  # such as torch.cuda or torch.mps
    count = backend.device_count() if backend and backend.is_available() else 0
    if device.type != "cpu" and (device.index or 0) >= count:
        raise EarmarkError(f"this machine has no device {name!r} that torch can use")
    return device


def uses_bfloat16(precision: Precision, device: torch.device) -> bool:
    """`auto` takes bfloat16 where the processor multiplies in it."""
    if precision not in ("auto", "float32", "bfloat16"):
        raise EarmarkError(f"precision must be auto, float32 or bfloat16, not {precision!r}")
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and HAS_BFLOAT16
