"""Classifiers in LiteRT's `.tflite` files."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.nn.classifiers.graph import Graph, Run, TensorInfo

_OPERATORS = schema.BuiltinOperator
_AFTER_THE_LAST_LAYER = {
    _OPERATORS.DEQUANTIZE,
    _OPERATORS.LOGISTIC,
    _OPERATORS.QUANTIZE,
    _OPERATORS.RESHAPE,
    _OPERATORS.SOFTMAX,
}
_OUTPUTS_FIELD = 8
"""Where a subgraph's table lists its outputs."""


class LiteRtGraph(Graph):
    def __init__(self, content: bytes) -> None:
        interpreter = Interpreter(model_content=content)  # which verifies the file
        self._content, self._model = content, schema.Model.GetRootAs(content)
        self._network = self._model.Subgraphs(0)
        self.inputs, self.outputs = (
            [TensorInfo(int(tensor["index"]), _shape_of(tensor)) for tensor in tensors]
            for tensors in (interpreter.get_input_details(), interpreter.get_output_details())
        )
        self.metadata = {}

    def embedding(self, scores: int) -> int:
        tensor = scores
        for operator in map(self._network.Operators, reversed(range(self._network.OperatorsLength()))):
            if operator.Outputs(0) == tensor:
                kind = self._model.OperatorCodes(operator.OpcodeIndex())
                tensor, code = operator.Inputs(0), max(kind.BuiltinCode(), kind.DeprecatedBuiltinCode())
                if code not in _AFTER_THE_LAST_LAYER:
                    return int(tensor) if code == _OPERATORS.FULLY_CONNECTED else scores
        return scores

    def start(self, wanted: Sequence[int], values: int) -> Run:
        if max(wanted) >= self._network.TensorsLength():
            raise EarmarkError(f"the file has no tensor {max(wanted)}")
        interpreter = Interpreter(model_content=self._with_outputs(wanted), num_threads=1)
        given, shape = interpreter.get_input_details()[0], self.shape_for(values)
        if shape != given["shape"].tolist():
            interpreter.resize_tensor_input(given["index"], shape)
        interpreter.allocate_tensors()
        outputs = {output["index"]: output for output in interpreter.get_output_details()}

        def run(features: Floats) -> list[Floats]:
            interpreter.set_tensor(given["index"], _quantised(features.reshape(shape), given))
            interpreter.invoke()
            return [_as_float(interpreter.get_tensor(number), outputs[number]).ravel() for number in wanted]

        return run

    def _with_outputs(self, wanted: Sequence[int]) -> bytes:
        """LiteRT's fast kernels keep only a file's outputs, so the file gets a new list of those, at its end."""
        numbers = list(dict.fromkeys([*(output.number for output in self.outputs), *wanted]))
        if len(numbers) == len(self.outputs):
            return self._content
        table, content = self._network._tab, bytearray(self._content + bytes(-len(self._content) % 4))
        pointer = table.Pos + table.Offset(_OUTPUTS_FIELD)
        struct.pack_into("<I", content, pointer, len(content) - pointer)
        return bytes(content + struct.pack(f"<I{len(numbers)}i", len(numbers), *numbers))


def _shape_of(tensor: dict[str, Any]) -> tuple[int | None, ...]:
    return tuple(int(size) if size >= 0 else None for size in tensor["shape_signature"])


def _quantised(values: Floats, tensor: dict[str, Any]) -> Any:
    (scale, zero), kind = tensor["quantization"], tensor["dtype"]
    if not scale:
        return values
    return np.clip(np.rint(values / scale) + zero, np.iinfo(kind).min, np.iinfo(kind).max).astype(kind)


def _as_float(values: Any, tensor: dict[str, Any]) -> Floats:
    scale, zero = tensor["quantization"]
    result: Floats = values.astype(np.float32, copy=False)
    return (result - zero) * scale if scale else result
