"""`earmark.check`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from earmark.core.files import PathLike
from earmark.core.inputs import Labelled, Paths
from earmark.core.label_options import LabelOptions

if TYPE_CHECKING:
    from earmark.data.checks import Problem


def check(
    recipe: PathLike | None = None,
    *,
    audio: Paths | None = None,
    labels: Paths | None = None,
    labelled: Labelled | None = None,
    tags_from_folders: bool = False,
    data: PathLike | None = None,
    **reading: Unpack[LabelOptions],
) -> list[Problem]:
    """Say what is wrong with the data that `train` would read with these options. Nothing is changed.

    Parameters
    ----------
    recipe
        A TOML file that names the data.
    audio
        Folders or files.
    labels
        Tables, or folders of Raven, Audacity or other label files.
    labelled
        What was reviewed: all, until-last (each recording up to its last label), or a table of spans.
    tags_from_folders
        Take the name of each folder of `audio` for the class that sounds in its files. Those in noise, background,
        silence and other hold none.
    data
        The folder that the recipe's paths start from. By default, the one that holds the recipe.
    **reading
        How to read labels: `label_column`, `default_label`, `columns`, `rename`, `drop`, `unsure`, `point_length` and
        `encoding`. The manual's page on formats explains each.

    Returns
    -------
    list[Problem]
        Each finding's `kind` and `detail`, and whether it is `serious` enough to cost data or accuracy.

    Examples
    --------
    >>> [problem.detail for problem in earmark.check(audio="recordings", labels="raven") if problem.serious]
    """
    from earmark.data.checks import find_problems
    from earmark.data.corpus import read_corpora
    from earmark.training.recipe import recipe_for

    source_options = dict(audio=audio, labels=labels, labelled=labelled, tags_from_folders=tags_from_folders, **reading)
    return list(find_problems(read_corpora(recipe_for(recipe, source_options=source_options, root=data).data.values())))
