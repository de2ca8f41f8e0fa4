import numpy as np

from earmark import Events


def test_rows_come_in_order_however_close_their_onsets():
    random = np.random.default_rng(0)
    onsets = random.choice([0, 1, 1 + 1e-9, 2.5, 4e6], 500) + random.choice([0, 0.001], 500)
    columns = random.integers(5, size=500), onsets, onsets + random.integers(1, 3, 500), random.integers(2, size=500)
    events = Events.from_columns(*columns, recordings=list("abcde"), classes=["x", "y"], confidences=np.arange(500))
    assert events.confidences.tolist() == np.lexsort(columns[::-1]).tolist()
