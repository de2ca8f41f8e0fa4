"""`earmark.tune` and `earmark.compare`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from earmark.api.postprocessing import read_groups, read_params
from earmark.boxing.params import DEFAULT_METHOD
from earmark.core.errors import EarmarkError, some_of
from earmark.core.files import PathLike, refuse_to_overwrite
from earmark.formats.events import read_events
from earmark.formats.scores import read_scores
from earmark.tuning.compare import Comparison, compare_methods
from earmark.tuning.tune import Tuned, tune_params


def tune(
    scores: Any,
    truth: Any,
    *,
    durations: Any = None,
    reviewed: Any = None,
    method: str = DEFAULT_METHOD,
    metric: str = "psds1",
    folds: int = 5,
    groups: Any = None,
    group_by: str = "group",
    grid: Mapping[str, Any] | None = None,
    threshold_metric: str | None = None,
    precision: float | None = None,
    recall: float | None = None,
    false_alarms: float | None = None,
    clip_mask: bool = False,
    subset: bool = False,
    output: PathLike | None = None,
) -> Tuned:
    """Each class's post-processing for the best `metric`, and its decision threshold.

    The result also says how such settings do on recordings that they were not tuned on, over `folds` folds (0 skips
    that) of recordings, or of the `groups` in a table's column `group_by`. `grid` replaces the paper's values.

    Thresholds give the best `threshold_metric`, which is collar F1 when tuning for PSDS, unless a `precision`, a
    `recall` or a number of `false_alarms` an hour is wanted. `output` is a settings file or a model's folder.

    >>> tuned = tune("scores/", "truth.tsv", durations="durations.tsv", method="csebb")  # doctest: +SKIP
    >>> tuned.cross_validated, tuned.boxes(read_scores("test_scores/"))  # doctest: +SKIP
    """
    frames = read_scores(scores)
    if output is not None:
        refuse_to_overwrite(output, [scores, truth, durations, reviewed, groups])
    model_classes = None if output is None else _model_classes(output, frames.classes)
    tuned = tune_params(
        frames,
        read_events(truth, durations=durations, reviewed=reviewed),
        method=method,
        metric=metric,
        folds=folds,
        groups=read_groups(groups, group_by),
        grid=grid,
        threshold_metric=threshold_metric,
        precision=precision,
        recall=recall,
        false_alarms=false_alarms,
        clip_mask=clip_mask,
        subset=subset,
    )
    if output is not None and model_classes is not None:
        from earmark.formats.model import store_postprocessing

        store_postprocessing(output, tuned.with_classes(model_classes).to_dict())
    elif output is not None:
        tuned.save(output)
    return tuned


def compare(
    runs: Any,
    truth: Any,
    *,
    durations: Any = None,
    reviewed: Any = None,
    folds: int = 5,
    groups: Any = None,
    group_by: str = "group",
    grid: Mapping[str, Any] | None = None,
    clip_mask: bool = False,
    subset: bool = False,
    plot: PathLike | None = None,
) -> Comparison:
    """Cross-validate every method on one run's scores, or on a list of runs. The options are those of `tune`.

    >>> compare(["run1/", "run2/"], "truth.tsv", plot="methods.png").figures["csebb"]["psds1"].mean  # doctest: +SKIP
    """
    if plot is not None:
        from earmark.plots import curves

        curves.check_picture_name(plot)
    comparison = compare_methods(
        map(read_scores, runs if isinstance(runs, list | tuple) else [runs]),
        read_events(truth, durations=durations, reviewed=reviewed),
        folds=folds,
        groups=read_groups(groups, group_by),
        grid=grid,
        clip_mask=clip_mask,
        subset=subset,
    )
    if plot is not None:
        curves.save_picture(curves.draw_comparison(comparison.figures, comparison.curves), plot)
    return comparison


def _model_classes(output: PathLike, classes: tuple[str, ...]) -> tuple[str, ...] | None:
    """The classes of the model that is to store the settings, or None for a settings file."""
    if not Path(output).is_dir():
        if Path(output).is_file() and Path(output).stat().st_size:
            try:
                read_params(output)
            except EarmarkError as error:
                raise EarmarkError(f"{output} exists and holds no settings: choose another name") from error
        return None
    from earmark.formats.model import read_model_info

    own = read_model_info(output).classes
    if set(own) != set(classes):
        raise EarmarkError(f"the model {output} has the classes {some_of(own, 20)}, the scores {some_of(classes, 20)}")
    return own
