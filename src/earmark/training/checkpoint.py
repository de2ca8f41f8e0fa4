"""A run's whole state in one safetensors file, from which the same command goes on."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from earmark.core.errors import EarmarkError
from earmark.core.files import atomic
from earmark.training.mean_teacher import MeanTeacher

VERSION = 1


@dataclass
class Progress:
    fingerprint: str
    """Of the recipe and the data, which must not change within a run."""
    steps: int
    step: int = 0
    seconds: float = 0.0
    validations: int = 0
    best: dict[str, Any] = field(default_factory=dict)
    """The step, network and figure of the best validation so far."""
    history: list[dict[str, Any]] = field(default_factory=list)


def save_checkpoint(path: Path, trainer: MeanTeacher, progress: Progress, best: dict[str, Tensor]) -> None:
    parts = {"trainer": trainer.state_dict(), "best": best}
    for number, optimiser in enumerate(trainer.optimisers):
        parts |= {f"{number}.{index}": state for index, state in optimiser.state_dict()["state"].items()}
    tensors = {f"{part}/{name}": own.cpu().contiguous() for part, state in parts.items() for name, own in state.items()}
    with atomic(path) as draft:
        draft.write_bytes(
            safetensors.torch.save(tensors, {"version": str(VERSION), "progress": json.dumps(asdict(progress))})
        )


def load_checkpoint(path: Path, trainer: MeanTeacher, fingerprint: str) -> tuple[Progress, dict[str, Tensor]]:
    """Restore the trainer. Returns the run's progress and its best weights so far."""
    afresh = "pass --overwrite to start afresh"
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata, parts = file.metadata(), dict[str, dict[str, Tensor]]()
            for key in file.keys():  # noqa: SIM118 (not a dict)
                part, name = key.split("/")
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
    except safetensors.SafetensorError as error:
        raise EarmarkError(f"{path} is damaged: {afresh}") from error
    if int(metadata["version"]) > VERSION:
        raise EarmarkError(f"{path} has format version {metadata['version']}: going on needs a newer Earmark")
    progress = Progress(**json.loads(metadata["progress"]))
    if progress.fingerprint != fingerprint:
        raise EarmarkError(f"{path} is from an unfinished run with other settings or data: restore those, or {afresh}")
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
