"""Pictures of a training run."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from earmark.core.arrays import Floats


def draw_learning_curves(history: Sequence[Mapping[str, float]]) -> Figure:
    """A panel per group of the metrics log, whose keys are `group/name`."""
    keys = [key for key in dict.fromkeys(key for entry in history for key in entry) if "/" in key]
    groups = list(dict.fromkeys(key.partition("/")[0] for key in keys))
    figure = Figure(figsize=(5 * len(groups), 3.5), layout="constrained")
    panels = dict(zip(groups, figure.subplots(1, len(groups), squeeze=False)[0], strict=True))
    for key in keys:
        group, _, name = key.partition("/")
        steps, values = zip(*((entry["step"], entry[key]) for entry in history if key in entry), strict=True)
        panels[group].plot(steps, values, "-" if group == "loss" else "o-", label=name, linewidth=1)
    for group, axes in panels.items():
        axes.set(xlabel="step", ylabel=group, xlim=(0, None), ylim=(0, None))
        axes.legend(frameon=False)
    return figure


def draw_attention(layers: Sequence[Floats]) -> Figure:
    """Each dynamic block's mean kernel weights, given as branch × kernel × bin."""
    branches = len(layers[0])
    figure = Figure(figsize=(1 + 1.8 * len(layers), 1 + 1.5 * branches), layout="constrained")
    panels = figure.subplots(branches, len(layers), sharex=True, sharey=True, squeeze=False)
    for column, layer in enumerate(layers):
        panels[0, column].set_title(f"{layer.shape[2]} bins", fontsize="medium")
        for row, kernels in enumerate(layer):
            panels[row, column].plot((np.arange(layer.shape[2]) + 0.5) / layer.shape[2], kernels.T, ".-", markersize=3)
            panels[row, 0].set_ylabel(f"branch {row + 1}")
    figure.supxlabel("position in the mel range", fontsize="medium")
    figure.suptitle("Mean attention on each of the four basis kernels")
    return figure
