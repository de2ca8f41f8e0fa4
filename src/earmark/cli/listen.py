"""`earmark listen`."""

import json
from typing import Annotated, Literal

from cyclopts import Parameter

import earmark


def run(
    *,
    model: tuple[str, ...] = ("starter",),
    microphone: str | None = None,
    sample_rate: int | None = None,
    channels: int = 1,
    encoding: Literal["u8", "s16le", "s24le", "s32le", "f32le"] = "s16le",
    threshold: float | None = None,
    classes: Annotated[list[str] | None, Parameter(consume_multiple=True, json_list=False)] = None,
    channel: int | None = None,
    device: str = "auto",
    precision: Literal["auto", "float32", "bfloat16"] = "auto",
) -> None:
    """Find sound events in live audio.

    Reads WAV or bare PCM that is piped in, and otherwise the microphone. Prints a line of JSON per event, usually
    5 to 14 s after the event ends. The events are those that `detect` finds in the same audio.

    Parameters
    ----------
    model
        A model's name or folder. Repeat the option to average several models.
    microphone
        default, a device's number, or a part of its name.
    sample_rate
        Of bare PCM, which needs it, or of the microphone (its own if not given).
    channels
        How many channels the bare PCM or the microphone has.
    encoding
        Of bare PCM.
    threshold
        One threshold for all classes, in place of the tuned ones.
    classes
        Keep only these classes.
    channel
        Use one channel, counted from 1, and not the mean of all.
    device
        auto, cpu, mps, cuda, cuda:1 and so on.
    precision
        auto takes bfloat16 where the processor multiplies in it.
    """
    for event in earmark.listen(
        model=model,
        microphone=microphone,
        sample_rate=sample_rate,
        channels=channels,
        encoding=encoding,
        threshold=threshold,
        classes=classes,
        channel=channel,
        device=device,
        precision=precision,
    ):
        print(json.dumps(event._asdict()), flush=True)
