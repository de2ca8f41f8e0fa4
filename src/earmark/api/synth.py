"""`earmark.synth`."""

from earmark.core.events import Events
from earmark.core.files import PathLike
from earmark.data.synthesis import write_soundscapes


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
    """Mix soundscapes into the new folder `output`, as `audio/` and `labels.tsv`, and return their labels.

    `sounds` has a folder of isolated sounds per class. `earmark synth --help` describes the options.

    >>> synth("sounds", backgrounds="ambience", clips=5, output="scapes")
    """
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
