"""`earmark evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import earmark
from earmark.cli.figures import print_json, print_table

if TYPE_CHECKING:
    from earmark.metrics.results import Evaluation

_PER_CLASS = ("psds1", "psds2", "collar_f1", "intersection_f1", "segment_f1", "clip_f1")


def run(
    predictions: Path,
    /,
    *,
    truth: Path,
    durations: Path | None = None,
    reviewed: Path | None = None,
    metrics: Annotated[list[str] | None, Parameter(alias="--metric", consume_multiple=True)] = None,
    params: str | None = None,
    threshold: float | None = None,
    candidates: bool = False,
    subset: bool = False,
    bootstrap: int = 0,
    groups: Path | None = None,
    group_by: str = "group",
    seed: int = 0,
    against: Path | None = None,
    against_params: str | None = None,
    confusion: bool = False,
    plot: Path | None = None,
    json: bool = False,
) -> None:
    """Measure scores or events against the truth.

    Parameters
    ----------
    predictions
        Frame scores, a table of boxes or events, or a folder with a table of detections per threshold.
    truth
        The true events: a table, or a folder of label files.
    durations
        A table of each recording's seconds, or the folder of audio.
    reviewed
        A table of the stretches that were reviewed. Only those count.
    metrics
        Names such as psds1, collar_f1_best or segment_f1:length=0.5. By default, the usual ones.
    params
        Post-processing to apply to scores: a file from `earmark tune`, or a model.
    threshold
        One decision threshold for all classes, in place of the tuned ones or 0.5.
    candidates
        The table holds every box, and not only those above a threshold.
    subset
        Pass over true recordings that have no predictions.
    bootstrap
        Draws for 90% intervals, such as 1000.
    groups
        A table of recordings and their groups, such as sites. The bootstrap then draws groups.
    group_by
        That table's column.
    seed
        Of the draws.
    against
        A second system's predictions, to compare by a paired bootstrap.
    against_params
        The second system's post-processing.
    confusion
        Also count which classes are taken for which.
    plot
        A picture (.png, .pdf or .svg) to draw the PSD-ROC curves in.
    json
        Print one JSON object.
    """
    # Commas separate names too, except among a name's options.
    metrics = metrics and [name for given in metrics for name in ([given] if ":" in given else given.split(","))]
    result = earmark.evaluate(
        predictions,
        truth,
        durations=durations,
        reviewed=reviewed,
        metrics=metrics,
        params=params,
        threshold=threshold,
        candidates=candidates,
        subset=subset,
        bootstrap=bootstrap,
        groups=groups,
        group_by=group_by,
        seed=seed,
        against=against,
        against_params=against_params,
        confusion=confusion,
        plot=plot,
    )
    if json:
        print_json(result.to_dict())
    else:
        _print_overall(result)
        _print_classes(result, list(result) if metrics else [name for name in _PER_CLASS if name in result])


def _print_overall(result: "Evaluation") -> None:
    intervals, rows = result.intervals, []
    for name, value in result.items():
        row = [name, value, "{:.4f} to {:.4f}".format(*intervals[name]) if name in intervals else None]
        if gain := result.differences.get(name):
            row += [f"{gain.difference:+.4f}", f"{gain.low:+.4f} to {gain.high:+.4f}", f"{gain.p_value:.3f}"]
        rows.append([*row, *[None] * (6 - len(row)), result.micro.get(name)])
    print_table(["metric", "macro", "90% interval", "difference", "90% interval", "p", "micro"], rows)


def _print_classes(result: "Evaluation", shown: list[str]) -> None:
    print()
    print_table(
        ["class", *(title for name in shown for title in (name, "at threshold"))],
        [
            [label, *(cell for name in shown for cell in (own.get(name), result.thresholds.get(label, {}).get(name)))]
            for label, own in result.per_class.items()
        ],
    )
    if result.confusion is not None:
        classes, matrix, false_alarms, missed = result.confusion
        rows = [[label, *row, alarms] for label, row, alarms in zip(classes, matrix, false_alarms, strict=True)]
        print()
        print_table(["detected \\ true", *classes, "false alarms"], [*rows, ["missed", *missed, None]])
    if result.left_out:
        print(f"\nLeft out, as they have no true event: {', '.join(result.left_out)}")
