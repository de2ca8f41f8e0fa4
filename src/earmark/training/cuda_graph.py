"""The whole step replayed as one CUDA graph, as launching its thousands of kernels takes longer than they run."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor, nn

from earmark.core.errors import first_line
from earmark.data.tensors import Batch

log = logging.getLogger(__name__)

TrainingStep = Callable[[Batch], Tensor]

WARM_UP = 2
"""Plain steps before the recording, so that no lazy set-up lands in it."""


class CudaGraphStep:
    """A step of training `learner` that is recorded after a few plain ones, and replayed from then on."""

    def __init__(self, step: TrainingStep, learner: nn.Module) -> None:
        self.step, self.learner, self.taken = step, learner, 0
        self.stream = torch.cuda.Stream()
        self.recording: tuple[torch.cuda.CUDAGraph, Batch, Tensor] | None = None

    def __call__(self, batch: Batch) -> Tensor:
        self.taken += 1
        if self.taken == WARM_UP + 1:
            self._record(batch)
        if self.recording is None:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):  # the one that it is recorded on
                losses = self.step(batch)
            torch.cuda.current_stream().wait_stream(self.stream)
            return losses
        graph, inputs, losses = self.recording
        torch._foreach_copy_(inputs, batch)
        graph.replay()
        return losses.clone()

    def _record(self, batch: Batch) -> None:
        inputs = Batch(*(tensor.clone() for tensor in batch))
        try:
            graph, losses = self._graph_of(lambda: self.step(inputs))
        except RuntimeError as error:
            log.warning("Training goes on without a CUDA graph: %s", first_line(error))
            self.learner.zero_grad()  # what the recording left there was never computed
            # Until some recording ends well, torch refuses to draw random numbers outside of one.
            self._graph_of(inputs.frames.clone)
        else:
            self.recording = graph, inputs, losses

    def _graph_of(self, work: Callable[[], Tensor]) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        graph = torch.cuda.CUDAGraph()
        # A recording that fails would not leave its stream by itself.
        with (
            torch.cuda.stream(self.stream),
            torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"),
        ):
            return graph, work()
