"""One step of mean-teacher training. Nothing in it waits for the device, so a GPU can replay it as a graph."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from earmark.data.augmentation import Augmenter
from earmark.data.tensors import Batch, Inputs
from earmark.nn.crnn import Prediction
from earmark.nn.network import Network
from earmark.training.cached_encoders import predict
from earmark.training.losses import cross_entropy, linear_head_loss
from earmark.training.muon import Muon
from earmark.training.recipe import FineTuning, Recipe

LOSSES = ("strong", "weak", "consistency")


class MeanTeacher(nn.Module):
    """A student, and a teacher whose parameters are the student's running average."""

    consistency_weight: Tensor
    teacher_share: Tensor

    def __init__(self, network: Network, recipe: Recipe, sizes: Sequence[int], *, bfloat16: bool = False) -> None:
        """The network is already on its device."""
        super().__init__()
        self.settings, self.autocast, self.device = recipe.training, bfloat16, next(network.parameters()).device
        self.student, self.teacher = network.train(), deepcopy(network).train().requires_grad_(False)
        self.augmenter = Augmenter(recipe.augmentation, network.architecture, sizes).to(self.device)
        # Tensors, since a graph would freeze numbers.
        for name in ("consistency_weight", "teacher_share"):
            self.register_buffer(name, torch.zeros((), device=self.device), persistent=False)
        self.rates: dict[float, Tensor] = {}
        """Each learning rate as it stands, by its peak."""
        self.optimisers = self._optimisers(recipe.fine_tuning)

    def _optimisers(self, fine_tuning: FineTuning | None) -> list[torch.optim.Optimizer]:
        peaks = _fine_tuning_rates(self.student, fine_tuning) if fine_tuning else {}
        decay, by_peak = self.settings.weight_decay, dict[float, tuple[list[Tensor], ...]]()
        for name, parameter in self.student.named_parameters():
            outer, vectors, hidden = by_peak.setdefault(peaks.get(parameter, self.settings.learning_rate), ([], [], []))
            is_outer = name.endswith(("head.weight", "logits.weight")) or name.startswith(("head.", "encoders."))
            if parameter.ndim == 1:
                vectors.append(parameter)
            else:
                (hidden if self.settings.optimiser == "muon" and not is_outer else outer).append(parameter)
        groups: list[dict[str, Any]] = []
        muons: list[torch.optim.Optimizer] = []
        for peak, (outer, vectors, hidden) in by_peak.items():
            rate = self.rates[peak] = torch.zeros((), device=self.device)
            groups += [{"params": outer, "lr": rate}, {"params": vectors, "lr": rate, "weight_decay": 0.0}]
            muons += [Muon(hidden, lr=rate, weight_decay=decay)] if hidden else []
        adam = torch.optim.AdamW(groups, weight_decay=decay, fused=True, capturable=self.device.type == "cuda")
        return [adam, *muons]

    def schedule(self, step: int, steps: int) -> None:
        """Set the rates for a step, counted from 0."""
        settings, progress = self.settings, step / steps
        fall = (1 + math.cos(math.pi * progress)) / 2 if settings.decay else 1
        fall = settings.final_rate + (1 - settings.final_rate) * fall
        for peak, rate in self.rates.items():
            rate.fill_(peak * _ramp(progress, settings.ramp) * fall)
        self.consistency_weight.fill_(settings.consistency_weight * _ramp(progress, settings.consistency_ramp))
        self.teacher_share.fill_(max(1 / (step + 1), 1 - settings.teacher_decay))

    def forward(self, batch: Batch) -> Tensor:
        """The weighted `LOSSES`."""
        with torch.no_grad():
            batch = self.augmenter.shared(batch)
            guess = Prediction(batch.frames, batch.clips)
            if self.settings.consistency_weight:
                guess = self.predict(self.teacher, self.augmenter.for_teacher(batch).inputs)
            batch, guess = self.augmenter.for_student(batch, guess)
        frames, clips = self.predict(self.student, batch.inputs, self.augmenter.warp)
        disagreement = nn.functional.mse_loss(frames, guess.frames) + nn.functional.mse_loss(clips, guess.clips)
        strong = cross_entropy(frames, batch.frames, batch.frames_known)
        weak = cross_entropy(clips, batch.clips, batch.clips_known)
        if not self.student.architecture.has_crnn:
            weak = weak + linear_head_loss(Prediction(frames, clips), batch)
        return torch.stack([strong, self.settings.weak_weight * weak, self.consistency_weight * disagreement])

    def predict(self, network: Network, inputs: Inputs, warp: Callable[[Tensor], Tensor] | None = None) -> Prediction:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.autocast, cache_enabled=False):
            return predict(network, inputs, warp)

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


def _fine_tuning_rates(network: Network, settings: FineTuning) -> dict[Tensor, float]:
    """For each parameter that does not learn at the recipe's own rate."""
    layers = [
        (layer, settings.learning_rate * settings.layer_decay**depth)
        for encoder in network.each_encoder()
        for depth, layer in enumerate(reversed(encoder.layers()))
    ]
    if network.architecture.has_crnn:
        layers += [(part, settings.convolution_rate) for part in (network.crnn.pre_convolution, network.crnn.blocks)]
    return {parameter: rate for layer, rate in layers for parameter in layer.parameters()}


def _ramp(progress: float, share: float) -> float:
    return math.exp(-5 * (1 - progress / share) ** 2) if progress < share else 1.0
