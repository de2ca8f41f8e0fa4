"""Tiny classifiers in both formats. Their embedding is the strength of a few tones, and three of those are classes."""

import numpy as np
import pytest

RATE, WINDOW = 8000, 4000
CLASSES = ("low", "middle", "high")
TONES = (500, 1000, 2000, 250, 750, 1500, 2500, 3000)


def layers(window=WINDOW, rate=RATE, classes=3):
    phases = 2 * np.pi * np.outer(TONES, np.arange(window) / rate)
    tones = np.concatenate([np.sin(phases), np.cos(phases)]) * 2 / window
    return (
        tones.astype(np.float32),
        40 * np.tile(np.eye(classes, 8, dtype=np.float32), 2),
        np.full(classes, -5, np.float32),
    )


def plain_scores(window):
    tones, weights, bias = layers()
    return 1 / (1 + np.exp(-(weights @ abs(tones @ window) + bias)))


def write_onnx(path, *, shape=(1, WINDOW), sigmoid=False, **metadata):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    helper, arrays = onnx.helper, dict(zip(("tones", "weights", "bias"), layers(), strict=True))
    nodes = [
        helper.make_node("Flatten", ["audio"], ["flat"]),
        helper.make_node("Gemm", ["flat", "tones"], ["signed"], transB=1),
        helper.make_node("Abs", ["signed"], ["embedding"]),
        helper.make_node("Gemm", ["embedding", "weights", "bias"], ["logits"], transB=1),
        helper.make_node("Sigmoid" if sigmoid else "Identity", ["logits"], ["scores"]),
    ]
    given, *outputs = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, sizes)
        for name, sizes in {"audio": shape, "embedding": (1, 16), "scores": (1, 3)}.items()
    )
    weights = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
    graph = helper.make_graph(nodes, "tones", [given], outputs, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def write_litert(path, *, shape=(1, WINDOW), rate=RATE, classes=3):
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    import flatbuffers

    def made(kind, **fields):
        part = getattr(schema, f"{kind}T")()
        vars(part).update(fields)
        return part

    arrays = layers(np.prod(shape), rate, classes)
    shapes = [shape, *(array.shape for array in arrays), (1, 16), (1, 16), (1, classes)]
    tensors = [made("Tensor", shape=list(sizes), buffer=n * (n <= 3), name=str(n)) for n, sizes in enumerate(shapes)]
    dense = {
        "builtinOptionsType": schema.BuiltinOptions.FullyConnectedOptions,
        "builtinOptions": made("FullyConnectedOptions"),
    }
    operators = [
        made("Operator", opcodeIndex=0, inputs=[0, 1, -1], outputs=[4], **dense),
        made("Operator", opcodeIndex=1, inputs=[4], outputs=[5]),
        made("Operator", opcodeIndex=0, inputs=[5, 2, 3], outputs=[6], **dense),
    ]
    codes = schema.BuiltinOperator.FULLY_CONNECTED, schema.BuiltinOperator.ABS
    model = made(
        "Model",
        version=3,
        operatorCodes=[made("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code) for code in codes],
        subgraphs=[made("SubGraph", tensors=tensors, inputs=[0], outputs=[6], operators=operators)],
        buffers=[made("Buffer"), *(made("Buffer", data=array.ravel().view(np.uint8)) for array in arrays)],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


WRITERS = {"tones.tflite": write_litert, "tones.onnx": write_onnx}
