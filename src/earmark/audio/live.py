"""Audio as it arrives: from a pipe or from a microphone."""

import logging
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BytesIO
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np
import soundfile

from earmark.audio.samples import check_channels, checked_sample_rate
from earmark.audio.sound_file import states_no_length
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError, require_extra, some_of

log = logging.getLogger(__name__)

ENCODINGS = {"u8": "PCM_U8", "s16le": "PCM_16", "s24le": "PCM_24", "s32le": "PCM_32", "f32le": "FLOAT"}
"""FFmpeg's names, and libsndfile's."""

_WAV_ENCODINGS = {(1, 8): "u8", (1, 16): "s16le", (1, 24): "s24le", (1, 32): "s32le", (3, 32): "f32le"}
_SAMPLE_BYTES = {name: bits // 8 for (_, bits), name in _WAV_ENCODINGS.items()}
_EXTENSIBLE = 0xFFFE
_NOT_PCM = (b"fLaC", b"OggS", b"ID3\2", b"ID3\3", b"ID3\4", b"FORM", b"RF64")
_NAME = "standard input"


class LiveAudio(NamedTuple):
    sample_rate: int
    channels: int
    blocks: Iterator[Floats]
    """Sample × channel."""


def read_pipe(pipe: BufferedIOBase, sample_rate: int | None, channels: int, encoding: str) -> LiveAudio:
    """A WAV stream, or bare PCM as the arguments describe it."""
    if encoding not in ENCODINGS:
        raise EarmarkError(f"there is no encoding {encoding!r}: choose from {some_of(ENCODINGS)}")
    start, size = pipe.read(4), sys.maxsize
    if not start:
        raise EarmarkError(f"{_NAME} is empty: pipe audio into it, or give --microphone default")
    if start in _NOT_PCM:
        raise EarmarkError(f"{_NAME} is neither WAV nor bare PCM: decode it first, as `ffmpeg -i SOURCE -f wav -` does")
    if start == b"RIFF":
        start, (sample_rate, channels, encoding, size) = b"", _wav_header(pipe)
    elif sample_rate is None:
        raise EarmarkError(f"{_NAME} has no WAV header, and bare PCM does not state its rate: give --sample-rate")
    checked_sample_rate(sample_rate, _NAME)
    check_channels(channels, _NAME)

    def blocks(held: bytes, left: int) -> Iterator[Floats]:
        layout = {"samplerate": sample_rate, "channels": channels, "subtype": ENCODINGS[encoding], "endian": "LITTLE"}
        while arrived := pipe.read1(min(left, 1 << 18)):
            held, left = held + arrived, left - len(arrived)
            if whole := len(held) - len(held) % (channels * _SAMPLE_BYTES[encoding]):
                yield soundfile.read(BytesIO(held[:whole]), dtype="float32", always_2d=True, format="RAW", **layout)[0]
                held = held[whole:]

    return LiveAudio(sample_rate, channels, blocks(start, size))


def _wav_header(pipe: BufferedIOBase) -> tuple[int, int, str, int]:
    """The rate, channels, encoding and bytes of the audio that follows. libsndfile would wait for full blocks."""
    layout = b""
    try:
        pipe.read(8)
        while (chunk := struct.unpack("<4sI", pipe.read(8)))[0] != b"data":
            content = pipe.read(min(chunk[1] + chunk[1] % 2, 1 << 24))
            if chunk[0] == b"fmt ":
                layout = content
        kind, channels, sample_rate, bits = struct.unpack_from("<HHI6xH", layout)
        if kind == _EXTENSIBLE:
            (kind,) = struct.unpack_from("<H", layout, 24)
        encoding = _WAV_ENCODINGS[kind, bits]
    except (KeyError, struct.error) as error:
        raise EarmarkError(f"{_NAME}: the WAV header is damaged, or states none of {some_of(ENCODINGS)}") from error
    return sample_rate, channels, encoding, chunk[1] if chunk[1] and not states_no_length(chunk[1]) else sys.maxsize


@contextmanager
def open_microphone(name: str, sample_rate: int | None, channels: int) -> Iterator[LiveAudio]:
    """`name` is "default", a device's number or a part of its name. Without a rate, the device chooses."""
    require_extra("microphone", "sounddevice", "A microphone")
    import sounddevice

    # The driver's own buffer would overflow while the network runs.
    arrived: SimpleQueue[tuple[Floats, float, bool]] = SimpleQueue()

    def on_block(block: Floats, _count: int, time: Any, status: Any) -> None:
        arrived.put((block.copy(), time.inputBufferAdcTime, status.input_overflow))

    def blocks() -> Iterator[Floats]:
        """What the driver drops becomes silence, so that later times stay right. Some drivers give 0 for every time."""
        due = np.inf
        while True:
            block, start, overflowed = arrived.get()
            if overflowed:
                lost = max(start - due, 0)
                log.warning(
                    "The microphone dropped %s.", f"{lost:.3f} s" if lost else "audio, so later times are early"
                )
                yield np.zeros((round(lost * stream.samplerate), channels), np.float32)
            due = start + len(block) / stream.samplerate
            yield block

    try:
        stream = sounddevice.InputStream(
            device=None if name == "default" else int(name) if name.isdecimal() else name,
            samplerate=sample_rate,
            channels=channels,
            dtype="float32",
            callback=on_block,
        )
    except (sounddevice.PortAudioError, ValueError) as error:
        raise EarmarkError(f"microphone {name!r}: {error}. `python -m sounddevice` lists the devices") from error
    with stream:
        log.info("Listening at %d Hz. Ctrl-C stops.", stream.samplerate)
        yield LiveAudio(round(stream.samplerate), channels, blocks())
