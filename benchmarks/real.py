"""Trains a model with the defaults on each set of real recordings, and prints how it does on recordings it never heard.

    python benchmarks/real.py SETS [NAME ...] [--minutes 5] [--seeds 2] [--five] [--trial] [--set NAME=VALUE ...]

SETS has a folder for each set, with train/, train.tsv, five.tsv, test/ and test.tsv, and a folder `ambience` in which
none of the classes sounds. `--five` trains on five.tsv's few labels. `--trial` is for choosing between settings: it
leaves test/ and ambience alone, and measures on a part of train/ that the model does not learn from.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import numpy as np

import earmark
from earmark.postprocessing.params import Params

SETS = ("birds", "bengalese", "zebra", "cattle", "heart", "breath")
COLUMNS = {
    "Event F1": "{:.3f}",
    "Its scores above 0.5": "{:.3f}",
    "False alarms an hour": "{:.0f}",
    "Share of the time": "{:.2%}",
    "Steps": "{:.0f}",
    "Seconds": "{:.0f}",
}


def pooled_f1(predictions, truth, **options):
    return earmark.evaluate(predictions, truth, metrics="iou_f1", subset=True, **options).micro["iou_f1"]


def false_alarms(detector, folder):
    """How many events an hour it finds, and the share of the time that any covers."""
    found = detector.detect(folder)
    covered = 0.0
    for first, stop in zip(found.bounds[:-1], found.bounds[1:], strict=True):
        reached = np.maximum.accumulate(np.append(0, found.offsets[first:stop]))
        covered += (reached[1:] - np.maximum(found.onsets[first:stop], reached[:-1])).clip(0).sum()
    return 3600 * len(found) / found.durations.sum(), covered / found.durations.sum()


def run(folder, model, seed, options):
    """One model's figures, and the interval that `train` printed."""
    holds_out = options.trial and not options.five
    changes = [f"training.seed={seed}", *["training.all_labels=0"] * holds_out, *options.set]
    length = {} if any(change.startswith("training.steps") for change in changes) else {"minutes": options.minutes}
    labels, began = folder / ("five.tsv" if options.five else "train.tsv"), time.monotonic()
    trained = earmark.train(audio=folder / "train", labels=labels, set=changes, output=model, overwrite=True, **length)
    row = {"Steps": trained.runs[0]["steps"], "Seconds": time.monotonic() - began}
    detector = earmark.load(model)
    if holds_out:
        row["Event F1"] = trained.held_out["figures"]["iou_f1"]
    else:
        part = "train" if options.trial else "test"
        scores, truth = detector.scores(folder / part), folder / f"{part}.tsv"
        unfiltered = Params.default(scores.classes, method="median", settings={"length": 0})
        row["Event F1"] = pooled_f1(detector.detect(folder / part), truth)
        row["Its scores above 0.5"] = pooled_f1(scores, truth, params=unfiltered)
    if ambience := options.ambience or (not options.trial and folder.parent / "ambience"):
        row["False alarms an hour"], row["Share of the time"] = false_alarms(detector, ambience)
    return row, trained.held_out


def printed(held_out):
    if "interval" not in held_out:
        return "none"
    low, high = held_out["interval"]
    return f"{held_out['figures']['iou_f1']:.3f} ({low:.3f} to {high:.3f}) of {sum(held_out['events'].values())}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path)
    parser.add_argument("names", nargs="*", default=SETS)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--five", action="store_true")
    parser.add_argument("--trial", action="store_true")
    parser.add_argument("--set", nargs="+", default=[])
    parser.add_argument("--ambience", type=Path, help="other audio to count false alarms in")
    parser.add_argument("--models", type=Path, help="a folder to keep the models in")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    print(f"| Set | {' | '.join(COLUMNS)} | Each seed | Held out: F1, interval, events |")
    print(f"|---|{'--:|' * len(COLUMNS)}---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        for name in options.names:
            models = [Path(options.models or temporary) / f"{name}-{seed}" for seed in range(options.seeds)]
            rows, held_out = zip(
                *(run(options.sets / name, model, seed, options) for seed, model in enumerate(models)), strict=True
            )
            means = [
                shape.format(np.mean([row[column] for row in rows])) if column in rows[0] else ""
                for column, shape in COLUMNS.items()
            ]
            each = ", ".join(f"{row['Event F1']:.3f}" for row in rows)
            print(f"| `{name}` | {' | '.join(means)} | {each} | {'; '.join(map(printed, held_out))} |", flush=True)


if __name__ == "__main__":
    main()
