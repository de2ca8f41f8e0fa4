"""A network at work: windows of audio in, scores out, whatever else is in the queue."""

from collections.abc import Iterable, Iterator
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from earmark.core.arrays import Floats
from earmark.core.inputs import Precision
from earmark.models.gpu_batches import GpuBatches
from earmark.nn.cpu.threads import on_each_core
from earmark.nn.crnn import CRNN, Prediction
from earmark.nn.devices import choose_device, in_precision, uses_bfloat16
from earmark.nn.frozen import FrozenFrontEnd, freeze
from earmark.nn.network import Network

_CLASSIFIER_SAMPLES = 1 << 17


class Scorer:
    """Holds its own copy of a network, on one device and in one precision."""

    def __init__(self, network: Network, *, device: str = "auto", precision: Precision = "auto") -> None:
        self.device = choose_device(device)
        if network.architecture.classifier and not (network.architecture.has_crnn or network.encoders):
            self.device = torch.device("cpu")  # where the runtimes run
        self.bfloat16 = uses_bfloat16(precision, self.device)
        self.network = network.copy().to(self.device).eval().requires_grad_(False)
        if self.device.type == "cpu" and network.architecture.has_crnn:
            if isinstance(self.network.crnn, CRNN):
                freeze(self.network.crnn, bfloat16=self.bfloat16)
            self.network.add_module("front_end", FrozenFrontEnd(self.network.front_end))
        for encoder in self.network.each_encoder():
            encoder.compile_for_inference(bfloat16=self.bfloat16)
        self._gpu_batches = GpuBatches(self._predict, self.device)

    def score(self, windows: Iterable[Floats]) -> Iterator[tuple[Floats, Floats]]:
        """Frame × class scores and clip scores for each float32 window, in order. It reads some windows ahead."""
        if self.device.type == "cpu":
            # Handing each of a quick classifier's windows to a thread would take a good part of its time.
            architecture = self.network.architecture
            size = max(_CLASSIFIER_SAMPLES // architecture.window_samples, 1) if architecture.is_classifier else 1
            batches = on_each_core(self._predict, (torch.from_numpy(np.stack(some)) for some in batched(windows, size)))
        else:
            batches = self._gpu_batches(windows)
        for frames, clips in batches:
            yield from zip(frames.numpy(), clips.numpy(), strict=True)

    def _predict(self, audio: Tensor) -> Prediction:
        with torch.inference_mode(), in_precision(self.device, bfloat16=self.bfloat16):
            frames, clips = self.network(audio)
            silent = audio.abs().amax(1, keepdim=True) == 0
            return Prediction(frames.masked_fill(silent[:, None], 0), clips.masked_fill(silent, 0))
