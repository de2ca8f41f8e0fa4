"""Sorting events by recording, onset, offset and class."""

from typing import Any

import numpy as np

from earmark.core.arrays import Floats, Ints


def row_order(owners: Ints, onsets: Floats, offsets: Floats, labels: Ints) -> Ints:
    """What `np.lexsort` gives, without the sort for rows that are in order already, as those of a table usually are."""
    keys = labels, offsets, onsets, owners
    in_order: Any = True
    for key in keys:
        in_order = (key[:-1] < key[1:]) | ((key[:-1] == key[1:]) & in_order)
    if in_order.all():
        return np.arange(len(owners))
    # One sort of a rough key settles nearly all rows, at a fifth of the cost. Only those that it ties need the rest.
    rough = owners.astype(np.int64) << 40 | (onsets * 1e5).clip(0, 2**40 - 1).astype(np.int64)
    order = np.argsort(rough)
    ties = np.diff(rough[order]) == 0
    tied = np.append(ties, False) | np.append(False, ties)
    rows = np.sort(order[tied])
    order[tied] = rows[np.lexsort([key[rows] for key in keys])]
    return order
