"""A run of `listen`: from a pipe or a microphone to events."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from io import BufferedIOBase
from typing import cast

from earmark.audio.live import LiveAudio, open_microphone, read_pipe
from earmark.core.arrays import Floats
from earmark.core.events import Event
from earmark.core.inputs import Names, Threshold
from earmark.detection.detector import Detector


def live_audio(
    microphone: str | None, sample_rate: int | None, channels: int, encoding: str
) -> AbstractContextManager[LiveAudio]:
    """What is piped in, unless a microphone is named or nothing is piped."""
    if microphone is not None or sys.stdin.isatty():
        return open_microphone(microphone or "default", sample_rate, channels)
    return nullcontext(read_pipe(cast(BufferedIOBase, sys.stdin.buffer), sample_rate, channels, encoding))


def listen(
    detector: Detector,
    source: AbstractContextManager[LiveAudio],
    *,
    threshold: Threshold,
    classes: Names | None,
    channel: int | None,
) -> Iterator[Event]:
    with source as audio:
        listener = detector.listen(
            sample_rate=audio.sample_rate,
            channels=audio.channels,
            threshold=threshold,
            classes=classes,
            channel=channel,
        )
        for block in _until_interrupted(audio.blocks):
            yield from listener.push(block)
    yield from listener.finish()


def _until_interrupted(blocks: Iterator[Floats]) -> Iterator[Floats]:
    """Ctrl-C while waiting for audio, as it nearly always is, ends the audio, so that open events are still given."""
    with suppress(KeyboardInterrupt):
        yield from blocks
