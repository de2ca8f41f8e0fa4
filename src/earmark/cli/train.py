"""`earmark train`."""

import os
from typing import Any

import earmark
from earmark.cli.figures import print_json, print_table
from earmark.cli.options import options_of


@options_of(earmark.train)
def run(*, json: bool = False, **options: Any) -> None:
    """
    Parameters
    ----------
    json
        Print the figures as JSON.
    """
    trained = earmark.train(**options)
    if os.environ.get("RANK", "0") != "0":  # one of several processes speaks for all
        return
    output, seeds = trained.folder, len(trained.runs)
    held_out, over_seeds = trained.held_out, trained.over_seeds() if seeds > 1 else {}
    if json:
        print_json({"model": str(output), **held_out, **({"seeds": over_seeds} if over_seeds else {})})
        return
    how = f"boxes and thresholds tuned in {held_out['folds']} folds" if held_out["folds"] else "also used for tuning"
    print(f"Saved {output}. On the held-out audio ({how}):")
    _print_rows("class", {**held_out["per_class"], "(all)": held_out["figures"]})
    for title, rows in (("on the test data", held_out.get("test")), (f"over {seeds} seeds", over_seeds)):
        if rows:
            print()
            _print_rows(title, rows)


def _print_rows(title: str, rows: dict[str, dict[str, float]]) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print_table([title, *columns], [[name, *(row.get(column) for column in columns)] for name, row in rows.items()])
