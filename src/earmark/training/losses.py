"""The supervised losses, each counted only where a label is known."""

import torch
from torch import Tensor

from earmark.data.tensors import Batch
from earmark.nn.crnn import Prediction


def cross_entropy(scores: Tensor, targets: Tensor, known: Tensor) -> Tensor:
    """Written out because torch's own raises on NaN, which on a GPU would end the process without a word of why."""
    losses = targets * (scores + 1e-7).log() + (1 - targets) * (1 - scores + 1e-7).log()
    return -(losses * known).sum() / known.sum().clamp(min=1)


def linear_head_loss(prediction: Prediction, batch: Batch) -> Tensor:
    """A linear head's frame and clip layers share nothing, so each must also learn from the other's labels."""
    frames, clips = prediction
    pooled = frames.square().sum(1) / (frames.sum(1) + 1e-7)  # linear softmax (Wang et al. 2019)
    present = (batch.frames * batch.frames_known).amax(1)
    known = torch.maximum(batch.frames_known.amin(1), present)
    return cross_entropy(pooled, batch.clips, batch.clips_known) + cross_entropy(clips, present, known)
