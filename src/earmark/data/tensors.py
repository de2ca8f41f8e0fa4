"""What a network reads in training, and a batch of that with its targets."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from earmark.nn.network import ABSENT


class Inputs(NamedTuple):
    """Each is clip × time × channel."""

    mel: Tensor = ABSENT
    embeddings: Tensor = ABSENT
    """The frozen encoders' vectors, one for each output frame."""
    audio: Tensor = ABSENT
    """For encoders that are fine-tuned. Always a whole window, though the others may cover only its first part."""
    opinions: Tensor = ABSENT
    """A classifier's log-probabilities of the classes, for each output frame."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(part.to(device).float() for part in self))


class Batch(NamedTuple):
    """Strongly labelled clips, then weakly labelled, unlabelled and negative ones.

    A loss counts where `known` says, from 0 to 1.
    """

    mel: Tensor
    frames: Tensor
    frames_known: Tensor
    clips: Tensor
    clips_known: Tensor
    embeddings: Tensor = ABSENT
    audio: Tensor = ABSENT
    opinions: Tensor = ABSENT

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.mel, self.embeddings, self.audio, self.opinions)
