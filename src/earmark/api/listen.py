"""Sound events in live audio."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from io import BufferedIOBase
from typing import cast

from earmark.api.detector import load
from earmark.audio.live import LiveAudio, open_microphone, read_pipe
from earmark.core.arrays import Floats
from earmark.core.events import Event
from earmark.core.inputs import Models, Names, Precision, Threshold


def listen(
    *,
    model: Models = "starter",
    microphone: str | None = None,
    sample_rate: int | None = None,
    channels: int = 1,
    encoding: str = "s16le",
    threshold: Threshold = None,
    classes: Names | None = None,
    channel: int | None = None,
    device: str = "auto",
    precision: Precision = "auto",
) -> Iterator[Event]:
    """Each event as soon as it is final, until the audio ends or Ctrl-C is pressed.

    The audio is WAV or bare PCM that is piped to standard input, and otherwise the microphone's. For blocks from
    elsewhere, use `Detector.listen`.

    >>> for event in listen(microphone="default", classes=["dog"]):  # doctest: +SKIP
    ...     print(event.onset, event.offset)
    """
    detector = load(model, device=device, precision=precision)
    source: AbstractContextManager[LiveAudio]
    if microphone is not None or sys.stdin.isatty():
        source = open_microphone(microphone or "default", sample_rate, channels)
    else:
        source = nullcontext(read_pipe(cast(BufferedIOBase, sys.stdin.buffer), sample_rate, channels, encoding))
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
