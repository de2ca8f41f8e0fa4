"""`earmark synth`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import earmark


def run(
    sounds: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    backgrounds: Path | None = None,
    clips: int = 1000,
    duration: float = 10.0,
    sample_rate: int | None = None,
    events: tuple[int, int] = (1, 4),
    snr: tuple[float, float] = (6, 24),
    seed: int = 0,
) -> None:
    """Mix labelled soundscapes from isolated sounds.

    Parameters
    ----------
    sounds
        A folder with a folder of isolated sounds for each class.
    output
        A new folder for audio/ and labels.tsv.
    backgrounds
        A file or folder of audio in which none of the classes sounds. By default, generated noise.
    clips
        How many to mix.
    duration
        Seconds in each.
    sample_rate
        By default, that of the sounds.
    events
        The fewest and the most sounds in a clip.
    snr
        The lowest and the highest level of a sound above the background, in dB.
    seed
        The same seed gives the same clips.
    """
    labels = earmark.synth(
        sounds,
        output=output,
        backgrounds=backgrounds,
        clips=clips,
        duration=duration,
        sample_rate=sample_rate,
        events=events,
        snr=snr,
        seed=seed,
    )
    print(f"Saved {clips} clips with {len(labels)} events of {len(labels.classes)} classes in {output}.")
