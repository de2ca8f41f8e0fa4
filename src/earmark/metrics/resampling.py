"""Folds and bootstrap draws, as weights per recording. Recordings of one group, such as a site, stay together."""

from collections.abc import Mapping

import numpy as np

from earmark.core.arrays import Ints
from earmark.core.errors import EarmarkError, some_of
from earmark.core.names import match_recordings, recording_id
from earmark.metrics.truth import Truth

Groups = Mapping[str, str] | None
"""Each recording's group."""


def units_of(truth: Truth, groups: Groups) -> Ints:
    """Each labelled recording's rank by name, or its group's. The others have -1."""
    names = [name for name in truth.names if name]
    if groups is None:
        keys = [(recording_id(name), name) for name in names]
    else:
        found, listed = match_recordings(names, list(groups)), list(groups.values())
        if missing := [name for name, index in zip(names, found, strict=True) if index < 0]:
            raise EarmarkError(f"there is no group for {len(missing)} recordings: {some_of(missing, 3)}")
        keys = [(str(listed[index]), "") for index in found]
    rank = {key: position for position, key in enumerate(sorted(set(keys)))}
    units = np.full(len(truth.names), -1)
    units[[bool(name) for name in truth.names]] = [rank[key] for key in keys]
    return units


def bootstrap_weights(units: Ints, draws: int, seed: int) -> Ints:
    """The whole set, followed by draws of as many units as it has, with replacement."""
    if draws < 2 or seed < 0:
        raise EarmarkError("a bootstrap needs at least 2 draws (1000 is usual), and a seed of 0 or more")
    if (count := int(units.max()) + 1) < 2:
        raise EarmarkError("a bootstrap draws whole recordings or groups, so it needs at least two")
    random = np.random.default_rng(seed)
    weights = np.ones((draws + 1, len(units)), np.int32)
    for draw in weights[1:]:
        draw[:] = np.bincount(random.integers(count, size=count), minlength=count)[units]
    return weights
