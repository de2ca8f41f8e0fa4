"""`earmark check`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import earmark
from earmark.core.errors import EarmarkError

SHOWN = 20
Several = Annotated[list[Path] | None, Parameter(consume_multiple=True)]


def run(
    recipe: Path | None = None,
    /,
    *,
    audio: Several = None,
    labels: Several = None,
    labelled: str | None = None,
    label_column: str | None = None,
    default_label: str | None = None,
    data: Path | None = None,
    all: bool = False,
) -> None:
    """Say what is wrong with a data set. The data is named as for `earmark train`.

    Parameters
    ----------
    recipe
        A TOML file that names the data.
    audio
        Folders or files.
    labels
        Tables, or folders of label files.
    labelled
        What was reviewed: all, until-last, or a table of spans.
    label_column
        The column with the class, where the label files have several candidates.
    default_label
        The class of events that have no label.
    data
        The folder that the recipe's paths start from.
    all
        List every problem, not the first 20 of each kind.
    """
    problems = earmark.check(
        recipe,
        audio=audio,
        labels=labels,
        labelled=labelled,
        label_column=label_column,
        default_label=default_label,
        data=data,
    )
    for kind in dict.fromkeys(problem.kind for problem in problems):
        details = [problem.detail for problem in problems if problem.kind == kind]
        print(f"{kind} ({len(details)}):", *(details if all else details[:SHOWN]), sep="\n  ")
    if serious := sum(problem.serious for problem in problems):
        raise EarmarkError(f"{serious} of these {len(problems)} findings would cost data or accuracy")
    print("Nothing stands in the way of training.")
