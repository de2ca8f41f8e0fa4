"""Linear models for several classes at once, each drawn towards weights that they all share.

A class with many examples follows them, and one with few borrows from the others. The shared weights are drawn towards
a guess in turn, which decides where all classes have few.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from earmark.boxing.auto import sigmoid
from earmark.core.arrays import Floats

_ROUNDS = 30
_CLOSE = 0.01
_STRIDE = 2.0
"""The largest mean change of a class's outputs in one round. Newton's method overshoots from afar."""


class Examples(NamedTuple):
    features: Floats
    """Example × feature. The first feature is 1."""
    targets: Floats


class Prior(NamedTuple):
    """Ridge penalties."""

    guess: Floats
    to_guess: float
    """On the shared weights' distance from the guess."""
    to_shared: float
    """On a class's distance from the shared weights."""
    constant_to_shared: float
    """The same, for the first weight."""


Loss = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""From outputs and targets, each example's pull on its output and its weight: minus the slope, and the curvature."""


def logistic(outputs: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Outputs are log-odds, and targets from 0 to 1."""
    chances = sigmoid(outputs)
    return targets - chances, chances * (1 - chances)


def robust(width: float) -> Loss:
    """Least squares in which errors well beyond `width` count for nothing."""

    def loss(outputs: Floats, targets: Floats) -> tuple[Floats, Floats]:
        weights = np.exp(-0.5 * ((targets - outputs) / width) ** 2)
        return weights * (targets - outputs), weights

    return loss


def fit(classes: Sequence[Examples], loss: Loss, prior: Prior, *, rounds: int = _ROUNDS) -> Floats:
    """Class × feature, by Newton's method. Each round solves for the shared weights with the classes' eliminated."""
    size = len(prior.guess)
    ties = np.diag([prior.constant_to_shared, *[prior.to_shared] * (size - 1)])
    weights = np.zeros((len(classes), size))
    curvatures, aims = np.empty((len(classes), size, size)), np.empty((len(classes), size))
    for _ in range(rounds):
        for label, (features, targets) in enumerate(classes):
            pulls, shares = loss(features @ weights[label].astype(features.dtype), targets)
            curvatures[label] = (features.T * shares) @ features
            aims[label] = curvatures[label] @ weights[label] + pulls @ features
        inverses = np.linalg.inv(curvatures + ties)
        alone = np.einsum("cij,cj->ci", inverses, aims)
        shared = np.linalg.solve(
            prior.to_guess * np.eye(size) + (ties - ties @ inverses @ ties).sum(axis=0),
            prior.to_guess * prior.guess + ties @ alone.sum(axis=0),
        )
        change = alone + inverses @ ties @ shared - weights
        moved = max(
            float(np.abs(features @ own.astype(features.dtype)).sum()) / max(len(features), 1)
            for (features, _), own in zip(classes, change, strict=True)
        )
        weights += change / max(moved / _STRIDE, 1)
        if moved < _CLOSE:
            break
    return weights
