"""Pictures of metrics: PSD-ROC curves, and methods side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError

Staircase = tuple[Floats, Floats]
"""False alarms an hour, and the recall that holds from each on."""
Spread = tuple[float, float, float]
"""Mean, lowest and highest."""


def draw_psd_roc(overall: Mapping[str, Staircase], per_class: Mapping[str, Mapping[str, Staircase]]) -> Figure:
    """A panel per PSDS, with its overall curve over those of the classes (given by class, then PSDS)."""
    if not overall:
        raise EarmarkError("the picture is of PSDS curves, and no PSDS was measured")
    figure = Figure(figsize=(7 * len(overall), 4.5), layout="constrained")
    for axes, (name, curve) in zip(figure.subplots(1, len(overall), squeeze=False)[0], overall.items(), strict=True):
        classes = {label: curves[name] for label, curves in per_class.items() if name in curves}
        for label, class_curve in classes.items():
            axes.step(
                *class_curve, where="post", linewidth=1, alpha=0.7, label=f" {label}" if len(classes) <= 20 else None
            )
        axes.step(*curve, where="post", color="black", linewidth=2.5, label=" overall")
        _finish_curves(axes, name)
    return figure


def draw_comparison(
    figures: Mapping[str, Mapping[str, Spread]], curves: Mapping[str, Mapping[str, Staircase]]
) -> Figure:
    """Each method's PSDS1 and collar F1, and their PSD-ROC curves. Both arguments go by method, then metric."""
    figure = Figure(figsize=(14, 4.5), layout="constrained")
    psds, f1, roc = figure.subplots(1, 3, width_ratios=(1, 1, 1.6))
    methods, colours = list(figures), [f"C{index}" for index in range(len(figures))]
    psds.bar(methods, [spreads["psds1"][0] for spreads in figures.values()], color=colours, alpha=0.35)
    _bars(psds, methods, colours, [spreads["psds1_non_oracle"] for spreads in figures.values()])
    psds.set_title("Non-oracle PSDS1 (pale: PSDS1)")
    _bars(f1, methods, colours, [spreads["collar_f1"] for spreads in figures.values()])
    f1.set_title("Collar F1")
    for method, colour in zip(methods, colours, strict=True):
        roc.step(*curves[method]["psds1"], where="post", color=colour, alpha=0.5, linestyle=":")
        roc.step(*curves[method]["psds1_non_oracle"], where="post", color=colour, label=method)
    _finish_curves(roc, "Non-oracle PSD-ROC (dotted: with the oracle's thresholds)")
    return figure


def _bars(axes: Axes, methods: Sequence[str], colours: Sequence[str], spreads: Sequence[Spread]) -> None:
    mean, lowest, highest = np.array(spreads).T
    bars = axes.bar(methods, mean, yerr=np.abs([mean - lowest, highest - mean]), color=colours, capsize=3)
    axes.bar_label(bars, fmt="%.3f", label_type="center", color="white")


def _finish_curves(axes: Axes, title: str) -> None:
    axes.set(xlabel="Effective false alarms an hour", ylabel="Recall")
    axes.set_title(title, parse_math=False)
    axes.margins(x=0)
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.3)
    for text in axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False).get_texts():
        text.set_parse_math(False)
