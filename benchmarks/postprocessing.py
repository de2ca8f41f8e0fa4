"""Times metrics, boxing and tuning, beside sed_scores_eval and sebbs where they are installed.

    python benchmarks/postprocessing.py SCORES TRUTH DURATIONS [--rows psds1 tune ...] [--no-peers]
    python benchmarks/postprocessing.py --rows day audioset

Inputs are in memory and kernels are warm, except in the rows `process` and `compile`. Earmark's time is the median of
several calls; a peer's is one call, or the fastest of three where a call is short. `day` and `audioset` need no inputs.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import earmark

PSDS1 = {"dtc_threshold": 0.7, "gtc_threshold": 0.7, "cttc_threshold": None, "alpha_ct": 0.0}
PSDS2 = {"dtc_threshold": 0.1, "gtc_threshold": 0.1, "cttc_threshold": 0.3, "alpha_ct": 0.5}
COLLAR = {"onset_collar": 0.2, "offset_collar": 0.2, "offset_collar_rate": 0.2}
TITLES = {
    "psds1": "PSDS1",
    "psds2": "PSDS2",
    "collar": "Best collar F1",
    "bootstrap": "PSDS1, 100 bootstrap draws",
    "csebb": "cSEBBs, one setting",
    "tune": "Tune cSEBBs for PSDS1",
    "folds": "The same, 5-fold",
    "auto": "Tune `auto`, 5-fold, against the peer's plain tuning of cSEBBs",
    "median": "Tune the median filter",
    "process": "Whole process on TSV files: all usual metrics, against the peer's PSDS1",
    "compile": "The first `earmark evaluate`, with compiling",
}
SCALES = {"day": (1, 24 * 3600 * 1000 // 64, 11, 0.064), "audioset": (17_000, 250, 447, 0.04)}
PEER_SCRIPT = (
    "import sys; from sed_scores_eval import intersection_based as i;"
    "print(i.psds(*sys.argv[1:], dtc_threshold=0.7, gtc_threshold=0.7, alpha_st=1.0)[0])"
)


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run(*arguments, **environment):
    subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True, env=os.environ | environment
    )


def our_work(scores, truth, files):
    command = ["-m", "earmark", "evaluate", files[0], "--truth", files[1], "--durations", files[2]]

    def first_run():
        with tempfile.TemporaryDirectory() as cache:
            run(*command, NUMBA_CACHE_DIR=cache)

    return {
        "psds1": lambda: earmark.evaluate(scores, truth, metrics=["psds1"]),
        "psds2": lambda: earmark.evaluate(scores, truth, metrics=["psds2"]),
        "collar": lambda: earmark.evaluate(scores, truth, metrics=["collar_f1_best"]),
        "bootstrap": lambda: earmark.evaluate(scores, truth, metrics=["psds1"], bootstrap=100),
        "csebb": lambda: earmark.boxes(scores, method="csebb", settings={"step": 0.48, "merge_abs": 0.2}),
        "tune": lambda: earmark.tune(scores, truth, method="csebb", folds=0),
        "folds": lambda: earmark.tune(scores, truth, method="csebb", folds=5),
        "auto": lambda: earmark.tune(scores, truth, method="auto", folds=5),
        "median": lambda: earmark.tune(scores, truth, method="median", folds=0),
        "process": lambda: run(*command),
        "compile": first_run,
    }


def peer_work(files):
    from sebbs import csebbs, median_filter
    from sed_scores_eval import collar_based, intersection_based, io

    scores = dict(io.read_sed_scores(files[0]).items())
    data = scores, io.read_ground_truth_events(files[1]), io.read_audio_durations(files[2])
    folds = [set(sorted(scores)[fold::5]) for fold in range(5)]
    tune = partial(csebbs.tune, *data, selection_fn=csebbs.select_best_psds, **PSDS1)
    return {
        "psds1": lambda: intersection_based.psds(*data, **PSDS1, alpha_st=1.0),
        "psds2": lambda: intersection_based.psds(*data, **PSDS2, alpha_st=1.0),
        "collar": lambda: collar_based.best_fscore(*data[:2], **COLLAR),
        "bootstrap": lambda: intersection_based.bootstrapped_psds(*data, **PSDS1, alpha_st=1.0),
        "csebb": lambda: csebbs.CSEBBsPredictor(0.48, 0.2, np.inf).predict(scores),
        "tune": tune,
        "folds": lambda: csebbs.cross_validation(*data, folds, selection_fn=csebbs.select_best_psds, **PSDS1),
        "auto": tune,
        "median": lambda: median_filter.tune(*data, selection_fn=median_filter.select_best_psds, **PSDS1),
        "process": lambda: run("-c", PEER_SCRIPT, *files),
    }


def beside_peers(rows, inputs, with_peers):
    scores, truth = earmark.read_scores(inputs[0]), earmark.read_events(inputs[1], durations=inputs[2])
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "scores"), *inputs[1:]]
        if with_peers or {"process", "compile"} & set(rows):
            earmark.write_scores(scores, files[0])
        ours, theirs = our_work(scores, truth, files), peer_work(files) if with_peers else {}
        print("| Work | Earmark | Peer | Times faster |\n|---|---|---|---|")
        for row in rows:
            repeats = {"compile": 0, "process": 3, "median": 3, "auto": 3}.get(row, 9)
            first = seconds(ours[row])
            own = statistics.median([seconds(ours[row]) for _ in range(repeats)] or [first])
            cells = "| |"
            if row in theirs:
                peer = seconds(theirs[row])
                peer = min(peer, seconds(theirs[row]), seconds(theirs[row])) if peer < 5 else peer
                cells = f"{peer:.3g} s | {peer / own:.{0 if peer > 10 * own else 1}f} |"
            print(f"| {TITLES[row]} | {own:.3g} s | {cells}", flush=True)


def noisy_set(recordings, frames, classes, frame_length):
    """Two events per 10 s, under scores with independent noise in each frame, which is the most work for a sweep."""
    random, duration = np.random.default_rng(0), frames * frame_length
    values = random.random((recordings, frames, classes), np.float32)
    values *= 0.6
    count = round(recordings * duration / 5)
    owners, labels = random.integers(recordings, size=count), random.integers(classes, size=count)
    starts = random.integers(frames - 5, size=count)
    stops = np.minimum(starts + random.integers(5, round(5 / frame_length), size=count), frames)
    for owner, label, start, stop in zip(owners, labels, starts, stops, strict=True):
        values[owner, start:stop, label] = random.uniform(0.3, 1, stop - start)
    scores = earmark.Scores.from_arrays(values, classes=list(map(str, range(classes))), frame_length=frame_length)
    times = starts * frame_length, stops * frame_length
    return scores, earmark.Events.from_columns(
        owners, *times, labels, recordings=scores.recordings, classes=scores.classes
    )


def at_scale(rows):
    earmark.evaluate(*noisy_set(20, 250, 3, 0.04))
    print("\n| Recordings × frames × classes | All usual metrics | Memory beyond the scores |\n|---|---|---|")
    for row in rows:
        scores, truth = noisy_set(*SCALES[row])
        tracemalloc.start()
        taken = seconds(lambda scores=scores, truth=truth: earmark.evaluate(scores, truth))
        peak = tracemalloc.get_traced_memory()[1] / 2**30
        tracemalloc.stop()
        print(f"| {' × '.join(f'{size:,}' for size in SCALES[row][:3])} | {taken:.3g} s | {peak:.2f} GiB |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("inputs", nargs="*", type=Path, help="scores, truth and durations")
    parser.add_argument("--rows", nargs="+", choices=[*TITLES, *SCALES], default=[*TITLES, "day"])
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    if rows := [row for row in options.rows if row in TITLES]:
        if len(options.inputs) != 3:
            parser.error("these rows need scores, truth and durations")
        beside_peers(rows, options.inputs, not options.no_peers and all(map(find_spec, ["sed_scores_eval", "sebbs"])))
    if rows := [row for row in options.rows if row in SCALES]:
        at_scale(rows)


if __name__ == "__main__":
    main()
