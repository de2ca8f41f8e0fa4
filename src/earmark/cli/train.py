"""`earmark train`."""

import os
from typing import Any

import earmark
from earmark.cli.figures import print_json, print_table
from earmark.cli.options import options_of


@options_of(earmark.train, without=["network", "loss"])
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
    print(f"Saved {output}.")
    if held_out["figures"]:
        _print_held_out(held_out)
    else:
        print("The labels are too few to hold any out, so there is no figure. Review what it finds to judge it.")
    if "comparison" in held_out:
        print(_verdict(**held_out["comparison"]))
    for title, rows in (("on the test data", held_out.get("test")), (f"over {seeds} seeds", over_seeds)):
        if rows:
            print()
            _print_rows(title, rows)


def _print_held_out(held_out: dict[str, Any]) -> None:
    events, figures, criterion = held_out["events"], held_out["figures"], "iou" if "interval" in held_out else "clip"
    how = f"boxes and thresholds tuned in {held_out['folds']} folds" if held_out["folds"] else "also used for tuning"
    print(f"On the held-out audio ({how}):")
    columns = [f"{criterion}_{figure}" for figure in ("f1", "precision", "recall")]
    if held_out["metric"] not in columns:
        columns.append(held_out["metric"])
    rows = {
        name: {"examples": events[name], **{column: values.get(column) for column in columns}}
        for name, values in held_out["per_class"].items()
        if name not in held_out["too_few"]
    }
    total = sum(events.values())
    _print_rows("class", {**rows, "(all)": {"examples": total, **{column: figures[column] for column in columns}}})
    if criterion == "iou":
        low, high = held_out["interval"]
        print(
            f"Event F1 is {figures['iou_f1']:.3f}, with a 90% interval of {low:.3f} to {high:.3f}, from {total} events."
            " A detection is right when it shares half its union with a true event."
        )
    if too_few := [f"{name} ({events[name]})" for name in held_out["too_few"]]:
        print(f"Too few held-out examples to judge: {', '.join(too_few)}.")


def _verdict(name: str, events: int, before: float = 0, after: float = 0) -> str:
    if not events:
        return f"There is no comparison with {name}: that needs its classes labelled in audio that it has not heard."
    change = after - before
    verdict = "WORSE than" if change <= -0.0005 else "better than" if change >= 0.0005 else "as good as"
    return (
        f"The new model is {verdict} {name}: F1 {after:.3f} against {before:.3f}, on {events} newly labelled events"
        " that neither had learned from."
    )


def _print_rows(title: str, rows: dict[str, dict[str, Any]]) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print_table([title, *columns], [[name, *(row.get(column) for column in columns)] for name, row in rows.items()])
