"""`earmark.synth`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from earmark.core.files import PathLike

if TYPE_CHECKING:
    from earmark.core.events import Events


def synth(
    sounds: PathLike,
    *,
    output: PathLike,
    backgrounds: PathLike | None = None,
    clips: int = 1000,
    duration: float = 10.0,
    sample_rate: int | None = None,
    events: tuple[int, int] = (1, 4),
    snr: tuple[float, float] = (6, 24),
    seed: int = 0,
) -> Events:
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
        How many clips to mix.
    duration
        The length of each clip, in seconds.
    sample_rate
        The clips' rate. By default, that of the sounds.
    events
        The fewest and the most sounds in a clip.
    snr
        The lowest and the highest level of a sound above the background, in dB.
    seed
        The same seed gives the same clips.

    Returns
    -------
    Events
        The labels, as in labels.tsv.

    Examples
    --------
    >>> labels = earmark.synth("sounds", backgrounds="ambience", clips=5, output="scapes")
    """
    from earmark.data.synthesis import write_soundscapes

    return write_soundscapes(
        sounds,
        output,
        backgrounds=backgrounds,
        clips=clips,
        duration=duration,
        sample_rate=sample_rate,
        events=events,
        snr=snr,
        seed=seed,
    )
