"""Metrics, boxes and tuning beside the very same work in sed_scores_eval and sebbs, where they are installed.

Inputs are in memory and kernels are warm. Each time is the best of several calls, unless one takes over five seconds.
"""

import tracemalloc
from contextlib import chdir
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import earmark
from benchmarks import inputs
from benchmarks.peers import PSDS1, frames_truth_and_durations
from benchmarks.timing import fastest, print_table, python, seconds_of, short

PSDS2 = {"dtc_threshold": 0.1, "gtc_threshold": 0.1, "cttc_threshold": 0.3, "alpha_ct": 0.5}
COLLAR = {"onset_collar": 0.2, "offset_collar": 0.2, "offset_collar_rate": 0.2}
PEER_SCRIPT = (
    "import sys; from sed_scores_eval import intersection_based as i;"
    "print(i.psds(*sys.argv[1:], dtc_threshold=0.7, gtc_threshold=0.7, alpha_st=1.0)[0])"
)
SCALES = {"24 hours, 11 classes": (1, 1_350_000, 11, 0.064), "17,000 clips, 447 classes": (17_000, 250, 447, 0.04)}


def run(options):
    files = [path.resolve() for path in options.scores or ()]
    with TemporaryDirectory() as folder, chdir(folder):
        if not files:
            inputs.scored(1000, 156, 11, 0.064)
            files = [Path("scores.npz"), Path("truth.tsv"), Path("durations.tsv")]
        print_table(("Work", "Earmark (s)", "Peer (s)", "Times faster"), _beside_peers(files, options.only))
    rows = ((title, *_at_scale(*shape)) for title, shape in SCALES.items() if options.only in title)
    print_table(("All usual metrics of", "Time (s)", "Memory beyond the scores (GiB)"), rows)


def _beside_peers(files, only):
    scores, truth = earmark.read_scores(files[0]), earmark.read_events(files[1], durations=files[2])
    earmark.write_scores(scores, "tables")
    evaluate, tune = partial(earmark.evaluate, scores, truth), partial(earmark.tune, scores, truth)
    command = "-m", "earmark", "evaluate", "tables", "--truth", files[1], "--durations", files[2]
    ours = {
        "PSDS1": partial(evaluate, metrics=["psds1"]),
        "PSDS2": partial(evaluate, metrics=["psds2"]),
        "Best collar F1": partial(evaluate, metrics=["collar_f1_best"]),
        "PSDS1 with 100 bootstrap draws": partial(evaluate, metrics=["psds1"], bootstrap=100),
        "cSEBBs, one setting": partial(earmark.boxes, scores, settings={"step": 0.48, "merge_abs": 0.2}),
        "Tune cSEBBs": partial(tune, method="csebb", folds=0),
        "The same, 5-fold": partial(tune, method="csebb", folds=5),
        "Tune the median filter": partial(tune, method="median", folds=0),
        "Tune `auto`, 5-fold, against one plain tuning of cSEBBs": partial(tune, method="auto"),
        "Whole process on TSV files: all usual metrics, against PSDS1 alone": partial(python, *command),
    }
    theirs, known = _peers(files) if all(map(find_spec, ["sed_scores_eval", "sebbs"])) else [None] * len(ours), {}
    for (title, work), peer in zip(ours.items(), theirs, strict=True):
        if only in title:
            own = _best(work, 9)
            if peer and peer not in known:
                known[peer] = _best(peer, 2)
            yield title, short(own), *((short(known[peer]), short(known[peer] / own)) if peer else ("", ""))


def _best(work, repeats):
    first = seconds_of(work)
    return first if first > 5 and repeats < 5 else min(first, *fastest([work], repeats, warm_up=0))


def _peers(files):
    from sebbs import csebbs, median_filter
    from sed_scores_eval import collar_based, intersection_based

    data = frames_truth_and_durations(*files)
    folds = [set(sorted(data[0])[fold::5]) for fold in range(5)]
    tune = partial(csebbs.tune, *data, selection_fn=csebbs.select_best_psds, **PSDS1)
    return [
        partial(intersection_based.psds, *data, **PSDS1, alpha_st=1.0),
        partial(intersection_based.psds, *data, **PSDS2, alpha_st=1.0),
        partial(collar_based.best_fscore, *data[:2], **COLLAR),
        partial(intersection_based.bootstrapped_psds, *data, **PSDS1, alpha_st=1.0),
        partial(csebbs.CSEBBsPredictor(0.48, 0.2, np.inf).predict, data[0]),
        tune,
        partial(csebbs.cross_validation, *data, folds, selection_fn=csebbs.select_best_psds, **PSDS1),
        partial(median_filter.tune, *data, selection_fn=median_filter.select_best_psds, **PSDS1),
        tune,
        partial(python, "-c", PEER_SCRIPT, "tables", *files[1:]),
    ]


def _noisy_set(recordings, frames, classes, frame_length):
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


def _at_scale(*shape):
    earmark.evaluate(*_noisy_set(20, 250, 3, 0.04))
    work = partial(earmark.evaluate, *_noisy_set(*shape))
    tracemalloc.start()
    seconds, peak = seconds_of(work), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return short(seconds), f"{peak / 2**30:.2f}"
