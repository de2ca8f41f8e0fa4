"""`earmark.demo`."""

import logging
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase

from earmark.api.detector import load
from earmark.audio.reading import audio_info, read_audio
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.files import PathLike, atomic
from earmark.plots.spectrogram import draw_recording

log = logging.getLogger(__name__)

EXAMPLE = Path(__file__).with_name("example.flac")


def demo(*, output: PathLike = "earmark-demo.png") -> Events:
    """Run `starter` on a short synthetic recording, save a picture of the result, and return the events.

    >>> demo(output="picture.png").classes[:2]
    ('chainsaw', 'clock_tick')
    """
    kind = Path(output).suffix[1:].lower() or "png"
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise EarmarkError(f"{output}: a picture's name must end in .png, .pdf, .svg or the like")
    detector = load("starter")
    scores = detector.scores(EXAMPLE)
    events = detector.params.boxes(scores).decided()
    figure = draw_recording(read_audio(EXAMPLE), audio_info(EXAMPLE).sample_rate, events, scores=scores)
    with atomic(output) as draft:
        figure.savefig(draft, format=kind)
    log.info("Saved the picture as %s. The recording is %s.", output, EXAMPLE)
    return events
