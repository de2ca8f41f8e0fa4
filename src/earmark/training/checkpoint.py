"""A run's whole state in one safetensors file, from which the same command goes on."""

import json
import os
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from earmark.core.errors import EarmarkError
from earmark.core.files import atomic
from earmark.training.mean_teacher import MeanTeacher
from earmark.training.recipe import Recipe

_AFRESH = "pass --overwrite to start afresh"


@dataclass
class TrainingState:
    fingerprint: str
    """Of the recipe and the data, which must not change within a run."""
    steps: int
    step: int = 0
    seconds: float = 0.0
    validations: int = 0
    best: dict[str, Any] = field(default_factory=dict)
    """The step, network and figure of the best validation so far."""
    history: list[dict[str, Any]] = field(default_factory=list)


def save_checkpoint(path: Path, trainer: MeanTeacher, progress: TrainingState, best: dict[str, Tensor]) -> None:
    parts = {"trainer": trainer.state_dict(), "best": best}
    for number, optimiser in enumerate(trainer.optimisers):
        parts |= {f"{number}.{index}": state for index, state in optimiser.state_dict()["state"].items()}
    tensors = {
        f"{part}/{name}": tensor.cpu().contiguous() for part, state in parts.items() for name, tensor in state.items()
    }
    state_json = json.dumps(asdict(progress))
    metadata = {"version": str(trainer.version), "progress": state_json, "crc32": _checksum(state_json, tensors)}
    with atomic(path) as draft, draft.open("wb") as file:
        file.write(safetensors.torch.save(tensors, metadata))
        file.flush()
        os.fsync(file.fileno())  # or a power cut could take the earlier checkpoint and this one


def load_checkpoint(path: Path, trainer: MeanTeacher, fingerprint: str) -> tuple[TrainingState, dict[str, Tensor]]:
    """Restore the trainer. Returns the run's progress and its best weights so far."""
    progress, parts = _read(path)
    if progress.fingerprint != fingerprint:
        raise EarmarkError(f"{path} is from an unfinished run with other settings or data: restore those, or {_AFRESH}")
    if _shapes(parts.get("trainer", {})) != _shapes(trainer.state_dict()):
        raise EarmarkError(f"{path} does not fit this run's network: {_AFRESH}")
    trainer.load_state_dict(parts.pop("trainer"))
    best = parts.pop("best", {})
    for number, optimiser in enumerate(trainer.optimisers):
        prefix = f"{number}."
        moments = {int(part.removeprefix(prefix)): state for part, state in parts.items() if part.startswith(prefix)}
        rates = [group["lr"] for group in optimiser.param_groups]
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate  # loading copied the tensor that the schedule fills
    return progress, best


def version_1_fingerprint(path: Path) -> str | None:
    """Of the run that left a checkpoint of that version here, if any did."""
    with suppress(OSError, safetensors.SafetensorError, LookupError, TypeError, ValueError):  # loading names the cause
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata()
        if metadata["version"] == "1":
            return str(json.loads(metadata["progress"])["fingerprint"])
    return None


def _read(path: Path) -> tuple[TrainingState, dict[str, dict[str, Tensor]]]:
    damaged = EarmarkError(f"{path} is cut short or altered: {_AFRESH}")
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118 (not a dict)
    except safetensors.SafetensorError as error:
        raise damaged from error
    version, state_json = metadata.get("version", ""), metadata.get("progress")
    if version.isdecimal() and int(version) > Recipe.version:
        raise EarmarkError(f"{path} has format version {version}: going on needs a newer Earmark")
    if not version.isdecimal() or state_json is None:
        raise EarmarkError(f"{path} is not a checkpoint of Earmark's: train into another folder, or {_AFRESH}")
    if metadata.get("crc32") not in (None, _checksum(state_json, tensors)):  # Earmark 0.1.0 stored none
        raise damaged
    parts: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        part, _, name = key.partition("/")
        parts.setdefault(part, {})[name] = tensor
    try:
        return TrainingState(**json.loads(state_json)), parts
    except (TypeError, ValueError) as error:
        raise damaged from error


def _checksum(state_json: str, tensors: Mapping[str, Tensor]) -> str:
    checksum = zlib.crc32(repr((state_json, sorted(_shapes(tensors).items()))).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}
