"""`earmark.evaluate`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from earmark.core.files import PathLike
from earmark.core.inputs import (
    DurationsLike,
    EventsLike,
    GroupsLike,
    Labelled,
    Names,
    ParamsLike,
    Predictions,
    SpansLike,
    Threshold,
)
from earmark.core.label_options import LabelOptions, LabelReading

if TYPE_CHECKING:
    from earmark.metrics.results import Evaluation


def evaluate(
    predictions: Predictions,
    truth: EventsLike,
    *,
    durations: DurationsLike | None = None,
    reviewed: SpansLike | None = None,
    labelled: Labelled | None = None,
    metrics: Names | None = None,
    params: ParamsLike | None = None,
    threshold: Threshold = None,
    candidates: bool = False,
    subset: bool = False,
    bootstrap: int = 0,
    groups: GroupsLike | None = None,
    group_by: str = "group",
    seed: int = 0,
    against: Predictions | None = None,
    against_params: ParamsLike | None = None,
    confusion: bool = False,
    plot: PathLike | None = None,
    overwrite: bool = False,
    **reading: Unpack[LabelOptions],
) -> Evaluation:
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
    labelled
        What was reviewed: all, until-last (each recording up to its last label), or a table of spans. It is needed
        where the labels stop long before a recording does.
    metrics
        Names such as psds1, collar_f1_best or segment_f1:length=0.5. By default, the usual ones that the predictions
        allow.
    params
        Post-processing to apply to scores: a file from `tune`, or a model. Without it, scores are measured as they are.
    threshold
        A decision threshold in place of the tuned ones or 0.5.
    candidates
        The table holds every box, and not only those above a threshold.
    subset
        Ignore true recordings that have no predictions.
    bootstrap
        The number of bootstrap draws for 90% intervals, such as 1000.
    groups
        A table of recordings and their groups, such as sites. The bootstrap then draws groups.
    group_by
        The column of `groups` that holds the group.
    seed
        The seed of the bootstrap's draws.
    against
        A second system's predictions, to compare by a paired bootstrap.
    against_params
        The second system's post-processing.
    confusion
        Also count which classes are taken for which.
    plot
        A picture (.png, .pdf or .svg) to draw the PSD-ROC curves in.
    overwrite
        Replace a file that is not an unchanged result of this command. Inputs and recordings never are.
    **reading
        How to read labels: `label_column`, `default_label`, `columns`, `rename`, `drop`, `unsure`, `point_length` and
        `encoding`. The manual's page on formats explains each.

    Returns
    -------
    Evaluation
        Each metric's overall figure by its name, and the figures per class.

    Examples
    --------
    >>> earmark.evaluate("scores/", "truth.tsv", durations="durations.tsv", metrics=["psds1"])["psds1"]
    """
    from earmark.formats.events.truth import TruthSource
    from earmark.formats.groups import read_groups
    from earmark.formats.pictures import Picture
    from earmark.models.stored_params import tuned_params
    from earmark.postprocessing.evaluation import System, evaluate_system

    picture = None if plot is None else Picture(plot, "evaluate", overwrite)
    result = evaluate_system(
        System(predictions, tuned_params(params)),
        TruthSource(truth, durations, reviewed, labelled, subset, LabelReading(**reading)),
        against=System(against, tuned_params(against_params)),
        metrics=metrics,
        threshold=threshold,
        candidates=candidates,
        subset=subset,
        bootstrap=bootstrap,
        groups=read_groups(groups, group_by, reading.get("encoding")),
        seed=seed,
        confusion=confusion,
    )
    if picture:
        from earmark.plots.curves import draw_psd_roc

        picture.save(draw_psd_roc(result.curves, result.class_curves))
    return result
