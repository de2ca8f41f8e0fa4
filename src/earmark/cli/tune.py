"""`earmark tune`."""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Any

import earmark
from earmark.cli.figures import print_json, print_table
from earmark.cli.options import named_values, options_of
from earmark.core.errors import EarmarkError

if TYPE_CHECKING:
    from earmark.postprocessing.compare import Comparison
    from earmark.postprocessing.tuning import Tuned


@options_of(earmark.tune, earmark.compare, without=["runs"])
def run(scores: list[Path], *, compare: bool = False, json: bool = False, **options: Any) -> None:
    """
    Parameters
    ----------
    scores
        Frame scores: a folder with a table per recording, or an .npz. With `compare`, one for each training run.
    compare
        Cross-validate every method, and store no settings. Only this takes `plot`.
    json
        Print one JSON object.
    """
    options["grid"] = named_values(options.get("grid"))
    if compare:
        of_tune, shared = (inspect.signature(verb).parameters for verb in (earmark.tune, earmark.compare))
        if unused := [name for name in options if name in of_tune and name not in shared]:
            raise EarmarkError(f"--compare tries every method and stores none, so it takes no --{unused[0]}")
        comparison = earmark.compare(scores, **options)
        print_json(comparison.to_dict()) if json else _print_comparison(comparison)
    else:
        if len(scores) != 1 or "plot" in options:
            raise EarmarkError("tuning takes one set of scores; several, and --plot, go with --compare")
        tuned = earmark.tune(scores[0], **options)
        print_json(tuned.report()) if json else _print_tuned(tuned)


def _print_tuned(tuned: "Tuned") -> None:
    held_out, fitted = tuned.held_out, tuned.fitted
    rows = [[name, None if held_out is None else held_out.get(name), value] for name, value in fitted.items()]
    print_table([tuned.method, f"cross-validated ({tuned.folds} folds)", "on the tuning set"], rows)
    print()
    stored, per_class = tuned.to_dict()["classes"], (held_out or fitted).per_class
    keys = sorted(
        {key for values in stored.values() for key in values} - {"learned"}, key=lambda key: (key == "threshold", key)
    )
    print_table(
        ["class", *fitted, *keys],
        [
            [
                name,
                *map(per_class.get(name, {}).get, fitted),
                *(f"{values[key]:.4g}" if key in values else "" for key in keys),
            ]
            for name, values in stored.items()
        ],
    )


def _print_comparison(comparison: "Comparison") -> None:
    form = "{:.4f} ({:.4f} to {:.4f})" if comparison.runs > 1 else "{:.4f}"
    rows = [
        [method, *(form.format(*spread) for spread in values.values())] for method, values in comparison.figures.items()
    ]
    print_table([f"{comparison.folds} folds", *next(iter(comparison.figures.values()))], rows)
