"""Generates the inputs in `data`, and stores what sed_scores_eval, sed_eval and sebbs give for them.

It needs those three, and uses nothing of Earmark. The tests read only `data`.
"""

import json
from functools import partial
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import sed_eval
from sebbs import csebbs, median_filter
from sed_scores_eval import clip_based, collar_based, intersection_based, segment_based
from sed_scores_eval.base_modules.scores import create_score_dataframe

DATA = Path(__file__).with_name("data")
CLASSES = ["bell", "dog", "rain"]
EVENT_SECONDS = {"bell": 0.7, "dog": 1.5, "rain": 4.0}
RECORDINGS, FRAME = 12, 0.064
PSDS1 = {"dtc_threshold": 0.7, "gtc_threshold": 0.7, "cttc_threshold": None, "alpha_ct": 0.0}
PSDS2 = {"dtc_threshold": 0.1, "gtc_threshold": 0.1, "cttc_threshold": 0.3, "alpha_ct": 0.5}
INTERSECTION = {"dtc_threshold": 0.7, "gtc_threshold": 0.7}
COLLAR = {"onset_collar": 0.2, "offset_collar": 0.2, "offset_collar_rate": 0.2}


def random_events(random, duration):
    """Each class is absent from some recordings. Its events never overlap, as sed_scores_eval demands."""
    events = []
    for label, usual in EVENT_SECONDS.items():
        onset = random.uniform(0, 5) if random.random() < 0.75 else duration
        while (offset := onset + usual * random.uniform(0.5, 1.5)) < duration:
            events.append((round(onset, 3), round(offset, 3), label))
            onset = offset + random.uniform(0.3, 8)
    return events


def imperfect_detections(random, events, duration):
    """Most true events with shifted edges, and a few false alarms."""
    found = [event for event in events if random.random() < 0.85]
    found += [event for event in random_events(random, duration) if random.random() < 0.08]
    edges = np.array([event[:2] for event in found]).reshape(-1, 2) + random.normal(0, 0.1, (len(found), 2))
    edges = np.sort(edges).clip(0, duration).round(3).tolist()
    return [(*pair, event[2]) for pair, event in zip(edges, found, strict=True)]


def noisy_scores(random, detections, edges):
    middles = (edges[:-1] + edges[1:]) / 2
    logits = random.normal(-3, 0.4, (len(middles), len(CLASSES)))
    for onset, offset, label in detections:
        inside = np.tanh((middles - onset) / 0.1) - np.tanh((middles - offset) / 0.1)
        logits[:, CLASSES.index(label)] += random.uniform(1, 3.5) * inside
    return (1 / (1 + np.exp(-logits))).astype(np.float32)


def generate(case, seed):
    """True events, detections, frame edges and frame scores, each by recording."""
    random = np.random.default_rng(seed)
    truth, detections, edges, values = {}, {}, {}, {}
    for name in (f"{number:02}" for number in range(RECORDINGS)):
        count = random.integers(200, 500)
        lengths = random.uniform(0.03, 0.1, count) if case == "unequal_frames" else np.full(count, FRAME)
        edges[name] = np.append(0, lengths.round(4).cumsum()).round(4)
        truth[name] = random_events(random, edges[name][-1])
        detections[name] = imperfect_detections(random, truth[name], edges[name][-1])
        scores = noisy_scores(random, detections[name], edges[name])
        values[name] = np.round(scores * 8) / 8 if case == "tied_scores" else scores
    return truth, detections, edges, values


def psds(scores, truth, durations, criteria=PSDS1, **options):
    mean, by_class, *_ = intersection_based.psds(scores, truth, durations, **criteria, alpha_st=1.0, **options)
    return {"mean": mean, **by_class}


def auroc(*inputs, **options):
    """sed_scores_eval sorts its finished curve again, and NumPy's default sort may shuffle the points of a step."""
    with patch.object(np, "argsort", partial(np.argsort, kind="stable")):
        return segment_based.auroc(*inputs, segment_length=1.0, **options)[0]


def by_sed_scores_eval(scores, truth, durations):
    """Under the names that Earmark gives these metrics."""
    timed, segments = (scores, truth, durations), {"segment_length": 1.0}
    tags = {name: sorted({event[2] for event in events}) for name, events in truth.items()}
    return {
        "psds1": psds(*timed),
        "psds2": psds(*timed, PSDS2),
        "psds1:max_efpr=1000": psds(*timed, max_efpr=1000),
        "psds1_non_oracle": psds(*timed, non_oracle=True),
        "collar_f1": collar_based.fscore(scores, truth, 0.5, **COLLAR)[0],
        "collar_f1_best": collar_based.best_fscore(scores, truth, **COLLAR)[0],
        "intersection_f1": intersection_based.fscore(scores, truth, 0.5, **INTERSECTION)[0],
        "intersection_f1_best": intersection_based.best_fscore(scores, truth, **INTERSECTION)[0],
        "segment_f1": segment_based.fscore(*timed, 0.5, **segments)[0],
        "segment_error_rate": segment_based.error_rate(*timed, 0.5, **segments)[0],
        "segment_average_precision": segment_based.average_precision(*timed, **segments)[0],
        "segment_auroc": auroc(*timed),
        "segment_partial_auroc": auroc(*timed, max_fpr=0.1),
        "segment_partial_auroc:mcclish=true": auroc(*timed, max_fpr=0.1, mcclish_correction=True),
        "clip_f1": clip_based.fscore(scores, tags, 0.5)[0],
        "clip_average_precision": clip_based.average_precision(scores, tags)[0],
    }


def by_sed_eval(detections, truth, durations):
    def records(name, events):
        return [{"filename": name, "onset": a, "offset": b, "event_label": label} for a, b, label in events[name]]

    collar = sed_eval.sound_event.EventBasedMetrics(CLASSES, t_collar=0.2, percentage_of_length=0.2)
    segment = sed_eval.sound_event.SegmentBasedMetrics(CLASSES, time_resolution=1.0)
    for name, duration in durations.items():
        collar.evaluate(records(name, truth), records(name, detections))
        segment.evaluate(records(name, truth), records(name, detections), evaluated_length_seconds=duration)
    figures = {}
    for criterion, metrics in (("collar", collar), ("segment", segment)):
        parts = metrics.results_class_wise_metrics() | {
            "macro_average": metrics.results_class_wise_average_metrics(),
            "micro_average": metrics.results_overall_metrics(),
        }
        for ours, theirs in (("f1", "f_measure"), ("precision", "precision"), ("recall", "recall")):
            figures[f"{criterion}_{ours}"] = {part: found["f_measure"][theirs] for part, found in parts.items()}
    return figures


def by_sebbs(scores, truth, durations):
    timed, names = (scores, truth, durations), sorted(scores)
    folds = [set(names[fold::3]) for fold in range(3)]
    for_psds = {"selection_fn": csebbs.select_best_psds, **PSDS1}
    tuned = csebbs.tune(*timed, **for_psds)[0]
    return {
        "tuned_csebb_psds1": psds(tuned.predict(scores, return_sed_scores=True), truth, durations),
        "tuned_csebb_collar_f1": csebbs.tune(*timed, selection_fn=csebbs.select_best_cbf, **COLLAR)[1],
        "csebb_psds1_in_3_folds": psds(csebbs.cross_validation(*timed, folds, **for_psds)[1], truth, durations)["mean"],
        "median_0.448_psds1": psds(median_filter.MedianFilter(0.448).predict(scores), truth, durations),
    }


def write_table(path, events, columns=("filename", "onset", "offset", "event_label")):
    rows = [(name, *event) for name in events for event in events[name]]
    pd.DataFrame(rows, columns=columns).to_csv(path, sep="\t", index=False, float_format="%.9g")


def record(case, seed):
    truth, detections, edges, values = generate(case, seed)
    scores = {name: create_score_dataframe(values[name].astype(float), edges[name], CLASSES) for name in truth}
    durations = {name: float(edges[name][-1]) for name in truth}
    (folder := DATA / case).mkdir(parents=True, exist_ok=True)
    np.savez_compressed(folder / "edges.npz", **edges)
    np.savez_compressed(folder / "values.npz", **values)
    write_table(folder / "truth.tsv", truth)
    write_table(folder / "detections.tsv", detections)
    expected = {
        "versions": {name: version(name) for name in ("sed_scores_eval", "sed_eval", "sebbs")},
        "sed_scores_eval": by_sed_scores_eval(scores, truth, durations),
        "sed_eval": by_sed_eval(detections, truth, durations),
    }
    if case != "tied_scores":  # where scores are constant, rounding decides sebbs' boxes
        expected["sebbs"] = by_sebbs(scores, truth, durations)
        first = dict(list(scores.items())[:2])
        for name, settings in (("absolute", (0.48, 0.2, np.inf)), ("relative", (0.64, np.inf, 3.0))):
            boxes = csebbs.CSEBBsPredictor(*settings).predict(first)
            write_table(
                folder / f"csebb_{name}.tsv", boxes, ("filename", "onset", "offset", "event_label", "confidence")
            )
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    for seed, case in enumerate(("equal_frames", "unequal_frames", "tied_scores")):
        record(case, seed)
