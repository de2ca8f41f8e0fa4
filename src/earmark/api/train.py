"""`earmark.train`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from earmark.core.files import PathLike, as_list
from earmark.core.inputs import Encoders, FrameLoss, Labelled, ModelLike, NetworkLike, Paths
from earmark.core.label_options import LabelOptions

if TYPE_CHECKING:
    from earmark.training.results import Trained


def train(
    recipe: PathLike | None = None,
    *,
    output: PathLike,
    audio: Paths | None = None,
    labels: Paths | None = None,
    backgrounds: Paths | None = None,
    labelled: Labelled | None = None,
    tags_from_folders: bool = False,
    data: PathLike | None = None,
    preset: str | None = None,
    from_: ModelLike | None = None,
    encoders: Encoders = (),
    fine_tune: bool = False,
    network: NetworkLike | None = None,
    loss: FrameLoss | None = None,
    minutes: float | None = None,
    set: Sequence[str] = (),
    seeds: int = 1,
    device: str = "auto",
    cache: PathLike | None = None,
    tensorboard: bool = False,
    overwrite: bool = False,
    **reading: Unpack[LabelOptions],
) -> Trained:
    """Train a model on labelled audio, measure it and tune its boxes on held-out recordings, and save it.

    The same call goes on from where an interrupted one stopped.

    Parameters
    ----------
    recipe
        A TOML file with data and settings. Without one, they follow from `audio` and `labels`.
    output
        The folder to save the model in.
    audio
        Folders or files. Recordings that have no labels are used as unlabelled audio, never as silence.
    labels
        Tables, or folders of Raven, Audacity or other label files.
    backgrounds
        Folders or files in which none of the classes sounds, such as wind, rain and other species at the same sites.
        They teach the model what to ignore.
    labelled
        What was reviewed: all, until-last (each recording up to its last label), or a table of spans.
    tags_from_folders
        Take the name of each folder of `audio` for the class that sounds in its files. Those in noise, background,
        silence and other hold none.
    data
        The folder that the recipe's paths start from. By default, the one that holds the recipe.
    preset
        The network: field, the default, or from the MDFD paper's family small, crnn, fdy, dfd, pfd, mfd or mdfd.
    from_
        A model or a pretrained encoder to start from. The classes come from the labels. An encoder or a classifier
        gets a linear head, unless there is a `preset`.
    encoders
        Pretrained encoders to fuse with the network: yamnet, an imported classifier's folder, beats, atst_frame,
        frame_mn10, files or Hugging Face names.
    fine_tune
        Let the encoders of `from_` learn too. Otherwise they are frozen, and their vectors are cached.
    network
        A `torch.nn.Module` of your own, or its class, which is called with the numbers of bands and classes. It takes
        clip × time × band features of any length, and gives clip × step × class logits. `preset` gives its front end.
    loss
        A loss of your own on the frames. It takes scores, targets and how far each target is known.
    minutes
        The time for the whole run, caching and tuning included. With `seeds`, for each.
    set
        Changes to the recipe, such as training.steps=1000. On the command line, repeat the option for each.
    seeds
        Train this many times, report mean, spread and best, and keep the run that validated best.
    device
        auto, cpu, cuda, cuda:1, mps and so on.
    cache
        A folder that keeps the features for later runs. By default they are deleted when the run ends.
    tensorboard
        Log to the model's folder for TensorBoard too.
    overwrite
        Replace a model, or an unfinished run with other settings, that is already there.
    **reading
        How to read labels: `label_column`, `default_label`, `columns`, `rename`, `drop`, `unsure`, `point_length` and
        `encoding`. The manual's page on formats explains each.

    Returns
    -------
    Trained
        The model's folder, and its figures on the held-out recordings.

    Examples
    --------
    Two steps show whether everything works. For a real model, give `minutes=15` in their place.

    >>> trained = earmark.train(audio="recordings", labels="raven", set=["training.steps=2"], output="birds")
    >>> trained.held_out["figures"]["iou_f1"]
    """
    started = time.monotonic()  # a time limit includes loading torch
    from earmark.training.recipe import recipe_for
    from earmark.training.train import train

    source_options = dict(audio=audio, labels=labels, labelled=labelled, tags_from_folders=tags_from_folders, **reading)
    settings = recipe_for(
        recipe,
        source_options=source_options,
        backgrounds=backgrounds,
        root=data,
        preset=preset,
        minutes=minutes,
        encoders=as_list(encoders or ()),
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
        custom=network,
        loss=loss,
    )
