"""M4A and the sound of video files, through PyAV. Times are those that a player shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from earmark.audio.decoder import AudioInfo, CutShortError, ends_early
from earmark.audio.samples import as_float
from earmark.audio.sound_file import lack_of_bytes
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.core.limits import MAX_GAP_SECONDS

# FFmpeg would also follow a playlist under such a name, to other files or to the network.
_OPTIONS = {"format_whitelist": "mov,matroska,avi,asf,aac,ogg,mp3,wav,flac,wv,ape,amr", "protocol_whitelist": "file"}
# Before 19, PyAV fails on a tag that is not UTF-8. Since then, it refuses this argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
_JITTER = 0.1
"""Seconds by which time stamps may be off before they mean a gap, or an early end."""
_LEAD_IN = 0.5
"""Seconds that a decoder needs after a seek."""


class Container:
    """A file's first audio track."""

    def __init__(self, path: Path, file: InputContainer, salvage: bool) -> None:
        if not file.streams.audio or file.streams.audio[0].codec_context is None:
            raise EarmarkError(f"{path}: the file has no audio track that can be read")
        self._path, self._file, self._track = path, file, file.streams.audio[0]
        self._origin = max(file.start_time or 0, 0) / av.time_base
        self._at_start, codec = True, self._track.codec_context
        rate = codec.sample_rate
        self._damage: CutShortError | None = None
        self.info = AudioInfo(rate, codec.channels, max(round((self._end() - self._origin) * rate), 0))
        if self._damage and not salvage:
            raise self._damage

    def blocks(self, first: int, stop: int) -> Iterator[Floats]:
        pieces: list[Floats] = []
        reached = handed_on = first
        for position, samples in self._pieces(first):
            if len(wanted := samples[max(reached - position, 0) : max(stop - position, 0)]):
                pieces.append(wanted)
                reached += len(wanted)
            if reached == stop:
                break
            if reached - handed_on >= self.info.block_length:
                yield np.concatenate(pieces)
                pieces, handed_on = [], reached
        if is_short := stop - reached > _JITTER * self.info.sample_rate:
            self._damage = ends_early(self._path, reached / self.info.sample_rate, self.info.duration)
        yield np.concatenate([*pieces, np.zeros((0 if is_short else stop - reached, self.info.channels), np.float32)])
        if self._damage:
            raise self._damage

    def _pieces(self, first: int) -> Iterator[tuple[int, Floats]]:
        """Sample × channel pieces from `first` or earlier, each with its position. Gaps are filled with silence."""
        rate, channels, _ = self.info
        if (start := first / rate - _LEAD_IN) > 0 or not self._at_start:
            self._file.seek(round((start + self._origin) / (self._track.time_base or 1)), stream=self._track)
        self._at_start = False
        expected = None
        for frame in self._file.decode(self._track):
            if (frame.sample_rate, frame.layout.nb_channels) != (rate, channels):
                raise EarmarkError(f"{self._path}: the audio changes its rate or its channels midway")
            position = round((frame.time - self._origin) * rate) if frame.time is not None else expected or 0
            if expected is None:
                expected = min(position, first)
            elif abs(position - expected) <= _JITTER * rate:
                position = expected
            if position - expected > MAX_GAP_SECONDS * rate:
                raise ends_early(self._path, expected / rate, self.info.duration)
            for gap in range(expected, position, rate):
                yield gap, np.zeros((min(rate, position - gap), channels), np.float32)
            samples = as_float(frame.to_ndarray(), self._path)
            yield position, samples.T if frame.format.is_planar else samples.reshape(-1, channels)
            expected = position + frame.samples

    def _end(self) -> float:
        """When the track ends. Only MP4 states that exactly: in other files, the packets are walked through."""
        track, kind = self._track, self._file.format.name
        if "mp4" in kind and track.duration and track.time_base:
            return float(((track.start_time or 0) + track.duration) * track.time_base)
        if kind == "avi":  # FFmpeg shortens its stated length to suit a file that is cut short
            with self._path.open("rb") as file:
                stated_bytes = int.from_bytes(file.read(8)[4:], "little")
            self._damage = lack_of_bytes(self._path, stated_bytes, self._path.stat().st_size - 8)
        ends = {track.index: 0.0}
        with _opened(self._path) as again:
            for packet in again.demux():
                if packet.stream and packet.pts is not None and packet.time_base:
                    end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    ends[packet.stream.index] = max(end, ends.get(packet.stream.index, 0))
        stated = (self._file.duration or 0) / av.time_base
        if "matroska" in kind and max(ends.values()) < stated - 1:
            self._damage = ends_early(self._path, ends[track.index], stated)
        return ends[track.index]


@contextmanager
def open_container(path: Path, *, salvage: bool) -> Iterator[Container]:
    try:
        with _opened(path) as file:
            yield Container(path, file, salvage)
    except av.FFmpegError as error:
        raise EarmarkError(f"{path}: cannot be read as audio ({error.strerror})") from error


def _opened(path: Path) -> InputContainer:
    file: InputContainer = av.open(str(path.absolute()), "r", container_options=_OPTIONS, **_ANY_TAGS)
    return file
