"""`earmark check`."""

from typing import Any

import earmark
from earmark.cli.options import options_of
from earmark.core.errors import EarmarkError

SHOWN = 20


@options_of(earmark.check)
def run(*, all: bool = False, **options: Any) -> None:
    """
    Parameters
    ----------
    all
        List every problem, not the first 20 of each kind.
    """
    problems = earmark.check(**options)
    for kind in dict.fromkeys(problem.kind for problem in problems):
        details = [problem.detail for problem in problems if problem.kind == kind]
        print(f"{kind} ({len(details)}):", *(details if all else details[:SHOWN]), sep="\n  ")
    if serious := sum(problem.serious for problem in problems):
        raise EarmarkError(f"{serious} of these {len(problems)} findings would cost data or accuracy")
    print("Nothing stands in the way of training.")
