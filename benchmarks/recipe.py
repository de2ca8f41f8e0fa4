"""Compares the default training recipe with the paper's, on the same clips, network and amount of arithmetic.

    python benchmarks/recipe.py SCAPES [--windows 4000] [--seeds 3] [--rows default adam paper] [--cache DIR]

Each run trains the preset `small` on Scapes, passing `--windows` windows' worth of audio through the student. Its
figure is the cross-validated PSDS1 of cSEBBs on the validation clips, and its class mean leaves out PSDS's penalty.
"""

import argparse
import json
import tempfile
import tomllib
from pathlib import Path

import numpy as np

import earmark

RECIPES = Path(__file__).parents[1] / "recipes"


def changes(row, windows):
    if row == "paper":
        paper = tomllib.loads((RECIPES / "desed/crnn.toml").read_text(encoding="utf-8"))
        tables = ("training", "augmentation")
        own = [f"{table}.{key}={json.dumps(value)}" for table in tables for key, value in paper[table].items()]
        # The paper's mix in a smaller batch, or so short a run would have too few steps to learn anything.
        return [*own, "training.batch=[3,3,6]", f"training.steps={windows // 12}"]
    # The default batch is twenty half windows.
    return [f"training.steps={windows // 10}", *(["training.optimiser=adam"] if row == "adam" else [])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scapes")
    parser.add_argument("--windows", type=int, default=4000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", nargs="+", choices=["default", "adam", "paper"], default=["default", "adam", "paper"])
    parser.add_argument("--cache")
    options = parser.parse_args()
    print("| Recipe | PSDS1 of each seed | Mean | Class mean |\n|---|---|---|---|")
    for row in options.rows:
        settings = [*changes(row, options.windows), "training.validations=1", "boxing.method=csebb"]
        with tempfile.TemporaryDirectory() as folder:
            trained = earmark.train(
                RECIPES / "starter.toml",
                data=options.scapes,
                set=settings,
                seeds=options.seeds,
                cache=options.cache,
                output=folder,
            )
        results = [run["held_out"] for run in trained.runs]
        figures = [result["figures"]["psds1"] for result in results]
        class_mean = np.mean([own["psds1"] for result in results for own in result["per_class"].values()])
        listed = ", ".join(f"{figure:.3f}" for figure in figures)
        print(f"| {row} | {listed} | {np.mean(figures):.3f} | {class_mean:.3f} |", flush=True)
