"""`earmark tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import earmark
from earmark.cli.figures import named_values, print_json, print_table
from earmark.core.errors import EarmarkError

if TYPE_CHECKING:
    from earmark.postprocessing.compare import Comparison
    from earmark.postprocessing.tuning import Tuned


def run(
    scores: list[Path],
    /,
    *,
    truth: Path,
    durations: Path | None = None,
    reviewed: Path | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    method: str | None = None,
    metric: str | None = None,
    folds: int = 5,
    groups: Path | None = None,
    group_by: str = "group",
    grid: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    threshold_metric: str | None = None,
    precision: float | None = None,
    recall: float | None = None,
    false_alarms: float | None = None,
    clip_mask: bool = False,
    subset: bool = False,
    compare: bool = False,
    plot: Path | None = None,
    json: bool = False,
) -> None:
    """Choose post-processing and thresholds for a model's scores.

    Parameters
    ----------
    scores
        A folder with a table per recording, or an .npz. With --compare, one for each training run.
    truth
        The true events: a table, or a folder of label files.
    durations
        A table of each recording's seconds, or the folder of audio.
    reviewed
        A table of the stretches that were reviewed. Only those count.
    output
        A settings file to write, or a model's folder to store the settings in.
    method
        auto (the default), or the paper's csebb, tsebb, hsebb or median.
    metric
        What to tune for: psds1 (the default), psds2, collar_f1, segment_f1 or any other of `earmark evaluate`.
    folds
        For cross-validation. 0 skips it.
    groups
        A table of recordings and their groups, such as sites. A group stays within one fold.
    group_by
        That table's column.
    grid
        Values to try in place of the method's, such as step=0.64,0.96,1.28.
    threshold_metric
        What counts as a hit when thresholds are chosen. When tuning for PSDS, collar_f1 by default.
    precision
        Choose thresholds for this precision, not for the best F1.
    recall
        Choose thresholds for this recall.
    false_alarms
        Choose thresholds for at most this many false alarms per class and hour.
    clip_mask
        Count a class only where its clip score passes the threshold too.
    subset
        Pass over true recordings that have no scores.
    compare
        Cross-validate every method, and store no settings.
    plot
        With --compare, a picture (.png, .pdf or .svg) to draw the comparison in.
    json
        Print one JSON object.
    """
    shared: dict[str, Any] = {
        "durations": durations,
        "reviewed": reviewed,
        "folds": folds,
        "groups": groups,
        "group_by": group_by,
        "grid": named_values(grid),
        "clip_mask": clip_mask,
        "subset": subset,
    }
    for_one: dict[str, Any] = {
        "output": output,
        "method": method,
        "metric": metric,
        "threshold_metric": threshold_metric,
        "precision": precision,
        "recall": recall,
        "false_alarms": false_alarms,
    }
    given = {name: value for name, value in for_one.items() if value is not None}
    if compare:
        if given:
            raise EarmarkError(f"--compare tries every method and stores none, so it takes no --{next(iter(given))}")
        comparison = earmark.compare(scores, truth, plot=plot, **shared)
        print_json(comparison.to_dict()) if json else _print_comparison(comparison)
    else:
        if len(scores) != 1 or plot is not None:
            raise EarmarkError("tuning takes one set of scores; several, and --plot, go with --compare")
        tuned = earmark.tune(scores[0], truth, **shared, **given)
        print_json(tuned.report()) if json else _print_tuned(tuned)


def _print_tuned(tuned: "Tuned") -> None:
    held_out, fitted = tuned.held_out, tuned.fitted
    rows = [[name, None if held_out is None else held_out.get(name), value] for name, value in fitted.items()]
    print_table([tuned.method, f"cross-validated ({tuned.folds} folds)", "on the tuning set"], rows)
    print()
    stored, per_class = tuned.to_dict()["classes"], (held_out or fitted).per_class
    keys = sorted(
        {key for own in stored.values() for key in own} - {"learned"}, key=lambda key: (key == "threshold", key)
    )
    print_table(
        ["class", *fitted, *keys],
        [
            [
                name,
                *map(per_class.get(name, {}).get, fitted),
                *(f"{own[key]:.4g}" if key in own else "" for key in keys),
            ]
            for name, own in stored.items()
        ],
    )


def _print_comparison(comparison: "Comparison") -> None:
    form = "{:.4f} ({:.4f} to {:.4f})" if comparison.runs > 1 else "{:.4f}"
    rows = [[method, *(form.format(*spread) for spread in own.values())] for method, own in comparison.figures.items()]
    print_table([f"{comparison.folds} folds", *next(iter(comparison.figures.values()))], rows)
