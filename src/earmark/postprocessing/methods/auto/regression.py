"""Linear models for several classes at once, each drawn towards weights that they all share.

A class with many examples follows them, and one with few borrows from the others. The shared weights are drawn towards
a guess in turn, which decides where all classes have few.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.compiled import compiled
from earmark.postprocessing.methods.auto.boxer import sigmoid

_BLOCK = 1024
_ROUNDS = 30
_CLOSE = 0.01
_STRIDE = 2.0
"""The largest mean change of a class's outputs in one round. Newton's method overshoots from afar."""


class Examples(NamedTuple):
    features: Floats
    """Example × feature. The first feature is 1."""
    targets: Floats
    """Float32."""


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
    columns = [np.ascontiguousarray(features.T, np.float32) for features, _ in classes]
    outputs = [np.zeros(len(targets), np.float32) for _, targets in classes]
    for _ in range(rounds):
        curvatures, aims = np.zeros((len(classes), size, size)), np.zeros((len(classes), size))
        for label, (_, targets) in enumerate(classes):
            _add_moments(columns[label], *loss(outputs[label], targets), curvatures[label], aims[label])
        aims += np.einsum("cij,cj->ci", curvatures, weights)
        inverses = np.linalg.inv(curvatures + ties)
        alone = np.einsum("cij,cj->ci", inverses, aims)
        shared = np.linalg.solve(
            prior.to_guess * np.eye(size) + (ties - ties @ inverses @ ties).sum(axis=0),
            prior.to_guess * prior.guess + ties @ alone.sum(axis=0),
        )
        change = alone + inverses @ ties @ shared - weights
        moves = [np.einsum("fe,f->e", *operands) for operands in zip(columns, change.astype(np.float32), strict=True)]
        moved = max(float(np.abs(move).sum()) / max(len(move), 1) for move in moves)
        share = 1 / max(moved / _STRIDE, 1)
        weights += share * change
        outputs = [before + share * move for before, move in zip(outputs, moves, strict=True)]
        if moved < _CLOSE:
            break
    return weights


@compiled(_nrt=False, fastmath=True)
def _add_moments(columns: Floats, pulls: Floats, shares: Floats, curvature: Floats, slope: Floats) -> None:
    """Two matrix products. BLAS would start threads of its own in each fold's, and take ten times as long."""
    for start in range(0, len(pulls), _BLOCK):
        pull, share = pulls[start : start + _BLOCK], shares[start : start + _BLOCK]
        for row in range(len(columns)):
            first, total = columns[row, start : start + _BLOCK], np.float32(0)
            for example in range(len(first)):
                total += first[example] * pull[example]
            slope[row] += total
            for column in range(row + 1):
                second, total = columns[column, start : start + _BLOCK], np.float32(0)
                for example in range(len(first)):
                    total += first[example] * second[example] * share[example]
                curvature[row, column] += total
                curvature[column, row] = curvature[row, column]
