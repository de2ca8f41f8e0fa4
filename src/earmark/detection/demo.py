"""A short recording's events, with a picture of them."""

import logging
from pathlib import Path

from earmark.audio.reading import audio_info, read_audio
from earmark.core.events import Events
from earmark.detection.detector import Detector
from earmark.formats.pictures import Picture
from earmark.plots.spectrogram import draw_recording

log = logging.getLogger(__name__)


def detect_and_draw(detector: Detector, recording: Path, picture: Picture) -> Events:
    scores = detector.scores(recording)
    events = detector.params.boxes(scores).decided()
    figure = draw_recording(read_audio(recording), audio_info(recording).sample_rate, events, scores=scores)
    picture.save(figure, dpi=None)
    log.info("Saved the picture as %s. The recording is %s.", picture.output.path, recording)
    return events
