"""Post-processing settings on disk: in a file of their own, or in a model. Nothing here loads torch."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import Events, count_examples
from earmark.core.files import PathLike
from earmark.core.inputs import ParamsLike
from earmark.core.locks import held
from earmark.core.scores import Scores
from earmark.formats.replacing import SETTINGS, Output
from earmark.formats.text import read_json
from earmark.postprocessing.methods import setting_type
from earmark.postprocessing.params import Params

if TYPE_CHECKING:
    from earmark.postprocessing.tuning import Tuned


def read_params(source: ParamsLike) -> Params:
    """Read post-processing settings and decision thresholds.

    Parameters
    ----------
    source
        A file that `tune` wrote, a model's name or folder, or the dictionary that `Params.to_dict` gives.

    Returns
    -------
    Params
        The settings, which turn frame scores into boxes.

    Examples
    --------
    >>> candidates = earmark.read_params("params.json").boxes(scores)
    """
    if isinstance(source, Params):
        return source
    if not isinstance(source, str | os.PathLike):
        return Params.from_dict(source)
    if Path(source).is_file():
        stored = read_json(Path(source))
        if isinstance(stored, dict) and stored.get("format") == "earmark-model":
            stored = stored.get("postprocessing")
    elif Path(source).suffix.lower() == ".json":
        raise EarmarkError(f"{source}: no such file")
    else:
        from earmark.config.model_info import read_model_info
        from earmark.models.named import model_folder

        stored = read_model_info(model_folder(source)).postprocessing
    try:
        return Params.from_dict(stored)
    except EarmarkError as error:
        raise EarmarkError(f"{source}: {error}") from error


def tuned_params(source: ParamsLike | None, *, has_settings: bool = False) -> Params | None:
    """A verb's optional `params`. `has_settings` says that the user also gave a method or settings by hand."""
    if source is not None and has_settings:
        raise EarmarkError("params already hold the method and its settings: give one or the other")
    return None if source is None else read_params(source)


@contextmanager
def saver_for(
    output: PathLike | None, scores: Scores, inputs: Collection[object], overwrite: bool
) -> Iterator[Callable[["Tuned"], None]]:
    """What will save tuned settings at `output`. That is checked now, so that no search is wasted."""
    if output is None:
        yield lambda tuned: None
    elif folder := _model_at(output, scores.classes):
        with held(folder, is_folder=True):
            _refuse_another_models(scores, folder)
            yield partial(_store_in_model, folder=folder)
    else:
        with held(output):
            Output(output, SETTINGS, overwrite, inputs).check()
            yield lambda tuned: tuned.save(output, overwrite=overwrite)


def _refuse_another_models(scores: Scores, folder: Path) -> None:
    from earmark.config.model_info import read_model_info

    if scores.model not in (None, read_model_info(folder).weights_sha256):
        raise EarmarkError(
            f"these scores are not those of the model {folder}, so settings for them would harm it:"
            " make its own with `earmark detect --scores`, or save to a settings file"
        )


def method_to_keep(output: PathLike | None, classes: Sequence[str], truth: Events) -> str | None:
    """A model has one method, which cannot change while it has tuned classes that these labels leave alone."""
    if output is None or (folder := _model_at(output, classes)) is None:
        return None
    before, labelled = read_params(folder), set(compress(truth.classes, count_examples(truth)))
    if not _tuned_besides(before, labelled.intersection(classes)):
        return None
    return "auto" if before.method == "csebb" else before.method


def _tuned_besides(params: Params, classes: Collection[str]) -> list[str]:
    untuned, pairs = setting_type(params.method)(), zip(params.classes, params.settings, strict=True)
    return [name for name, setting in pairs if name not in classes and setting != untuned]


def _model_at(output: PathLike, classes: Sequence[str]) -> Path | None:
    """The folder of the model that is to store the settings, or None for a settings file."""
    path = Path(output)
    if not path.is_dir() and (path.suffix or path.exists()):
        return None
    from earmark.models import named

    if not path.is_dir() and str(output) in named.PACKAGED:
        raise EarmarkError(f"{output} is part of the installation: tune a copy of {named.PACKAGED[str(output)]}")
    if not path.is_dir() and str(output) not in named.DOWNLOADABLE:
        return None
    folder = named.model_folder(output)
    known = read_params(folder).classes
    if unknown := [name for name in classes if name not in known]:
        raise EarmarkError(f"the model {output} lacks {some_of(unknown)}; it has the classes {some_of(known, 20)}")
    return folder


def _store_in_model(tuned: "Tuned", folder: Path) -> None:
    """The model's other classes keep their settings. Under another method they can keep only untuned ones."""
    from earmark.config.model_info import store_postprocessing

    before, stored = read_params(folder), tuned.to_dict()
    fresh = {name: entry for name, entry in stored["classes"].items() if name in tuned.fitted.per_class}
    if not (others := _tuned_besides(before, fresh)):
        before = replace(Params.default(before.classes, method=tuned.method), thresholds=before.thresholds)
    elif {before.method, tuned.method} == {"auto", "csebb"}:
        stored["method"] = "auto"  # which includes cSEBBs
    elif before.method != tuned.method:
        raise EarmarkError(
            f"{folder} has tuned {before.method} settings for {some_of(others)}, which these labels cannot replace:"
            f" pass --method {before.method}, or save to a settings file"
        )
    store_postprocessing(folder, stored | {"classes": before.to_dict()["classes"] | fresh})
