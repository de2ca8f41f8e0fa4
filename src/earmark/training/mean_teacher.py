"""One step of mean-teacher training. Nothing in it waits for the device, so a GPU can replay it as a graph."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from earmark.core.inputs import FrameLoss
from earmark.data.augmentation import Augmenter
from earmark.data.tensors import Batch, Inputs
from earmark.data.windows import LabelKind
from earmark.nn.crnn import Prediction
from earmark.nn.field import Logits
from earmark.nn.network import Network
from earmark.training import self_training
from earmark.training.cached_encoders import encode
from earmark.training.losses import cross_entropy, field_loss, linear_head_loss
from earmark.training.muon import Muon
from earmark.training.recipe import FineTuning, Recipe
from earmark.training.self_training import PseudoLabels

LOSSES = ("strong", "weak", "consistency")


class MeanTeacher(nn.Module):
    """A student, and a teacher whose parameters are the student's running average."""

    consistency_weight: Tensor
    teacher_share: Tensor

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        sizes: Sequence[int],
        *,
        bfloat16: bool = False,
        pseudo_labels: PseudoLabels | None = None,
        loss: FrameLoss | None = None,
    ) -> None:
        """The network is already on its device. With `pseudo_labels`, a field network learns from unlabelled clips.

        `loss` takes the place of the one on frames.
        """
        super().__init__()
        self.version, self.pseudo_labels, self.loss = recipe.version, pseudo_labels, loss
        self.unlabelled = slice(sum(sizes[: LabelKind.UNLABELLED]), sum(sizes[: LabelKind.UNLABELLED + 1]))
        self.settings, self.autocast, self.device = recipe.training, bfloat16, next(network.parameters()).device
        self.student, self.teacher = network.train(), network.copy().train().requires_grad_(False)
        self.teacher.train(not pseudo_labels)  # a few unlabelled clips would give poor statistics for batch norm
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
        if self.student.architecture.is_field:
            self.consistency_weight.fill_(settings.self_training_weight * self_training.ramp(progress))
        else:
            self.consistency_weight.fill_(settings.consistency_weight * _ramp(progress, settings.consistency_ramp))
        self.teacher_share.fill_(max(1 / (step + 1), 1 - settings.teacher_decay))

    def forward(self, batch: Batch) -> Tensor:
        """The weighted `LOSSES`."""
        with torch.no_grad():
            batch = self.augmenter.shared(batch)
        strong, weak, unlabelled = (self._field_losses if self.student.architecture.is_field else self._losses)(batch)
        return torch.stack([strong, self.settings.weak_weight * weak, self.consistency_weight * unlabelled])

    def _losses(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        with torch.no_grad():
            guess = Prediction(batch.frames, batch.clips)
            if self.settings.consistency_weight:
                guess = self.predict(self.teacher, self.augmenter.for_teacher(batch).inputs)
            batch, guess = self.augmenter.for_student(batch, guess)
        frames, clips = self.predict(self.student, batch.inputs, self.augmenter.warp)
        disagreement = nn.functional.mse_loss(frames, guess.frames) + nn.functional.mse_loss(clips, guess.clips)
        strong = (self.loss or cross_entropy)(frames, batch.frames, batch.frames_known)
        weak = cross_entropy(clips, batch.clips, batch.clips_known)
        if self.student.encoders and not self.student.architecture.has_crnn:
            weak = weak + linear_head_loss(Prediction(frames, clips), batch)
        return strong, weak, disagreement

    def _field_losses(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        rows = self.unlabelled
        with torch.no_grad():
            if self.pseudo_labels:
                teacher = self._logits(self.teacher, Inputs(*(part[rows] for part in batch.inputs)))
                targets, known = batch.frames.clone(), batch.frames_known.clone()
                targets[rows], known[rows] = self.pseudo_labels(teacher, self.consistency_weight)
                batch = batch._replace(frames=targets, frames_known=known)
            batch, _ = self.augmenter.for_student(batch, Prediction(batch.frames, batch.clips))
            labelled = batch.frames_known.clone()
            labelled[rows] = 0
        logits = self._logits(self.student, batch.inputs, self.augmenter.warp)
        weak = cross_entropy(logits.prediction().clips, batch.clips, batch.clips_known)
        guessed = torch.zeros_like(weak)
        if self.pseudo_labels:
            known = batch.frames_known[rows]
            # By the share that is known, so that a lone guess does not weigh as much as a batch of them.
            guessed = field_loss(Logits(*(part[rows] for part in logits)), batch.frames[rows], known) * known.mean()
        if self.loss:
            return self.loss(logits.prediction().frames, batch.frames, labelled), weak, guessed
        return field_loss(logits, batch.frames, labelled), weak, guessed

    def predict(self, network: Network, inputs: Inputs, warp: Callable[[Tensor], Tensor] | None = None) -> Prediction:
        return network.classify(self._encode(network, inputs, warp), inputs.opinions)

    def _logits(self, network: Network, inputs: Inputs, warp: Callable[[Tensor], Tensor] | None = None) -> Logits:
        return network.logits(self._encode(network, inputs, warp), inputs.opinions)

    def _encode(self, network: Network, inputs: Inputs, warp: Callable[[Tensor], Tensor] | None) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.autocast, cache_enabled=False):
            return encode(network, inputs, warp)

    def learn(self, losses: Tensor) -> Tensor:
        """Update student and teacher from the result of a forward pass, which is returned detached."""
        losses.sum().backward()
        for optimiser in self.optimisers:
            optimiser.step()
        self.student.zero_grad()
        with torch.no_grad():
            averages = self._averaged(self.teacher)
            changes = torch._foreach_sub(self._averaged(self.student), averages)
            torch._foreach_mul_(changes, self.teacher_share)
            torch._foreach_add_(averages, changes)
        return losses.detach()

    def _averaged(self, network: Network) -> list[Tensor]:
        statistics = (buffer for name, buffer in network.named_buffers() if "running" in name)
        return [*network.parameters(), *(statistics if self.pseudo_labels else ())]


def _fine_tuning_rates(network: Network, settings: FineTuning) -> dict[Tensor, float]:
    """For each parameter that does not learn at the recipe's own rate."""
    layers = [
        (layer, settings.learning_rate * settings.layer_decay**depth)
        for encoder in network.each_encoder()
        for depth, layer in enumerate(reversed(encoder.layers()))
    ]
    if network.architecture.has_crnn:
        convolutions = (part for name, part in network.crnn.named_children() if name in ("pre_convolution", "blocks"))
        layers += [(part, settings.convolution_rate) for part in convolutions]
    return {parameter: rate for layer, rate in layers for parameter in layer.parameters()}


def _ramp(progress: float, share: float) -> float:
    return math.exp(-5 * (1 - progress / share) ** 2) if progress < share else 1.0
