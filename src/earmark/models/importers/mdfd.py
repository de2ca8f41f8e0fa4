"""The MDFD authors' checkpoints, renamed and rearranged into our layers."""

import warnings
from collections.abc import Mapping

import torch
from torch import Tensor

from earmark.core.errors import EarmarkError, some_of
from earmark.core.files import PathLike
from earmark.nn.crnn import CRNN
from earmark.nn.dynamic import DynamicConv

_HEAD = "linear.weight"


def read_checkpoint(path: PathLike) -> Mapping[str, object]:
    """A torch file's contents. Weights-only mode runs no code from it."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", ".*TorchScript")  # before 2.6, torch warns and then runs such a file
            contents = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise EarmarkError(f"{path}: {error.strerror or error}") from error
    except Exception as error:  # torch raises whatever its unpickler trips over
        hint = ". An encoder's training checkpoint needs torch 2.6" if torch.__version__ < "2.6" else ""
        raise EarmarkError(f"{path} is not a whole torch checkpoint of plain tensors{hint}") from error
    if not isinstance(contents, Mapping):
        raise EarmarkError(f"{path} holds a {type(contents).__name__}, not a state dict")
    return contents


def class_count(checkpoint: Mapping[str, object]) -> int:
    return len(_Tensors(checkpoint).take(_HEAD))


def load_published(crnn: CRNN, checkpoint: Mapping[str, object]) -> None:
    """Fill a network from a published state dict, every tensor of which must find its place."""
    source, state = _Tensors(checkpoint), dict[str, Tensor]()
    modules = {"gru": "rnn.rnn", "frame_head": "linear", "attention_head": "linear_att"}
    convolutions = {"pre_convolution.0": "cnn.cnn.pre_conv"} if len(crnn.pre_convolution) else {}
    for index in range(len(crnn.blocks)):
        convolutions[f"blocks.{index}.conv"] = f"cnn.cnn.conv{index}"
        modules[f"blocks.{index}.norm"] = f"cnn.cnn.batchnorm{index}"
        modules[f"blocks.{index}.gate"] = f"cnn.cnn.cg{index}.linear"
    for ours, theirs in convolutions.items():
        conv = crnn.get_submodule(ours)
        assert isinstance(conv, DynamicConv)
        state |= {f"{ours}.{name}": tensor for name, tensor in _convolution(conv, source, theirs).items()}
    for ours, theirs in modules.items():
        for name, tensor in crnn.get_submodule(ours).state_dict().items():
            state[f"{ours}.{name}"] = source.take(f"{theirs}.{name}", tensor.shape)
    if source.unused:
        raise EarmarkError(f"there is no place for {some_of(source.unused, 2)}")
    crnn.load_state_dict(state)


class _Tensors:
    def __init__(self, checkpoint: Mapping[str, object]) -> None:
        # A state dict saved from `nn.DataParallel` has this prefix.
        self.unused = {str(key).removeprefix("module."): value for key, value in checkpoint.items()}

    def take(self, key: str, shape: tuple[int, ...] | None = None) -> Tensor:
        tensor = self.unused.pop(key, None)
        if not isinstance(tensor, Tensor):
            raise EarmarkError(f"it has no tensor {key}")
        if shape is not None and tensor.shape != shape:
            raise EarmarkError(f"{key} has the shape {tuple(tensor.shape)}, not {tuple(shape)}")
        return tensor


def _convolution(conv: DynamicConv, source: _Tensors, prefix: str) -> dict[str, Tensor]:
    inputs, branches = conv.shape.inputs, len(conv.shape.branches)
    attentions = [f"{prefix}.attention_{branch}" for branch in range(branches)]
    if not branches:
        weight = source.take(f"{prefix}.weight", (len(conv.weight), inputs, 3, 3))
    elif f"{prefix}.weight" in source.unused and branches == 1 and not conv.shape.static:  # FDY and DFD
        weight = source.take(f"{prefix}.weight", (len(conv.shape.kernels), conv.shape.outputs, inputs, 3, 3)).flatten(
            0, 1
        )
        attentions = [f"{prefix}.attention"]
    else:
        groups = conv.rows_per_dilation.items()
        weight = torch.cat(
            [source.take(f"{prefix}.conv_dil{d}.weight", (rows, inputs, 3, 3)) for (_, d), rows in groups]
        )
    state = {"weight": weight.permute(0, 3, 2, 1)}
    if not conv.attention:
        return state | {"bias": source.take(f"{prefix}.bias", (conv.shape.outputs,))}
    for name, tensor in conv.attention.state_dict().items():
        layer, entry = name.split(".")
        theirs = {"hidden": "conv1d1", "norm": "bn", "logits": "conv1d2"}[layer]
        shape = (len(tensor) // branches, *tensor.shape[1:]) if tensor.ndim else ()
        parts = [source.take(f"{attention}.{theirs}.{entry}", shape) for attention in attentions]
        state[f"attention.{name}"] = torch.cat(parts) if tensor.ndim else parts[0]
    return state
