"""Ragged data as one flat array plus bounds: part i is `flat[bounds[i]:bounds[i + 1]]`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def bounds_of(lengths: ArrayLike) -> Ints:
    """The bounds of parts with these lengths."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def rows_of(bounds: Ints, parts: Ints) -> Ints:
    """The flat positions of the chosen parts, one part after another."""
    starts, lengths = bounds[parts], bounds[parts + 1] - bounds[parts]
    return np.arange(lengths.sum()) + np.repeat(starts - bounds_of(lengths)[:-1], lengths)


def as_array(values: Any) -> NDArray[Any]:
    """An array from a list, an array or a tensor on any device, without importing torch."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if values.element_size() < 4:  # numpy has no bfloat16
            values = values.float()
    return np.asarray(values)
