"""What both runtimes offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from earmark.core.arrays import Floats
from earmark.core.errors import require_extra

Run = Callable[[Floats], list[Floats]]
"""From one window's features to the wanted tensors, all flat and in float32. It is for one thread."""


class TensorInfo(NamedTuple):
    number: int
    shape: tuple[int | None, ...]
    """None for a size that the file leaves open."""


class Graph(ABC):
    """A model file. Its operations are the runtime's own, so no code from it is run."""

    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    metadata: Mapping[str, str]

    @abstractmethod
    def embedding(self, scores: int) -> int:
        """The tensor that the one of this number is computed from, or else that one."""

    @abstractmethod
    def start(self, wanted: Sequence[int], values: int) -> Run:
        """A copy of the network that takes this many values at a time."""

    def shape_for(self, values: int) -> list[int]:
        """The input's shape for one window, whose length the last open size takes."""
        shape = self.inputs[0].shape
        sizes = [size or 1 for size in shape]
        if max(sizes) == 1:
            sizes[max(axis for axis, size in enumerate(shape) if size is None)] = values
        return sizes


def open_graph(runtime: str, content: bytes) -> Graph:
    if runtime == "litert":
        require_extra("litert", "ai_edge_litert", "A LiteRT model")
        from earmark.nn.classifiers.litert import LiteRtGraph

        return LiteRtGraph(content)
    require_extra("onnx", "onnxruntime", "An ONNX model")
    from earmark.nn.classifiers.onnx import OnnxGraph

    return OnnxGraph(content)
