"""Learning from unlabelled audio by the events that the teacher finds there.

Where the teacher finds nothing, the audio may still hold sounds that it has not learned, so that teaches nothing.
Pulling the student towards such scores, as a consistency loss does, makes a model with few labels deaf.

Nothing then checks the teacher's false alarms, which would breed in a season of wind and other species. So this goes
ahead only if most of the unlabelled audio holds the sounds.
"""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from earmark.data.windows import Windows
from earmark.nn.field import Logits

FOUND = 0.4
"""The peak from which the teacher has found an event."""
SURE = 0.9
"""A clip teaches only if it has a peak this high."""
BUSY = 0.1
"""The share of a clip that events must cover for it to count as holding the sounds."""
START = 0.25
"""The share of the run in which the teacher learns from the labels alone."""
_REACH = 2
"""How far around a found event the teacher's word counts, in the labelled events' mean length."""
_RATE = 0.05


def ramp(progress: float) -> float:
    """The loss's weight. At first the teacher knows too little to be followed."""
    return float(np.interp(progress, (START, START + 0.15), (0, 1)))


class PseudoLabels(nn.Module):
    """Left alone, the likeliest class would take over and events would shrink. So the classes' shares and the events'
    mean length are held near those of the labels (distribution alignment, Berthelot et al. 2020)."""

    prior: Tensor
    average: Tensor
    edge: Tensor
    """The share of its peak at which an event ends."""
    busy: Tensor
    """The share of clips that hold the sounds, as the teacher judged before it learned from them."""

    def __init__(self, length: float, counts: Tensor) -> None:
        """`length` is the labelled events' mean in frames, and `counts` has each class's number of them."""
        super().__init__()
        self.length = length
        self.register_buffer("prior", counts.sqrt() / counts.sqrt().sum())
        self.register_buffer("average", self.prior.clone())
        self.register_buffer("edge", torch.tensor(0.5))
        self.register_buffer("busy", torch.tensor(0.0))

    @classmethod
    def of(cls, windows: Windows) -> Self:
        labels = windows.labels
        length = np.mean(labels.offsets - labels.onsets) / windows.frame_length
        counts = np.bincount(labels.labels, minlength=len(labels.classes)).clip(min=1)
        return cls(float(np.clip(length, 1, windows.architecture.frames)), torch.from_numpy(counts).float())

    def forward(self, teacher: Logits, started: Tensor) -> tuple[Tensor, Tensor]:
        """Frame targets, and how much each counts. `started` is 0 until this loss sets in."""
        presence, reach = teacher.presence.sigmoid(), round(_REACH * self.length)
        peaks = nn.functional.max_pool1d(presence.mT, 2 * reach + 1, 1, reach).mT
        busy = ((presence > 0.5).float().mean(1) > BUSY).float().mean()
        self.busy.lerp_(busy, _RATE * (started == 0))
        known = ((peaks > FOUND) & (presence.amax(1, keepdim=True) > SURE)).float()
        present = (presence > peaks * self.edge) * known
        changes = present.diff(dim=1).abs()
        length = (present.sum() + self.length) / (changes.sum() / 2 + 1)
        self.edge.add_(_RATE / 2 * (length / self.length).log()).clamp_(0.1, 0.7)

        # An event has one class, so each run of frames gets their mean.
        runs = nn.functional.pad(changes.cumsum(1), (0, 0, 1, 0))
        together = (runs == runs.mT).float()
        shares = together @ teacher.classes.softmax(2) / together.sum(2, keepdim=True)
        self.average.lerp_(((shares * present).sum((0, 1)) + self.average) / (present.sum() + 1), _RATE)
        sharpened = (shares * self.prior / (self.average + 1e-6) + 1e-6).square()
        return present * sharpened / sharpened.sum(2, keepdim=True), (known * (self.busy > 0.5)).expand_as(sharpened)
