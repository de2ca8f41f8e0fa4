"""Classifiers in ONNX files."""

from collections.abc import Sequence
from math import prod

import numpy as np
import onnxruntime

from earmark.core.arrays import Floats
from earmark.nn.classifiers.graph import Graph, Run, TensorInfo


class OnnxGraph(Graph):
    def __init__(self, content: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4  # its errors are raised too
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self.inputs, self.outputs = (
            [
                TensorInfo(number, tuple(size if isinstance(size, int) else None for size in tensor.shape))
                for number, tensor in enumerate(tensors)
            ]
            for tensors in (self._session.get_inputs(), self._session.get_outputs())
        )
        self.metadata = self._session.get_modelmeta().custom_metadata_map

    def embedding(self, scores: int) -> int:
        """Only outputs can be read. An embedding is the one with that word in its name."""
        for output, tensor in zip(self.outputs, self._session.get_outputs(), strict=True):
            sizes = [size or 1 for size in output.shape]
            if "embedding" in tensor.name.lower() and prod(sizes) == max(sizes, default=0):
                return output.number
        return scores

    def start(self, wanted: Sequence[int], values: int) -> Run:
        given, shape = self._session.get_inputs()[0].name, self.shape_for(values)
        names = [self._session.get_outputs()[number].name for number in wanted]

        def run(features: Floats) -> list[Floats]:
            outputs = self._session.run(names, {given: features.reshape(shape)})
            return [np.asarray(output, np.float32).ravel() for output in outputs]

        return run
