"""`earmark train`."""

import os
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import earmark
from earmark.cli.figures import print_json, print_table

Several = Annotated[list[Path] | None, Parameter(consume_multiple=True)]


def run(
    recipe: Path | None = None,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    audio: Several = None,
    labels: Several = None,
    labelled: str | None = None,
    label_column: str | None = None,
    default_label: str | None = None,
    data: Path | None = None,
    preset: str | None = None,
    from_: Annotated[str | None, Parameter(name="--from")] = None,
    encoders: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    fine_tune: bool = False,
    minutes: float | None = None,
    set: list[str] | None = None,
    seeds: int = 1,
    device: str = "auto",
    cache: Path | None = None,
    tensorboard: bool = False,
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Train a model on labelled audio. The same command goes on from where an interrupted one stopped.

    Parameters
    ----------
    recipe
        A TOML file with data and settings. Without one, they follow from --audio and --labels.
    output
        The folder to save the model in.
    audio
        Folders or files. Recordings that have no labels are used as unlabelled audio, never as silence.
    labels
        Tables, or folders of Raven, Audacity or other label files.
    labelled
        What was reviewed: all, until-last (each recording up to its last label), or a table of spans.
    label_column
        The column with the class, where the label files have several candidates.
    default_label
        The class of events that have no label.
    data
        The folder that the recipe's paths start from. By default, the recipe's own.
    preset
        The network: small, crnn, fdy, dfd, pfd, mfd or mdfd. By default, one that suits the hardware.
    from_
        A model or a pretrained encoder to start from. The classes are the labels'. An encoder gets a linear head,
        unless there is a --preset.
    encoders
        Pretrained encoders to fuse with the network: beats, atst_frame, frame_mn10, files or Hugging Face names.
    fine_tune
        Let the encoders of --from learn too. Otherwise they are frozen, and their vectors are cached.
    minutes
        The time for the whole run, caching and tuning included. With --seeds, for each.
    set
        A change to the recipe, such as training.steps=1000. May be repeated.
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
    json
        Print the figures as JSON.
    """
    trained = earmark.train(
        recipe,
        output=output,
        audio=audio,
        labels=labels,
        labelled=labelled,
        label_column=label_column,
        default_label=default_label,
        data=data,
        preset=preset,
        from_=from_,
        encoders=encoders or (),
        fine_tune=fine_tune,
        minutes=minutes,
        set=set or (),
        seeds=seeds,
        device=device,
        cache=cache,
        tensorboard=tensorboard,
        overwrite=overwrite,
    )
    if os.environ.get("RANK", "0") != "0":  # one of several processes speaks for all
        return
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
