"""A network at work: windows of audio in, scores out, whatever else is in the queue."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from itertools import islice

import numpy as np
import torch

from earmark.core.arrays import Floats
from earmark.core.inputs import Precision
from earmark.nn.cpu.threads import on_each_core
from earmark.nn.crnn import CRNN
from earmark.nn.devices import choose_device, uses_bfloat16
from earmark.nn.frozen import FrozenFrontEnd, freeze
from earmark.nn.network import Network

ACCELERATOR_BATCH = 32


class Scorer:
    """Holds its own copy of a network, on one device and in one precision."""

    def __init__(self, network: Network, *, device: str = "auto", precision: Precision = "auto") -> None:
        self.device = choose_device(device)
        self.bfloat16 = uses_bfloat16(precision, self.device)
        self.network = deepcopy(network).to(self.device).eval().requires_grad_(False)
        if self.device.type == "cpu" and network.architecture.has_crnn:
            if isinstance(self.network.crnn, CRNN):
                freeze(self.network.crnn, bfloat16=self.bfloat16)
            self.network.add_module("front_end", FrozenFrontEnd(self.network.front_end))
        for encoder in self.network.each_encoder():
            encoder.compile_for_inference(bfloat16=self.bfloat16)

    def score(self, windows: Iterable[Floats]) -> Iterator[tuple[Floats, Floats]]:
        """Frame × class scores and clip scores for each float32 window, in order. It reads some windows ahead."""
        if self.device.type == "cpu":
            batches = on_each_core(self._score_batch, (window[None] for window in windows))
        else:
            batches = map(self._score_full_batch, _batches(iter(windows)))
        for frames, clips in batches:
            yield from zip(frames, clips, strict=True)

    def _score_full_batch(self, windows: Floats) -> tuple[Floats, Floats]:
        """Rounding on a GPU depends on the batch's shape, so every batch is filled to the same one."""
        frames, clips = self._score_batch(np.pad(windows, [(0, ACCELERATOR_BATCH - len(windows)), (0, 0)]))
        return frames[: len(windows)], clips[: len(windows)]

    def _score_batch(self, windows: Floats) -> tuple[Floats, Floats]:
        autocast = self.bfloat16 and self.device.type != "cpu"
        with torch.inference_mode(), torch.autocast(self.device.type, torch.bfloat16, enabled=autocast):
            prediction = self.network(torch.tensor(windows, device=self.device))
        frames, clips = (scores.cpu().numpy() for scores in prediction)
        silent = ~(windows != 0).any(axis=1)
        frames[silent] = clips[silent] = 0
        return frames, clips


def _batches(windows: Iterator[Floats]) -> Iterator[Floats]:
    while batch := list(islice(windows, ACCELERATOR_BATCH)):
        yield np.stack(batch)
