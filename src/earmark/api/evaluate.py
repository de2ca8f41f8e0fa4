"""`earmark.evaluate`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike
from earmark.core.inputs import Threshold
from earmark.formats.events.truth import read_truth
from earmark.formats.groups import read_groups
from earmark.metrics.results import Evaluation
from earmark.models.stored_params import read_params
from earmark.postprocessing.evaluation import System, evaluate_system


def evaluate(
    predictions: Any,
    truth: Any,
    *,
    durations: Any = None,
    reviewed: Any = None,
    metrics: Sequence[str] | str | None = None,
    params: Any = None,
    threshold: Threshold = None,
    candidates: bool = False,
    subset: bool = False,
    bootstrap: int = 0,
    groups: Any = None,
    group_by: str = "group",
    seed: int = 0,
    against: Any = None,
    against_params: Any = None,
    confusion: bool = False,
    plot: PathLike | None = None,
) -> Evaluation:
    """Measure frame scores, candidate boxes, decided events, or a list or folder of the detections at many thresholds.

    `metrics` are names such as "psds1" or "segment_f1:length=0.5"; without them, the usual ones that the input allows.
    Scores are taken as they are, or after the post-processing of `params`. `candidates` says that a table holds every
    box, not only those above a threshold. `subset` passes over true recordings that have no predictions.

    `bootstrap` is a number of draws for intervals, of recordings or of the `groups` in a table's column `group_by`.
    `against` and `against_params` describe a second system, to be compared on the same draws.

    >>> evaluate("scores/", "truth.tsv", durations="durations.tsv", metrics=["psds1"])["psds1"]
    """
    if plot is not None:
        from earmark.plots import curves

        curves.check_picture_name(plot)
    result = evaluate_system(
        System(predictions, None if params is None else read_params(params)),
        partial(read_truth, truth, durations=durations, reviewed=reviewed),
        against=System(against, None if against_params is None else read_params(against_params)),
        metrics=metrics,
        threshold=threshold,
        candidates=candidates,
        subset=subset,
        bootstrap=bootstrap,
        groups=read_groups(groups, group_by),
        seed=seed,
        confusion=confusion,
    )
    if plot is not None:
        if not result.curves:
            raise EarmarkError("the picture is of PSDS curves, and no PSDS was measured")
        curves.save_picture(curves.draw_psd_roc(result.curves, result.class_curves), plot)
    return result
