"""Windows go to a GPU in batches of a few sizes, as large as its memory allows."""

import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.nn.crnn import Prediction

log = logging.getLogger(__name__)

BATCH_SIZES: tuple[int, ...] = (1, 4, 16, 64)
"""cuDNN plans anew for each size that it meets, which takes longer than scoring the batch."""


class GpuBatches:
    """While the device scores one batch, the host hands on the one before and gathers the next."""

    def __init__(self, predict: Callable[[Tensor], Prediction], device: torch.device) -> None:
        self.predict, self.device, self.sizes = predict, device, BATCH_SIZES

    def __call__(self, windows: Iterable[Floats]) -> Iterator[Prediction]:
        """The scores, on the host and in order."""
        queue, running = iter(windows), list[Prediction]()
        while (audio := self._gather(list(islice(queue, self.sizes[-1])))) is not None or running:
            finished = [Prediction(frames.cpu(), clips.cpu()) for frames, clips in running]
            running = [] if audio is None else self._start(audio)
            yield from finished

    def _gather(self, windows: list[Floats]) -> Tensor | None:
        if not windows:
            return None
        audio = torch.empty(len(windows), len(windows[0]), pin_memory=self.device.type == "cuda")
        np.stack(windows, out=audio.numpy())
        return audio

    def _start(self, audio: Tensor) -> list[Prediction]:
        while True:
            try:
                return list(map(self._padded, audio.split(self.sizes[-1])))
            except torch.cuda.OutOfMemoryError as error:
                if len(self.sizes) == 1:
                    raise EarmarkError("the GPU has too little memory free for one window: use --device cpu") from error
                self.sizes = self.sizes[:-1]
                log.info("The GPU's memory ran out, so it goes on with %d windows at a time.", self.sizes[-1])

    def _padded(self, audio: Tensor) -> Prediction:
        spare = min(size for size in self.sizes if size >= len(audio)) - len(audio)
        frames, clips = self.predict(
            torch.nn.functional.pad(audio.to(self.device, non_blocking=True), (0, 0, 0, spare))
        )
        return Prediction(frames[: len(audio)], clips[: len(audio)])
