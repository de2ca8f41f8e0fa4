"""Audio that is still being recorded."""

from collections.abc import Sequence

import numpy as np

from earmark.audio.samples import Downmix, as_float, checked_sample_rate
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.inputs import Array
from earmark.detection.recording import Member, Recording, Task

NAME = "live"


class Listener:
    """Takes blocks of any size, and gives each event once no later audio can change it. `Detector.listen` makes one.

    Together, the events are those that `detect` finds in the same audio.
    """

    def __init__(self, members: Sequence[Member], task: Task, sample_rate: int, channels: int) -> None:
        sample_rate, self._to_mono = checked_sample_rate(sample_rate, NAME), Downmix(task.channel, NAME)
        self._members, self._channels = members, channels
        self._recording = Recording(NAME, sample_rate, members, task)
        self._nothing = Events.from_columns(
            [], [], [], [], recordings=[NAME], classes=task.params.classes, confidences=[]
        )
        self._heard = self._finished = False

    def push(self, samples: Array) -> Events:
        """Take the next block of audio.

        Parameters
        ----------
        samples
            Any number of them. With several channels, sample × channel.

        Returns
        -------
        Events
            Those that this block completes.

        Examples
        --------
        >>> len(earmark.load().listen(sample_rate=16_000).push(numpy.zeros(1600)))
        0
        """
        block = as_float(samples, NAME)
        block = block[:, None] if block.ndim == 1 else block
        if block.shape[1] != self._channels:
            raise EarmarkError(f"{NAME}: a block must be sample × {self._channels} channels, not {block.shape}")
        self._heard |= bool(len(block))
        # A copy, since sound drivers reuse their buffers.
        return self._take(np.array(self._to_mono(block)))

    def finish(self) -> Events:
        """End the audio.

        Returns
        -------
        Events
            Those that were still open.

        Examples
        --------
        >>> len(earmark.load().listen(sample_rate=16_000).finish())
        0
        """
        events = self._take(None) if self._heard else self._nothing
        self._finished = True
        return events

    def _take(self, block: Floats | None) -> Events:
        if self._finished:
            raise EarmarkError(f"{NAME}: this listener has finished")
        cut = self._recording.cut(block)
        if not any(cut.windows) and not cut.last:
            return self._nothing
        scored = [
            list(member.scorer.score(window.samples for window in windows))
            for member, windows in zip(self._members, cut.windows, strict=True)
        ]
        self._recording.blend(cut, scored)
        return self._recording.box() if self._recording.backlog or cut.last else self._nothing
