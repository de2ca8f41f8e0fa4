"""Where a network runs, and in which precision."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from earmark.core.errors import EarmarkError, first_line
from earmark.core.inputs import Precision
from earmark.nn.cpu.products import HAS_BFLOAT16

log = logging.getLogger(__name__)


def choose_device(name: str = "auto") -> torch.device:
    """The named device. `auto` is CUDA where that works. Other accelerators are untested, and so only by name."""
    if name == "auto":
        return _default_device() if torch.cuda.is_available() else torch.device("cpu")
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise EarmarkError(f"{name!r} is not a device: use auto, cpu, mps, cuda, cuda:1 and so on") from error
    backend = getattr(torch, device.type, None)  # such as torch.cuda or torch.mps
    count = backend.device_count() if backend and backend.is_available() else 0
    if device.type != "cpu" and (device.index or 0) >= count:
        raise EarmarkError(f"this machine has no device {name!r} that torch can use")
    if device.type == "cuda" and (fault := _fault_of(device)):
        raise EarmarkError(f"torch cannot use {name!r} ({fault}): use --device cpu")
    return device


@cache
def _default_device() -> torch.device:
    if fault := _fault_of(torch.device("cuda")):
        log.warning("The CPU is used, as torch cannot use this GPU: %s", fault)
    return torch.device("cpu" if fault else "cuda")


def _fault_of(gpu: torch.device) -> str | None:
    """torch also reports a GPU that it has no kernels for, or that another process has filled."""
    try:
        with warnings.catch_warnings(action="ignore"):  # torch says the same in many lines
            torch.ones(2, device=gpu).sum().item()
    except (RuntimeError, AssertionError) as error:
        return first_line(error)
    return None


@contextmanager
def in_precision(device: torch.device, *, bfloat16: bool) -> Iterator[None]:
    """For inference. The CPU's kernels see to their own precision."""
    if device.type == "cpu":
        yield
        return
    allowed = torch.backends.cudnn.allow_tf32  # by default, cuDNN rounds float32 to 10 bits
    torch.backends.cudnn.allow_tf32 = bfloat16
    try:
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed


def uses_bfloat16(precision: Precision, device: torch.device) -> bool:
    """`auto` takes bfloat16 where the processor multiplies in it."""
    if precision not in ("auto", "float32", "bfloat16"):
        raise EarmarkError(f"precision must be auto, float32 or bfloat16, not {precision!r}")
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and HAS_BFLOAT16
