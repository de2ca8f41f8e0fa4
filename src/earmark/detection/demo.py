"""A short recording's events, with a picture of them."""

import logging
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase

from earmark.audio.reading import audio_info, read_audio
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.files import PathLike, atomic
from earmark.detection.detector import Detector
from earmark.plots.spectrogram import draw_recording

log = logging.getLogger(__name__)


def detect_and_draw(detector: Detector, recording: Path, output: PathLike) -> Events:
    kind = Path(output).suffix[1:].lower() or "png"
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise EarmarkError(f"{output}: a picture's name must end in .png, .pdf, .svg or the like")
    scores = detector.scores(recording)
    events = detector.params.boxes(scores).decided()
    figure = draw_recording(read_audio(recording), audio_info(recording).sample_rate, events, scores=scores)
    with atomic(output) as draft:
        figure.savefig(draft, format=kind)
    log.info("Saved the picture as %s. The recording is %s.", output, recording)
    return events
