"""A classifier as a part of a network."""

import threading
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from earmark.config.classifier import YAMNET_BANDS, YAMNET_HOP, ClassifierSettings
from earmark.core.errors import EarmarkError, first_line
from earmark.nn.classifiers.graph import Graph, Run, open_graph
from earmark.nn.encoders.spectra import mel_filters

_LOGIT_LIMIT = 1e-3
"""An 8-bit probability of 0 stands for anything below about this."""
_TAPER = torch.hann_window(400, dtype=torch.float64)
_FILTERS = mel_filters(512, YAMNET_BANDS, 125, 7500, straight_in_mel=True, dtype=torch.float64)


class WindowClassifier(nn.Module):
    """Scores clip × `window_samples` audio, on the CPU wherever the rest of the network is."""

    file: Tensor

    def __init__(self, settings: ClassifierSettings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("file", torch.empty(settings.file_bytes, dtype=torch.uint8))
        self._runs = _Runs()

    def forward(self, audio: Tensor) -> Tensor:
        """Clip × class probabilities."""
        (scores,) = self._tensors(audio, (self.settings.output,))
        return scores.sigmoid() if self.settings.logits else scores

    def logits_and_embeddings(self, audio: Tensor) -> tuple[Tensor, Tensor]:
        scores, embeddings = self._tensors(audio, (self.settings.output, self.settings.embedding))
        return scores if self.settings.logits else scores.logit(_LOGIT_LIMIT), embeddings

    def _tensors(self, audio: Tensor, wanted: tuple[int, ...]) -> list[Tensor]:
        features = (yamnet_frames(audio.cpu()) if self.settings.features == "yamnet" else audio.cpu()).numpy()
        run = self._runs.of_this_thread(self, wanted, features[0].size)
        return [torch.from_numpy(np.stack(rows)).to(audio.device) for rows in zip(*map(run, features), strict=True)]


def yamnet_frames(audio: Tensor) -> Tensor:
    """Clip × 96 × 64 log-mel frames. In float64, as its 8 bits would magnify a level that rounds the other way."""
    spectrum = torch.fft.rfft(audio.unfold(1, len(_TAPER), YAMNET_HOP) * _TAPER, 512)
    squares = torch.view_as_real(spectrum).square_()
    return ((squares[..., 0] + squares[..., 1]).sqrt_() @ _FILTERS).add_(0.001).log_().float()


class _Runs:
    """The runtime's objects, which can be neither shared between threads nor copied. Each is made on first use."""

    def __init__(self) -> None:
        self._graph: Graph | None = None
        self._lock, self._local = threading.Lock(), threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def of_this_thread(self, classifier: WindowClassifier, wanted: tuple[int, ...], values: int) -> Run:
        runs: dict[tuple[int, ...], Run] = vars(self._local).setdefault("runs", {})
        if wanted not in runs:
            with self._lock:
                runs[wanted] = self._start(classifier, wanted, values)
        return runs[wanted]

    def _start(self, classifier: WindowClassifier, wanted: tuple[int, ...], values: int) -> Run:
        settings = classifier.settings
        try:
            self._graph = self._graph or open_graph(settings.runtime, classifier.file.cpu().numpy().tobytes())
            run = self._graph.start(wanted, values)
            sizes = [len(tensor) for tensor in run(np.zeros(values, np.float32))]
        except EarmarkError:
            raise
        except Exception as error:  # each runtime has errors of its own
            raise EarmarkError(f"the model's classifier does not run: {first_line(error)}") from error
        if sizes != [settings.classes, settings.width][: len(wanted)]:
            raise EarmarkError("the model's classifier has other outputs than its JSON states")
        return run
