"""Running the step fast on a GPU: compiled blocks, and the whole step replayed as one CUDA graph."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from earmark.data.tensors import Batch
from earmark.nn.crnn import Block
from earmark.training.mean_teacher import MeanTeacher

log = logging.getLogger(__name__)

TrainingStep = Callable[[Batch], Tensor]

WORTH_COMPILING = 15 * 60
"""Seconds that a run must have left. Compiling `mdfd` takes about four minutes, and saves a fifth of a step or more."""
_WARM_UP = 3


def compile_blocks(trainer: MeanTeacher, batch: Batch, *, backend: Any = "inductor") -> bool:
    """Fuse each block's pointwise work. If a trial on this batch fails, the blocks stay plain PyTorch."""
    blocks = [module for module in trainer.modules() if isinstance(module, Block)]
    if not blocks:
        return False
    statistics = [buffer.clone() for buffer in trainer.buffers()]
    log.info("Compiling the network, which can take a few minutes.")
    # All blocks share one function, and each shape of the student's and the teacher's is a variant of it.
    torch._dynamo.config.cache_size_limit = max(torch._dynamo.config.cache_size_limit, 2 * len(blocks))
    try:
        for block in blocks:
            vars(block)["forward"] = torch.compile(block.forward, backend=backend, dynamic=False)
        trainer(batch).sum().backward()
    except Exception as error:  # a missing compiler, an old driver: torch has no one class for them
        log.warning("Compiling failed, so training goes on without it: %s", str(error).strip().partition("\n")[0])
        for block in blocks:
            vars(block).pop("forward", None)
        return False
    finally:
        trainer.zero_grad()
        for buffer, before in zip(trainer.buffers(), statistics, strict=True):
            buffer.copy_(before)
    return True


class CudaGraphStep:
    """A step that is recorded as a CUDA graph after a few plain ones, and replayed from then on."""

    def __init__(self, step: TrainingStep) -> None:
        self.step, self.taken = step, 0
        self.stream = torch.cuda.Stream()
        self.recording: tuple[torch.cuda.CUDAGraph, Batch, Tensor] | None = None

    def __call__(self, batch: Batch) -> Tensor:
        self.taken += 1
        if self.taken == _WARM_UP + 1:
            self._record(batch)
        if self.recording is None:
            # torch asks for warm-up on a side stream, so that no lazy set-up lands in the recording.
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                losses = self.step(batch)
            torch.cuda.current_stream().wait_stream(self.stream)
            return losses
        graph, inputs, losses = self.recording
        torch._foreach_copy_(inputs, batch)
        graph.replay()
        return losses.clone()

    def _record(self, batch: Batch) -> None:
        graph, inputs = torch.cuda.CUDAGraph(), Batch(*(tensor.clone() for tensor in batch))
        try:
            with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
                self.recording = graph, inputs, self.step(inputs)
        except RuntimeError as error:
            self.recording = None
            log.warning("Training goes on without a CUDA graph: %s", str(error).strip().partition("\n")[0])
