"""`earmark.tune` and `earmark.compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from earmark.api.postprocessing import read_groups, read_params, read_truth
from earmark.core.errors import EarmarkError, some_of
from earmark.core.files import PathLike
from earmark.formats.replacing import refuse_to_overwrite
from earmark.formats.scores.files import read_scores
from earmark.postprocessing import DEFAULT_METHOD
from earmark.postprocessing.compare import Comparison, compare_methods
from earmark.postprocessing.methods import setting_type
from earmark.postprocessing.params import Params
from earmark.postprocessing.tuning import Tuned, tune_params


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
    that) of recordings, or of the `groups` in a table's column `group_by`. `grid` replaces the method's values.

    Thresholds give the best `threshold_metric`, which is collar F1 when tuning for PSDS, unless a `precision`, a
    `recall` or a number of `false_alarms` an hour is wanted. `output` is a settings file or a model.

    >>> tuned = tune("scores/", "truth.tsv", durations="durations.tsv", method="csebb")
    >>> tuned.cross_validated, tuned.boxes(read_scores("test_scores/"))
    """
    frames = read_scores(scores)
    if output is not None:
        refuse_to_overwrite(output, [scores, truth, durations, reviewed, groups])
    model = None if output is None else _model_at(output, frames.classes)
    tuned = tune_params(
        frames,
        read_truth(truth, frames.recordings, durations=durations, reviewed=reviewed),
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
    if model is not None:
        _store_in_model(tuned, model)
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
    if not (scores := [read_scores(run) for run in (runs if isinstance(runs, list | tuple) else [runs])]):
        raise EarmarkError("there are no scores to compare methods on")
    comparison = compare_methods(
        scores,
        read_truth(truth, scores[0].recordings, durations=durations, reviewed=reviewed),
        folds=folds,
        groups=read_groups(groups, group_by),
        grid=grid,
        clip_mask=clip_mask,
        subset=subset,
    )
    if plot is not None:
        curves.save_picture(curves.draw_comparison(comparison.figures, comparison.curves), plot)
    return comparison


def _model_at(output: PathLike, classes: Sequence[str]) -> Path | None:
    """The folder of the model that is to store the settings, or None for a settings file."""
    path = Path(output)
    if path.is_file() and path.stat().st_size:
        try:
            read_params(path)
        except EarmarkError as error:
            raise EarmarkError(f"{output} exists and holds no settings: choose another name") from error
    if not path.is_dir() and (path.suffix or path.exists()):
        return None
    from earmark.models import named

    if not path.is_dir() and str(output) in named.PACKAGED:
        raise EarmarkError(f"{output} is part of the installation: tune a copy of {named.PACKAGED[str(output)]}")
    if not path.is_dir() and str(output) not in named.DOWNLOADABLE:
        return None
    folder = named.model_folder(output)
    own = read_params(folder).classes
    if unknown := [name for name in classes if name not in own]:
        raise EarmarkError(f"the model {output} lacks {some_of(unknown)}; it has the classes {some_of(own, 20)}")
    return folder


def _store_in_model(tuned: Tuned, folder: Path) -> None:
    """The model's other classes keep their settings. Under another method they can keep only untuned ones."""
    from earmark.config.model_info import store_postprocessing

    before, stored = read_params(folder), tuned.to_dict()
    fresh = {name: own for name, own in stored["classes"].items() if name in tuned.fitted.per_class}
    untuned, pairs = setting_type(before.method)(), zip(before.classes, before.settings, strict=True)
    if not (others := [name for name, own in pairs if name not in fresh and own != untuned]):
        before = replace(Params.default(before.classes, method=tuned.method), thresholds=before.thresholds)
    elif {before.method, tuned.method} == {"auto", "csebb"}:
        stored["method"] = "auto"  # which includes cSEBBs
    elif before.method != tuned.method:
        raise EarmarkError(
            f"{folder} has tuned {before.method} settings for {some_of(others)}, which these labels cannot replace:"
            f" pass --method {before.method}, or save to a settings file"
        )
    store_postprocessing(folder, stored | {"classes": before.to_dict()["classes"] | fresh})
