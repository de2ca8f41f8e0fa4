"""A model as one ONNX file: a window of audio in, scores out."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from earmark.core.errors import EarmarkError
from earmark.models.model import Model
from earmark.models.scorer import Scorer
from earmark.nn.network import Network

TOLERANCE = 1e-4
INPUT, OUTPUTS = "audio", ["frame_scores", "clip_scores"]
_GRU_TENSORS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class _OnnxGRU(nn.Module):
    """A bidirectional GRU as ONNX's own operator. The exporter would take a minute to trace it frame by frame."""

    def __init__(self, gru: nn.GRU) -> None:
        super().__init__()
        self.units = gru.hidden_size
        self.layers = nn.ModuleList()
        for layer in range(gru.num_layers):
            inputs, states, *biases = (self._both_ways(gru, f"{kind}_l{layer}") for kind in _GRU_TENSORS)
            self.layers.append(nn.ParameterList([inputs, states, torch.cat(biases, 1)]))

    def forward(self, x: Tensor) -> tuple[Tensor]:
        x = x.transpose(0, 1)
        for layer in self.layers:
            both_ways = torch.onnx.ops.symbolic(
                "GRU",
                [x, *layer.parameters()],
                {"direction": "bidirectional", "hidden_size": self.units, "linear_before_reset": 1},
                dtype=x.dtype,
                shape=(x.shape[0], 2, x.shape[1], self.units),
            )
            x = both_ways.transpose(1, 2).flatten(2)
        return (x.transpose(0, 1),)

    @staticmethod
    def _both_ways(gru: nn.GRU, name: str) -> Tensor:
        """ONNX has the update gate before the reset gate."""
        reset, update, new = torch.stack([getattr(gru, name), getattr(gru, f"{name}_reverse")]).chunk(3, 1)
        return torch.cat([update, reset, new], 1)


class _Exported(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = deepcopy(network)
        for name, layer in network.named_modules():
            if isinstance(layer, nn.GRU):
                self.network.set_submodule(name, _OnnxGRU(layer))

    def forward(self, audio: Tensor) -> tuple[Tensor, Tensor]:
        frames, clips = self.network(audio)
        heard = audio.abs().amax(1, keepdim=True) > 0  # a window of zeros scores 0
        return frames * heard[..., None], clips * heard


def to_onnx(model: Model) -> bytes:
    """The graph with its weights, and with metadata that says how to feed it and read it."""
    if torch.__version__ < "2.9":
        raise EarmarkError(f"Export needs torch 2.9 or later, and this is {torch.__version__}")
    architecture = model.network.architecture
    if architecture.classifier:
        raise EarmarkError("a model that holds a classifier, such as yamnet or BirdNET, cannot be exported")
    with _terse_exporter(), torch.no_grad():
        program = torch.onnx.export(
            _Exported(model.network).eval(),
            (torch.zeros(2, architecture.window_samples),),
            input_names=[INPUT],
            output_names=OUTPUTS,
            dynamic_shapes=({0: torch.export.Dim("windows")},),
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    metadata = {
        "classes": model.classes,
        "sample_rate": architecture.sample_rate,
        "window_samples": architecture.window_samples,
        "frame_samples": architecture.frame_samples,
        "postprocessing": model.params.to_dict(),
    }
    onnx.helper.set_model_props(graph, {name: json.dumps(value) for name, value in metadata.items()})
    stored: bytes = graph.SerializeToString()
    return stored


def checked_difference(model: Model, stored: bytes) -> float:
    """How far onnxruntime's scores are from Earmark's, on swelling noise. Too far is an error."""
    samples = model.network.architecture.window_samples
    swell = np.sin(np.linspace(0, 10, samples)) ** 2 + 0.01
    window = (np.random.default_rng(0).uniform(-0.5, 0.5, samples) * swell).astype(np.float32)
    ours = next(Scorer(model.network, device="cpu", precision="float32").score([window]))
    theirs = onnxruntime.InferenceSession(stored, providers=["CPUExecutionProvider"]).run(None, {INPUT: window[None]})
    difference = max(float(np.abs(scores - other[0]).max()) for scores, other in zip(ours, theirs, strict=True))
    if not difference <= TOLERANCE:
        raise EarmarkError(f"onnxruntime's scores differ from Earmark's by {difference:.1e}, so nothing was written")
    return difference


@contextmanager
def _terse_exporter() -> Iterator[None]:
    """It warns of its own internals, which no user can act on, and explains a failure over many screens."""
    disabled = logging.root.manager.disable
    logging.disable(max(disabled, logging.WARNING))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise EarmarkError(f"torch cannot export this model: {cause}") from error
    finally:
        logging.disable(disabled)
