"""`earmark.tune` and `earmark.compare`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from earmark.core.files import PathLike
from earmark.core.inputs import DurationsLike, EventsLike, GroupsLike, Labelled, ScoresLike, SettingValues, SpansLike
from earmark.core.label_options import LabelOptions, LabelReading

if TYPE_CHECKING:
    from earmark.postprocessing.compare import Comparison
    from earmark.postprocessing.tuning import Tuned


def tune(
    scores: ScoresLike,
    truth: EventsLike,
    *,
    durations: DurationsLike | None = None,
    reviewed: SpansLike | None = None,
    labelled: Labelled | None = None,
    output: PathLike | None = None,
    method: str | None = None,
    metric: str = "psds1",
    folds: int = 5,
    groups: GroupsLike | None = None,
    group_by: str = "group",
    grid: SettingValues | None = None,
    threshold_metric: str | None = None,
    precision: float | None = None,
    recall: float | None = None,
    false_alarms: float | None = None,
    clip_mask: bool = False,
    subset: bool = False,
    overwrite: bool = False,
    **reading: Unpack[LabelOptions],
) -> Tuned:
    """Choose each class's post-processing and decision threshold for a model's scores.

    Parameters
    ----------
    scores
        Frame scores: a folder with a table per recording, or an .npz.
    truth
        The true events: a table, or a folder of label files.
    durations
        A table of each recording's seconds, or the folder of audio.
    reviewed
        A table of the stretches that were reviewed. Only those count.
    labelled
        What was reviewed: all, until-last (each recording up to its last label), or a table of spans. It is needed
        where the labels stop long before a recording does.
    output
        A settings file to write, or a model's folder to store the settings in.
    method
        peaks, auto, or the paper's csebb, tsebb, hsebb or median. By default peaks, or auto where cross-validation
        shows that it is better.
    metric
        What to tune for: psds1, psds2, iou_f1, collar_f1, segment_f1 or any other metric of `evaluate`.
    folds
        The number of folds for cross-validation. 0 skips it.
    groups
        A table of recordings and their groups, such as sites. A group stays within one fold.
    group_by
        The column of `groups` that holds the group.
    grid
        Values to try for a setting in place of the method's, such as step=0.64,0.96,1.28.
    threshold_metric
        What counts as a hit when thresholds are chosen. By default `metric`, or collar_f1 when that is a PSDS.
    precision
        Choose thresholds for this precision, not for the best F1.
    recall
        Choose thresholds for this recall.
    false_alarms
        Choose thresholds for at most this many false alarms per class and hour.
    clip_mask
        Count a class only where its clip score passes the threshold too.
    subset
        Ignore true recordings that have no scores.
    overwrite
        Replace a file that is not an unchanged result of this command. Inputs and recordings never are.
    **reading
        How to read labels: `label_column`, `default_label`, `columns`, `rename`, `drop`, `unsure`, `point_length` and
        `encoding`. The manual's page on formats explains each.

    Returns
    -------
    Tuned
        The settings, and how well such settings do on recordings that they were not tuned on.

    Examples
    --------
    >>> tuned = earmark.tune("scores/", "truth.tsv", method="csebb", grid={"step": [0.32, 0.64]})
    >>> tuned.cross_validated
    >>> events = tuned.boxes(earmark.read_scores("test_scores/")).decided()
    """
    from earmark.formats.events.truth import TruthSource
    from earmark.formats.groups import read_groups
    from earmark.formats.scores.files import read_scores
    from earmark.models.stored_params import method_to_keep, saver_for
    from earmark.postprocessing.tuning import tune_params

    frames = read_scores(scores)
    source = TruthSource(truth, durations, reviewed, labelled, subset, LabelReading(**reading))
    with saver_for(output, frames, [scores, truth, durations, reviewed, labelled, groups], overwrite) as save:
        events = source.read(frames.recordings, frames.ends)
        tuned = tune_params(
            frames,
            events,
            method=method or method_to_keep(output, frames.classes, events),
            metric=metric,
            folds=folds,
            groups=read_groups(groups, group_by, reading.get("encoding")),
            grid=grid,
            threshold_metric=threshold_metric,
            precision=precision,
            recall=recall,
            false_alarms=false_alarms,
            clip_mask=clip_mask,
            subset=subset,
        )
        save(tuned)
    return tuned


def compare(
    runs: ScoresLike | Sequence[ScoresLike],
    truth: EventsLike,
    *,
    durations: DurationsLike | None = None,
    reviewed: SpansLike | None = None,
    labelled: Labelled | None = None,
    folds: int = 5,
    groups: GroupsLike | None = None,
    group_by: str = "group",
    grid: SettingValues | None = None,
    clip_mask: bool = False,
    subset: bool = False,
    plot: PathLike | None = None,
    overwrite: bool = False,
    **reading: Unpack[LabelOptions],
) -> Comparison:
    """Cross-validate every post-processing method on the same scores.

    Parameters
    ----------
    runs
        The frame scores of one training run, or a list with those of several.
    truth
        The true events: a table, or a folder of label files.
    durations
        A table of each recording's seconds, or the folder of audio.
    reviewed
        A table of the stretches that were reviewed. Only those count.
    labelled
        What was reviewed: all, until-last (each recording up to its last label), or a table of spans. It is needed
        where the labels stop long before a recording does.
    folds
        The number of folds for cross-validation.
    groups
        A table of recordings and their groups, such as sites. A group stays within one fold.
    group_by
        The column of `groups` that holds the group.
    grid
        Values to try for a setting, in each method that has it.
    clip_mask
        Count a class only where its clip score passes the threshold too.
    subset
        Ignore true recordings that have no scores.
    plot
        A picture (.png, .pdf or .svg) to draw the comparison in.
    overwrite
        Replace a file that is not an unchanged result of this command. Inputs and recordings never are.
    **reading
        How to read labels: `label_column`, `default_label`, `columns`, `rename`, `drop`, `unsure`, `point_length` and
        `encoding`. The manual's page on formats explains each.

    Returns
    -------
    Comparison
        Each method's PSDS1 and collar F1: their mean, lowest and highest over the runs.

    Examples
    --------
    >>> grid = {"length": 0.4, "extent": 0.5, "hybrid": 0.7}
    >>> comparison = earmark.compare(["run1/", "run2/"], "truth.tsv", folds=2, grid=grid)
    >>> comparison.figures["csebb"]["psds1"].mean
    """
    from earmark.formats.events.truth import TruthSource
    from earmark.formats.groups import read_groups
    from earmark.formats.pictures import Picture
    from earmark.formats.scores.files import read_runs
    from earmark.postprocessing.compare import compare_methods

    picture = None if plot is None else Picture(plot, "compare", overwrite)
    scores = read_runs(runs)
    source = TruthSource(truth, durations, reviewed, labelled, subset, LabelReading(**reading))
    comparison = compare_methods(
        scores,
        source.read(scores[0].recordings, scores[0].ends),
        folds=folds,
        groups=read_groups(groups, group_by, reading.get("encoding")),
        grid=grid,
        clip_mask=clip_mask,
        subset=subset,
    )
    if picture:
        from earmark.plots.curves import draw_comparison

        picture.save(draw_comparison(comparison.figures, comparison.curves))
    return comparison
