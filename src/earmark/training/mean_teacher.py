"""One step of mean-teacher training. Nothing in it waits for the device, so a GPU can replay it as a graph."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from earmark.nn.crnn import Prediction
from earmark.nn.network import Network
from earmark.training.augmentation import Augmenter
from earmark.training.batches import Batch
from earmark.training.muon import Muon
from earmark.training.recipe import Recipe

LOSSES = ("strong", "weak", "consistency")


class MeanTeacher(nn.Module):
    """A student, and a teacher whose parameters are the student's running average."""

    learning_rate: Tensor
    consistency_weight: Tensor
    teacher_share: Tensor

    def __init__(self, network: Network, recipe: Recipe, sizes: Sequence[int], *, bfloat16: bool = False) -> None:
        """The network is already on its device."""
        super().__init__()
        self.settings, self.autocast, self.device = recipe.training, bfloat16, next(network.parameters()).device
        self.student, self.teacher = network.train(), deepcopy(network).train().requires_grad_(False)
        self.augmenter = Augmenter(recipe.augmentation, network.architecture, sizes).to(self.device)
        # Tensors, since a graph would freeze numbers.
        for name in ("learning_rate", "consistency_weight", "teacher_share"):
            self.register_buffer(name, torch.zeros((), device=self.device), persistent=False)
        self.optimisers = self._optimisers()

    def _optimisers(self) -> list[torch.optim.Optimizer]:
        hidden, outer, vectors = [], [], []
        for name, parameter in self.student.named_parameters():
            if parameter.ndim == 1:
                vectors.append(parameter)
            elif self.settings.optimiser == "muon" and not name.endswith(("head.weight", "logits.weight")):
                hidden.append(parameter)
            else:
                outer.append(parameter)
        rates: dict[str, Any] = {"lr": self.learning_rate, "weight_decay": self.settings.weight_decay}
        groups: list[dict[str, Any]] = [{"params": outer}, {"params": vectors, "weight_decay": 0.0}]
        adam = torch.optim.AdamW(groups, **rates, fused=True, capturable=self.device.type == "cuda")
        return [adam, Muon(hidden, **rates)] if hidden else [adam]

    def schedule(self, step: int, steps: int) -> None:
        """Set the rates for a step, counted from 0."""
        settings, progress = self.settings, step / steps
        fall = (1 + math.cos(math.pi * progress)) / 2 if settings.decay else 1
        self.learning_rate.fill_(settings.learning_rate * _ramp(progress, settings.ramp) * fall)
        self.consistency_weight.fill_(settings.consistency_weight * _ramp(progress, settings.consistency_ramp))
        self.teacher_share.fill_(max(1 / (step + 1), 1 - settings.teacher_decay))

    def forward(self, batch: Batch) -> Tensor:
        """The weighted `LOSSES`."""
        with torch.no_grad():
            batch = self.augmenter.shared(batch)
            guess = Prediction(batch.frames, batch.clips)
            if self.settings.consistency_weight:
                guess = self.predict(self.teacher, self.augmenter.filter(batch.mel))
            batch, guess = self.augmenter.for_student(batch, guess)
        frames, clips = self.predict(self.student, batch.mel)
        disagreement = nn.functional.mse_loss(frames, guess.frames) + nn.functional.mse_loss(clips, guess.clips)
        strong = _cross_entropy(frames, batch.frames, batch.frames_known)
        weak = _cross_entropy(clips, batch.clips, batch.clips_known)
        return torch.stack([strong, self.settings.weak_weight * weak, self.consistency_weight * disagreement])

    def predict(self, network: Network, mel: Tensor) -> Prediction:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.autocast, cache_enabled=False):
            prediction: Prediction = network.crnn(network.front_end.scale(mel))
        return prediction

    def learn(self, losses: Tensor) -> Tensor:
        """Update student and teacher from the result of a forward pass, which is returned detached."""
        losses.sum().backward()
        for optimiser in self.optimisers:
            optimiser.step()
        self.student.zero_grad()
        with torch.no_grad():
            averages: list[Tensor] = list(self.teacher.parameters())
            changes = torch._foreach_sub(list(self.student.parameters()), averages)
            torch._foreach_mul_(changes, self.teacher_share)
            torch._foreach_add_(averages, changes)
        return losses.detach()


def _ramp(progress: float, share: float) -> float:
    return math.exp(-5 * (1 - progress / share) ** 2) if progress < share else 1.0


def _cross_entropy(scores: Tensor, targets: Tensor, known: Tensor) -> Tensor:
    """Written out because torch's own raises on NaN, which on a GPU would end the process without a word of why."""
    losses = targets * (scores + 1e-7).log() + (1 - targets) * (1 - scores + 1e-7).log()
    return -(losses * known).sum() / known.sum().clamp(min=1)
