"""`earmark.listen`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from earmark.api.load import load
from earmark.core.inputs import Encoding, Models, Names, Precision, Threshold

if TYPE_CHECKING:
    from earmark.core.events import Event


def listen(
    *,
    model: Models = "starter",
    microphone: str | None = None,
    sample_rate: int | None = None,
    channels: int = 1,
    encoding: Encoding = "s16le",
    threshold: Threshold = None,
    classes: Names | None = None,
    channel: int | None = None,
    hop: float | None = None,
    device: str = "auto",
    precision: Precision = "auto",
) -> Iterator[Event]:
    """Find sound events in live audio, until it ends or Ctrl-C is pressed.

    The audio is WAV or bare PCM that is piped to standard input, and otherwise the microphone's. For blocks from
    elsewhere, use `Detector.listen`.

    Parameters
    ----------
    model
        A model's name or folder. Several models with the same classes are averaged. On the command line, repeat the
        option for each.
    microphone
        default, a device's number, or a part of its name.
    sample_rate
        The rate of bare PCM, which needs it, or of the microphone, which otherwise uses its own.
    channels
        How many channels the bare PCM or the microphone has.
    encoding
        The sample format of bare PCM.
    threshold
        A decision threshold in place of each class's tuned one.
    classes
        Keep only these classes. A file may list them, and a species may go by its common or its scientific name.
    channel
        Use one channel, counted from 1, and not the mean of all.
    hop
        For a window classifier such as yamnet or BirdNET, the seconds from one window to the next.
    device
        auto, cpu, mps, cuda, cuda:1 and so on.
    precision
        The network's number format. auto takes bfloat16 where the processor multiplies in it, and otherwise float32.

    Yields
    ------
    Event
        Each event as soon as no later audio can change it, usually 5 to 14 s after it ends.

    Examples
    --------
    In a program that a recording is piped to:

    >>> [event.event_label for event in earmark.listen(classes=["speech"])]
    ['speech', 'speech']
    """
    from earmark.detection.listen import listen, live_audio

    yield from listen(
        load(model, hop=hop, device=device, precision=precision),
        live_audio(microphone, sample_rate, channels, encoding),
        threshold=threshold,
        classes=classes,
        channel=channel,
    )
