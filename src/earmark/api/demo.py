"""`earmark.demo`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from earmark.api.load import load
from earmark.core.files import PathLike

if TYPE_CHECKING:
    from earmark.core.events import Events


def demo(*, output: PathLike = "earmark-demo.png", overwrite: bool = False) -> Events:
    """Find the sounds in a short synthetic recording with the model `starter`, and draw them.

    Parameters
    ----------
    output
        Where to save the picture.
    overwrite
        Replace a file that is not an unchanged result of this command. Inputs and recordings never are.

    Returns
    -------
    Events
        The sounds that were found.

    Examples
    --------
    >>> earmark.demo(output="picture.png").classes[:2]
    ('chainsaw', 'clock_tick')
    """
    from earmark.detection.demo import detect_and_draw
    from earmark.formats.pictures import Picture

    return detect_and_draw(
        load("starter"), Path(__file__).with_name("example.flac"), Picture(output, "demo", overwrite)
    )
