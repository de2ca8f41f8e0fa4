"""Which windows validate, which are cached, and how often each is drawn."""

import logging

import numpy as np

from earmark.core.arrays import Bools, Floats
from earmark.core.errors import EarmarkError
from earmark.training.windows import Kind, Windows

log = logging.getLogger(__name__)

HELD_OUT = 0.2
FEW_RECORDINGS = 3
"""With fewer labelled recordings than this, stretches of them are held out instead."""


def hold_out(windows: Windows) -> tuple[Windows, Windows]:
    """Training and validation windows. Whole recordings are held out, so that each class is on both sides if it can."""
    kind = Kind.STRONG if len(windows.labels) else Kind.WEAK
    eligible = windows.kinds == kind
    groups = windows.owners
    if len(np.unique(groups[eligible])) < FEW_RECORDINGS:
        log.warning("With so few labelled recordings, stretches of them are held out. Expect less on new recordings.")
        groups = (np.cumsum(eligible) - 1) * 10 // max(eligible.sum(), 1)
    names, groups = np.unique(np.where(eligible, groups, -1), return_inverse=True)
    in_window, label = windows.presence
    counts = np.zeros((len(names), len(windows.labels.classes) + 1))
    np.add.at(counts, (groups[in_window], label), 1)
    counts[:, -1] = np.bincount(groups)
    counts[names < 0] = 0

    # Each group in turn is held out if that brings the classes' held-out shares nearer to the aim.
    totals = counts.sum(axis=0)
    shares, held, reached = counts / totals.clip(min=1), np.zeros(len(names), bool), np.zeros(len(totals))

    def distance(reached: Floats) -> float:
        return float(((reached - HELD_OUT) ** 2 + 0.1 * (reached == 0))[totals > 0].sum())

    for group in np.random.default_rng(0).permutation(np.flatnonzero(names >= 0)):
        after = reached + shares[group]
        if after.max() < 1 - 1e-9 and (distance(after) < distance(reached) or not reached[:-1].any()):
            held[group], reached = True, after
    if not reached[:-1].any():
        raise EarmarkError("there are too few labels to hold any out: label a class in at least two recordings")
    validating = held[groups]
    others = np.isin(windows.owners, windows.owners[validating]) & ~eligible  # unreviewed parts of held-out recordings
    return windows[~validating & ~others], windows[validating]


def draw_weights(windows: Windows) -> Floats:
    """A window counts by the square root of its rarest class's rarity. Those without events get a third at most."""
    in_window, label = windows.presence
    weights = np.zeros(len(windows))
    np.maximum.at(weights, in_window, np.bincount(label)[label] ** -0.5)
    if not weights.any():
        return np.ones(len(windows))
    empty = weights == 0
    weights[empty] = min(weights[~empty].min(), weights.sum() / 2 / max(empty.sum(), 1))
    return weights


def sample(windows: Windows, limit: int) -> Bools:
    """At most `limit` of the windows, favouring those that training would draw often."""
    keep = np.zeros(len(windows), bool)
    keys = np.random.default_rng(0).exponential(size=len(windows)) / draw_weights(windows)
    keep[np.argsort(keys)[:limit]] = True
    return keep
