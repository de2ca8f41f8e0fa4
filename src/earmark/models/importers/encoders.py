"""Checkpoints of BEATs, ATST-Frame and frame_mn, from their authors or from PretrainedSED, in our layers' names."""

import re
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from earmark.config.architecture import EncoderSettings
from earmark.core.errors import EarmarkError, some_of
from earmark.core.files import PathLike
from earmark.models.importers.mdfd import read_checkpoint
from earmark.nn.encoders.transformer import DEPTH, HEADS
from earmark.nn.network import LinearHead, build_encoder

State = dict[str, Tensor]

# The first prefix that a file has is its encoder's: PretrainedSED's, then those of the original authors.
_ATST_PREFIXES = ("model.atst.", "encoder.encoder.frame_encoder.", "encoder.encoder.", "model.teacher.encoder.")
_ATST_UNUSED = ("mask_embed", "cls_token", "teacher_module.")
_ATST_NAMES = {
    r"^patch_embed\.patch_embed": "patches",
    r"^pos_embed": "positions.weight",
    r"^norm_frame": "norm",
    r"\.norm1": ".attention_norm",
    r"\.norm2": ".feed_forward_norm",
    r"\.attn\.proj": ".attention.out",
    r"\.attn\.qkv": ".attention.qkv",
    r"\.mlp\.fc1": ".feed_forward.0",
    r"\.mlp\.fc2": ".feed_forward.2",
}
_BEATS_PREFIXES = ("model.model.", "model.beats.", "")
_BEATS_NAMES = {
    r"^patch_embedding": "patches",
    r"^layer_norm": "patch_norm",
    r"^post_extract_proj": "projection",
    r"^encoder\.pos_conv\.0": "context",
    r"parametrizations\.weight\.original0": "weight_g",
    r"parametrizations\.weight\.original1": "weight_v",
    r"^encoder\.layer_norm": "norm",
    r"^encoder\.layers": "blocks",
    r"^blocks\.\d+\.self_attn\.relative_attention_bias": "distances",  # one table, listed under every layer
    r"self_attn_layer_norm": "attention_norm",
    r"final_layer_norm": "feed_forward_norm",
    r"self_attn\.grep_linear": "gate",
    r"self_attn\.grep_a": "gate_scale",
    r"self_attn\.(\w+)_proj": r"attention.\1",
    r"fc1": "feed_forward.0",
    r"fc2": "feed_forward.2",
}
# What the tensors' shapes do not show.
_BEATS_SETTINGS = {
    "activation_fn": "gelu",
    "deep_norm": True,
    "layer_norm_first": False,
    "encoder_attention_heads": HEADS,
    "max_distance": 800,
}
_FRAME_MN_NAMES = {r"^features": "blocks", r"\.block\.": ".parts.", r"conc_se_layers\.0\.": ""}


class Pretrained(NamedTuple):
    settings: EncoderSettings
    encoder: State
    head: State | None = None
    """A `LinearHead`'s weights, where the file scores frames."""

    @property
    def classes(self) -> int:
        return len(self.head["frames.weight"]) if self.head else 0


def read_pretrained_file(path: PathLike) -> Pretrained:
    """The weights in a checkpoint, whose keys show which encoder they belong to."""
    contents = _read_tensors_and_plain_data(path)
    nested = contents.get("state_dict", contents.get("model"))
    entries = nested if isinstance(nested, Mapping) else contents
    tensors = {str(key): value for key, value in entries.items() if isinstance(value, Tensor)}
    try:
        name, state = _encoder_state(tensors, contents.get("cfg"))
        settings, head = EncoderSettings(name=name), _head_state(tensors)
        with torch.device("meta"):
            encoder = build_encoder(settings)
            if head:
                _check_fit(LinearHead(encoder.width, len(head["frames.weight"])), head)
        _check_fit(encoder, state)
    except EarmarkError as error:
        raise EarmarkError(f"{path} is not a checkpoint of BEATs, ATST-Frame or frame_mn: {error}") from error
    return Pretrained(settings, state, head)


class _Inert:
    """Stands in for any class or function that a training checkpoint names, and does nothing."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def _read_tensors_and_plain_data(path: PathLike) -> Mapping[str, object]:
    """Training checkpoints hold objects too, for which weights-only mode would refuse the whole file."""
    with ExitStack() as stack:
        with suppress(Exception):  # `read_checkpoint` says what is wrong with the file, or that it needs torch 2.6
            foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path)
            # torch fills only its own kinds of mapping.
            stand_ins: list[Any] = [(OrderedDict if name.endswith("Dict") else _Inert, name) for name in foreign]
            stack.enter_context(torch.serialization.safe_globals(stand_ins))
        return read_checkpoint(path)


def _encoder_state(tensors: State, config: object) -> tuple[str, State]:
    if state := _renamed(tensors, _ATST_PREFIXES, "pos_embed", _ATST_NAMES):
        state["positions.weight"] = state["positions.weight"].flatten(0, 1)[1:]  # row 0 was a class token's
        return "atst_frame", {key: tensor for key, tensor in state.items() if not key.startswith(_ATST_UNUSED)}
    if state := _renamed(tensors, _BEATS_PREFIXES, "patch_embedding.weight", _BEATS_NAMES):
        return "beats", _beats_state(state, config if isinstance(config, Mapping) else {})
    if state := _renamed(tensors, ("model.frame_mn.",), "features.16.0.weight", _FRAME_MN_NAMES):
        return "frame_mn06" if len(state["blocks.16.0.weight"]) == 576 else "frame_mn10", state
    raise EarmarkError("it has none of their tensors")


def _renamed(tensors: State, prefixes: tuple[str, ...], landmark: str, names: Mapping[str, str]) -> State:
    """The tensors under the first prefix that has the key `landmark`. Of two with one new name, the later stays."""
    prefix = next((prefix for prefix in prefixes if prefix + landmark in tensors), None)
    state = {}
    for key, tensor in tensors.items():
        if prefix is not None and key.startswith(prefix):
            name = key.removeprefix(prefix)
            for theirs, ours in names.items():
                name = re.sub(theirs, ours, name)
            state[name] = tensor
    return state


def _beats_state(state: State, config: Mapping[str, object]) -> State:
    for setting, value in _BEATS_SETTINGS.items():
        if config.get(setting, value) != value:
            raise EarmarkError(f"its {setting} is {config[setting]}, not {value}")
    try:
        lengths, directions = state.pop("context.weight_g").float(), state.pop("context.weight_v").float()
        state["context.weight"] = lengths * directions / directions.square().sum((0, 1), keepdim=True).sqrt()
        for name in (f"blocks.{block}.attention.{{}}.{part}" for block in range(DEPTH) for part in ("weight", "bias")):
            state[name.format("qkv")] = torch.cat([state.pop(name.format(letter)) for letter in "qkv"])
    except KeyError as error:
        raise EarmarkError(f"it has no tensor for {error.args[0]}") from error
    except RuntimeError as error:
        raise EarmarkError("its tensors differ in shape from those of BEATs") from error
    return {key: tensor for key, tensor in state.items() if not key.startswith("predictor.")}  # the tagging head


def _head_state(tensors: State) -> State | None:
    if "strong_head.weight" not in tensors or "strong_head.bias" not in tensors:
        return None
    frames = {part: tensors[f"strong_head.{part}"] for part in ("weight", "bias")}
    clips = {part: tensors.get(f"weak_head.{part}", torch.empty(0)) for part in frames}
    if any(clips[part].shape != frames[part].shape for part in frames):  # absent, or for other classes
        clips = frames
    return {f"frames.{part}": frames[part] for part in frames} | {f"clips.{part}": clips[part] for part in frames}


def _check_fit(module: nn.Module, state: State) -> None:
    expected = module.state_dict()
    if missing := [key for key in expected if key not in state]:
        raise EarmarkError(f"it has no tensor for {some_of(missing, 2)}")
    if unused := [key for key in state if key not in expected]:
        raise EarmarkError(f"there is no place for {some_of(unused, 2)}")
    for key, tensor in expected.items():
        if state[key].shape != tensor.shape:
            raise EarmarkError(f"{key} has the shape {tuple(state[key].shape)}, not {tuple(tensor.shape)}")
