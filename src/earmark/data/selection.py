"""Which windows validate, which are cached, and how often each is drawn."""

import hashlib
import logging
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from earmark.core.arrays import Bools, Floats, Ints
from earmark.core.events import count_examples
from earmark.data.windows import LabelKind, Windows

log = logging.getLogger(__name__)

HELD_OUT = 0.2
FEW_RECORDINGS = 3
"""With fewer labelled recordings than this, stretches of them are held out instead."""
FEW_EVENTS = 10
"""Of a class, too few to judge a model by."""


def signatures(windows: Windows) -> dict[int, str]:
    """For each labelled recording, a text that any copy of its file shares and that tells nothing else of it."""

    def signature(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.sha256(b"%d " % path.stat().st_size + file.read(1 << 20)).hexdigest()[:12]

    owners = np.unique(windows.owners[windows.kinds != LabelKind.UNLABELLED]).tolist()
    return {owner: signature(Path(windows.labels.recordings[owner])) for owner in owners}


def hold_out(
    windows: Windows, signatures: Mapping[int, str] | None = None, heard: Collection[str] = (), *, sparing: bool = False
) -> tuple[Windows, Windows]:
    """Training and validation windows. Whole recordings are held out, so that each class is on both sides if it can.

    Recordings with one signature stay together. Those that the starting model has `heard` are the last resort. Being
    `sparing` leaves half of the others to train on, and holds nothing out where every class has only a few events.
    """
    if sparing and len(windows.labels) and count_examples(windows.labels).max() < FEW_EVENTS:
        return windows, windows[:0]
    kind = LabelKind.STRONG if len(windows.labels) else LabelKind.WEAK
    eligible = windows.kinds == kind
    originals, first = np.arange(len(windows.labels.recordings)), dict[str, int]()
    for owner, signature in (signatures or {}).items():
        originals[owner] = first.setdefault(signature, owner)
    groups = recordings = originals[windows.owners]
    if in_stretches := len(np.unique(groups[eligible])) < FEW_RECORDINGS:
        groups = (np.cumsum(eligible) - 1) * 10 // max(eligible.sum(), 1)
    names, groups = np.unique(np.where(eligible, groups, -1), return_inverse=True)
    in_window, label = windows.presence
    counts = np.zeros((len(names), len(windows.labels.classes) + 1))
    np.add.at(counts, (groups[in_window], label), 1)
    counts[:, -1] = np.bincount(groups)
    counts[names < 0] = 0

    order = np.random.default_rng(0).permutation(np.flatnonzero(names >= 0))
    familiar = groups[np.isin(recordings, [first[signature] for signature in heard if signature in first])]
    fresh = order[~np.isin(order, familiar)]
    if sparing and len(familiar):  # or the figures would be those of a model that had learned nothing new
        fresh = fresh[np.argsort(-counts[fresh, :-1].sum(axis=1), kind="stable")][len(fresh) > 1 :: 2]
    if not (held := _choose(counts, fresh)).any():
        if not (held := _choose(counts, order)).any():
            return windows, windows[:0]
        log.warning("The starting model was trained on the held-out recordings, so their figures flatter it.")
    if in_stretches:
        log.warning("With so few labelled recordings, stretches of them are held out. Expect less on new recordings.")
    validating = held[groups]
    others = np.isin(recordings, recordings[validating]) & ~eligible  # unreviewed parts of held-out recordings
    return windows[~validating & ~others], windows[validating]


def _choose(counts: Floats, order: Ints) -> Bools:
    """Each group in turn is held out if that brings the classes' held-out shares nearer to the aim.

    `counts` has each group's windows with each class, then all its windows. If no event can be spared, none is chosen.
    """
    totals = counts.sum(axis=0)
    shares, held, reached = counts / totals.clip(min=1), np.zeros(len(counts), bool), np.zeros(len(totals))

    def distance(reached: Floats) -> float:
        return float(((reached - HELD_OUT) ** 2 + 0.1 * (reached == 0))[totals > 0].sum())

    for group in order:
        after = reached + shares[group]
        if after.max() < 1 - 1e-9 and (distance(after) < distance(reached) or not reached[:-1].any()):
            held[group], reached = True, after
    return held if reached[:-1].any() else np.zeros_like(held)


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
