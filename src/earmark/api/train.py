"""`earmark.train`."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from earmark.core.files import PathLike

if TYPE_CHECKING:
    from earmark.training.results import Trained

Paths = PathLike | Sequence[PathLike]


def train(
    recipe: PathLike | None = None,
    *,
    output: PathLike,
    audio: Paths | None = None,
    labels: Paths | None = None,
    labelled: PathLike | None = None,
    label_column: str | None = None,
    default_label: str | None = None,
    data: PathLike | None = None,
    preset: str | None = None,
    from_: PathLike | None = None,
    encoders: Paths = (),
    fine_tune: bool = False,
    minutes: float | None = None,
    set: Sequence[str] = (),
    seeds: int = 1,
    device: str = "auto",
    cache: PathLike | None = None,
    tensorboard: bool = False,
    overwrite: bool = False,
) -> "Trained":
    """Train a model, tune its boxes and thresholds on held-out recordings, and save it in the folder `output`.

    The same call goes on from where an interrupted one stopped. `earmark train --help` describes the options.

    >>> train(audio="recordings", labels="raven", minutes=15, output="birds").held_out["figures"]  # doctest: +SKIP
    >>> train(audio="recordings", labels="raven", from_="audioset-small", output="birds")  # doctest: +SKIP
    """
    started = time.monotonic()  # a time limit includes loading torch
    from earmark.training.recipe import recipe_for
    from earmark.training.train import train

    source_options = {
        "audio": audio,
        "labels": labels,
        "labelled": labelled,
        "label_column": label_column,
        "default_label": default_label,
    }
    encoders = [encoders] if isinstance(encoders, str | os.PathLike) else encoders
    settings = recipe_for(
        recipe,
        source_options=source_options,
        root=data,
        preset=preset,
        minutes=minutes,
        encoders=encoders,
        fine_tune=fine_tune,
        changes=set,
    )
    return train(
        settings,
        from_,
        Path(output),
        seeds=seeds,
        device=device,
        cache=cache,
        started=started,
        tensorboard=tensorboard,
        overwrite=overwrite,
    )
