"""The supervised losses, each counted only where a label is known."""

from functools import partial

import torch
from torch import Tensor, nn

from earmark.data.tensors import Batch
from earmark.nn.crnn import Prediction
from earmark.nn.field import Logits, linear_softmax

_SIGMOID_WEIGHT = 0.5


def cross_entropy(scores: Tensor, targets: Tensor, known: Tensor) -> Tensor:
    """Written out because torch's own raises on NaN, which on a GPU would end the process without a word of why."""
    losses = targets * (scores + 1e-7).log() + (1 - targets) * (1 - scores + 1e-7).log()
    return -(losses * known).sum() / known.sum().clamp(min=1)


def field_loss(logits: Logits, targets: Tensor, known: Tensor) -> Tensor:
    """Per reviewed frame: whether any class sounds, and where one does, which."""
    entropy = partial(nn.functional.binary_cross_entropy_with_logits, reduction="none")
    targets = targets * (known > 0)
    present = targets.sum(2, keepdim=True).clamp(max=1)
    presence_known = torch.maximum(known.amin(2, keepdim=True), (known * (targets > 0)).amax(2, keepdim=True))
    whether = entropy(logits.presence, present) * presence_known
    # The softmax ranks the classes however many there are, and the sigmoids say how many of them sound.
    ranked = -targets / targets.sum(2, keepdim=True).clamp(min=1e-6) * logits.classes.log_softmax(2)
    each = entropy(logits.classes, targets / present.clamp(min=1e-6)) * known
    which = present * (ranked * presence_known + _SIGMOID_WEIGHT * each)
    # A rejected box, or a class that tags leave out, says nothing of whether another class sounds.
    absent = -(1 - logits.prediction().frames + 1e-7).log() * (known - presence_known).clamp(min=0)
    return (whether.sum() + which.sum() + absent.sum()) / known.amax(2).sum().clamp(min=1)


def linear_head_loss(prediction: Prediction, batch: Batch) -> Tensor:
    """A linear head's frame and clip layers share nothing, so each must also learn from the other's labels."""
    frames, clips = prediction
    present = (batch.frames * batch.frames_known).amax(1)
    known = torch.maximum(batch.frames_known.amin(1), present)
    return cross_entropy(linear_softmax(frames), batch.clips, batch.clips_known) + cross_entropy(clips, present, known)
