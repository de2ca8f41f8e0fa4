"""What training reports."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Trained:
    """Where the model is, and how each seed's run did."""

    folder: Path
    runs: list[dict[str, Any]]
    """Each run's provenance, as its model stores it."""
    best: int
    """The run that validated best, which is the model in `folder`."""

    @property
    def held_out(self) -> dict[str, Any]:
        """The model's `figures`, their `per_class` values, the `events` behind them and the `interval` of `iou_f1`.

        The figures are empty where nothing could be held out. A run from another model adds their `comparison`, and
        test data the paper's figures as `test`.
        """
        return dict(self.runs[self.best]["held_out"])

    def over_seeds(self) -> dict[str, dict[str, float]]:
        """The mean, standard deviation and best of each figure."""
        rows: dict[str, list[float]] = {}
        for run in self.runs:
            for part, figures in {"held-out": run["held_out"]["figures"], **run["held_out"].get("test", {})}.items():
                for metric, figure in figures.items():
                    rows.setdefault(f"{part} {metric}", []).append(figure)
        return {
            name: {"mean": float(np.mean(values)), "sd": float(np.std(values)), "best": max(values)}
            for name, values in rows.items()
        }
