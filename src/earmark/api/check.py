"""`earmark.check`."""

from collections.abc import Sequence

from earmark.core.files import PathLike
from earmark.data.checks import Problem, find_problems
from earmark.data.corpus import read_corpora
from earmark.training.recipe import recipe_for


def check(
    recipe: PathLike | None = None,
    *,
    audio: PathLike | Sequence[PathLike] | None = None,
    labels: PathLike | Sequence[PathLike] | None = None,
    labelled: PathLike | None = None,
    label_column: str | None = None,
    default_label: str | None = None,
    data: PathLike | None = None,
) -> list[Problem]:
    """What is wrong with the data that `earmark.train` would read with these options. Nothing is changed.

    >>> [problem.detail for problem in check(audio="recordings", labels="raven") if problem.serious]
    """
    source_options = {
        "audio": audio,
        "labels": labels,
        "labelled": labelled,
        "label_column": label_column,
        "default_label": default_label,
    }
    return list(find_problems(read_corpora(recipe_for(recipe, source_options=source_options, root=data).data.values())))
