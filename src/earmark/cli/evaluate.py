"""`earmark evaluate`."""

from typing import TYPE_CHECKING, Any

import earmark
from earmark.cli.figures import print_json, print_table
from earmark.cli.options import options_of

if TYPE_CHECKING:
    from earmark.metrics.results import Evaluation

_PER_CLASS = ("psds1", "psds2", "collar_f1", "intersection_f1", "segment_f1", "clip_f1")


@options_of(earmark.evaluate)
def run(*, json: bool = False, **options: Any) -> None:
    """
    Parameters
    ----------
    json
        Print one JSON object.
    """
    # Commas separate names too, except among a name's options.
    metrics = [name for given in options.pop("metrics", ()) for name in ([given] if ":" in given else given.split(","))]
    result = earmark.evaluate(metrics=metrics or None, **options)
    if json:
        print_json(result.to_dict())
    else:
        _print_overall(result)
        _print_classes(result, list(result) if metrics else [name for name in _PER_CLASS if name in result])


def _print_overall(result: "Evaluation") -> None:
    def interval(intervals: dict[str, tuple[float, float]], name: str) -> str | None:
        return "{:.4f} to {:.4f}".format(*intervals[name]) if name in intervals else None

    rows = []
    for name, value in result.items():
        row = [name, value, interval(result.intervals, name)]
        if gain := result.differences.get(name):
            row += [f"{gain.difference:+.4f}", f"{gain.low:+.4f} to {gain.high:+.4f}", f"{gain.p_value:.3f}"]
        rows.append([*row, *[None] * (6 - len(row)), result.micro.get(name), interval(result.micro_intervals, name)])
    print_table(["metric", "macro", "90% interval", "difference", "90% interval", "p", "micro", "90% interval"], rows)


def _print_classes(result: "Evaluation", shown: list[str]) -> None:
    print()
    print_table(
        ["class", *(title for name in shown for title in (name, "at threshold"))],
        [
            [
                label,
                *(cell for name in shown for cell in (figures.get(name), result.thresholds.get(label, {}).get(name))),
            ]
            for label, figures in result.per_class.items()
        ],
    )
    if result.confusion is not None:
        classes, matrix, false_alarms, missed = result.confusion
        rows = [[label, *row, alarms] for label, row, alarms in zip(classes, matrix, false_alarms, strict=True)]
        print()
        print_table(["detected \\ true", *classes, "false alarms"], [*rows, ["missed", *missed, None]])
    if result.left_out:
        print(f"\nLeft out, as they have no true event: {', '.join(result.left_out)}")
