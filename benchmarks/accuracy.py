"""What each part of `tune --method auto` adds to the paper's cSEBBs, on recordings that it was not tuned on.

    python benchmarks/accuracy.py SCORES... --truth TRUTH --durations DURATIONS [--few 50] [--draws 1000]

The table is cross-validated over five folds, with settings and thresholds tuned on the other four. Each step has a 90%
interval from a paired bootstrap of recordings. The lines below it give the calibration error of the same held-out
boxes, and the mean over ten draws of tuning on a few recordings and testing on all others.
"""

import argparse
import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import earmark
from earmark.metrics.judgement import judge_boxes
from earmark.postprocessing.methods.auto.features import FEATURES

METRICS = {"psds1": "PSDS1", "collar_f1": "collar F1"}
FOLDS, REPEATS = 5, 10
UNMOVED = (0.0,) * len(FEATURES)
MEAN_SCORE = tuple(float(name == "mean") for name in FEATURES)


def tuned_on(scores, truth, metric, method="auto", **options):
    return earmark.tune(scores, truth, method=method, metric=metric, folds=0, subset=True, **options)


def with_weights(params, scores, truth, **weights):
    """`auto` with some of its models replaced, and thresholds to suit."""
    settings = tuple(
        replace(own, learned=replace(own.learned, **weights)) if own.learned else own for own in params.settings
    )
    params = replace(params, settings=settings)
    best = earmark.evaluate(scores, truth, params=params, metrics="collar_f1_best", subset=True).thresholds
    return replace(params, thresholds=tuple(best.get(name, {}).get("collar_f1_best", 0.5) for name in params.classes))


def stages(scores, truth, metric):
    """The models of `auto` are fitted in this order, so leaving out the later ones does not change the earlier."""
    auto = tuned_on(scores, truth, metric)
    steps = next(own.learned.steps for own in auto.settings if own.learned)
    unmoved = {"onset": UNMOVED, "offset": UNMOVED}
    return {
        "The paper's cSEBBs": tuned_on(scores, truth, metric, method="csebb"),
        "The wider range of τ": tuned_on(scores, truth, metric, method="csebb", grid={"step": steps}),
        "A choice among proposals": with_weights(auto, scores, truth, confidence=MEAN_SCORE, **unmoved),
        "Corrected edges": with_weights(auto, scores, truth, confidence=MEAN_SCORE),
        "Learned confidence": auto,
    }


def held_out_boxes(scores, truth, metric):
    fold_of, pooled = np.argsort(np.argsort(scores.recordings)) % FOLDS, defaultdict(list)
    for fold in range(FOLDS):
        train, test = (scores.take(np.flatnonzero(rows)) for rows in (fold_of != fold, fold_of == fold))
        for stage, params in stages(train, truth, metric).items():
            pooled[stage].append(params.boxes(test))
    return {stage: earmark.Events.join(parts) for stage, parts in pooled.items()}


def column(boxes, truth, metric, draws):
    def gain(after, before):
        difference, low, high, _ = after.less(before)[metric]
        return f"{difference:+.3f} ({low:.3f} to {high:.3f})".replace("-", "−")

    results = [earmark.evaluate(own, truth, metrics=metric, bootstrap=draws, subset=True) for own in boxes.values()]
    first, last = results[0], results[-1]
    cells = [f"{first[metric]:.3f}", *map(gain, results[1:], results), gain(last, first), f"**{last[metric]:.3f}**"]
    return dict(zip([*boxes, "In all", "`auto`"], cells, strict=True))


def calibration_error(boxes, truth):
    """Over ten bins of equal width, among the boxes above 0.1."""
    likely = boxes.where(boxes.confidences > 0.1)
    errors = likely.confidences - judge_boxes(likely, truth).verdicts
    return np.abs(np.bincount(np.minimum(likely.confidences * 10, 9).astype(int), errors)).sum() / len(likely)


def on_few(scores, truth, metric, count, method):
    figures = []
    for seed in range(REPEATS):
        order = np.random.default_rng(seed).permutation(len(scores))
        params = tuned_on(scores.take(order[:count]), truth, metric, method=method)
        rest = scores.take(order[count:])
        figures.append(earmark.evaluate(rest, truth, params=params, metrics=metric, subset=True)[metric])
    return np.mean(figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scores", nargs="+", type=Path)
    parser.add_argument("--truth", required=True)
    parser.add_argument("--durations", required=True)
    parser.add_argument("--few", type=int, default=50)
    parser.add_argument("--draws", type=int, default=1000)
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # a few recordings leave classes without events
    truth, columns, notes = earmark.read_events(options.truth, durations=options.durations), {}, []
    for metric, title in METRICS.items():
        for path in options.scores:
            name, scores = f"{path.stem}, {title}", earmark.read_scores(path)
            boxes = held_out_boxes(scores, truth, metric)
            columns[name] = column(boxes, truth, metric, options.draws)
            paper, *_, auto = boxes.values()
            errors = (f"{calibration_error(own, truth):.3f}" for own in (auto, paper))
            few = (f"{on_few(scores, truth, metric, options.few, method):.3f}" for method in ("auto", "csebb"))
            notes.append(
                f"{name}, auto against cSEBBs: calibration error {' and '.join(errors)};"
                f" tuned on {options.few} recordings {' and '.join(few)}"
            )
    print(f"| | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(cells[row] for cells in columns.values())} |")
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
