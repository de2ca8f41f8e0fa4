"""What a run starts from: nothing, pretrained encoders, or an earlier model."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from earmark.config.architecture import BUILT_IN_ENCODERS, Architecture
from earmark.config.model_info import is_model
from earmark.config.presets import preset
from earmark.core.errors import EarmarkError, some_of
from earmark.core.files import PathLike
from earmark.data.features import PretrainedEncoder, weights_digest
from earmark.models.model import Model
from earmark.models.named import DOWNLOADABLE, PACKAGED, model_folder
from earmark.models.pretrained import pretrained_network
from earmark.nn.crnn import Block
from earmark.nn.field import FieldCRNN
from earmark.nn.network import Network
from earmark.training.cached_encoders import CachedEncoder
from earmark.training.recipe import FINE_TUNING_DEFAULTS, LINEAR_HEAD_DEFAULTS, PRETRAINED_CRNN_DEFAULTS, Recipe

_ONE_ROW_PER_CLASS = ("crnn.frame_head.", "crnn.attention_head.", "head.")
_FIRST_LOGIT = -2.2


@dataclass(frozen=True)
class StartingPoint:
    """By default, a fresh CRNN."""

    name: str | None = None
    model: Model | None = None
    encoders: tuple[PretrainedEncoder, ...] = ()
    has_crnn: bool = True

    @classmethod
    def of(cls, recipe: Recipe, source: PathLike | None = None) -> Self:
        """`source` is a model or an encoder. Without a CRNN from it or from the recipe, the head is linear."""
        model = None if source is None else _read_model(source)
        added = [source, *recipe.encoders] if source is not None and model is None else recipe.encoders
        if model and model.network.encoders and added:
            raise EarmarkError(f"{source} has its own encoders, so {some_of(added)} cannot be added")
        holder = pretrained_network(None, added, 1) if added else model.network if model else None
        encoders = _encoders_of(holder) if holder else []
        tuned = _fine_tuned(recipe, [pretrained.settings.name for pretrained in encoders])
        start = cls(
            name=None if source is None else _public_name(source),
            model=model,
            encoders=tuple(
                replace(pretrained, frozen=pretrained.settings.name not in tuned) for pretrained in encoders
            ),
            has_crnn=source is None or recipe.preset is not None or bool(model and model.network.architecture.has_crnn),
        )
        if tuned and start.has_crnn and not start.inherits_crnn:
            raise EarmarkError("fine-tuning is a second stage: train with frozen encoders, then start --from that")
        return start

    @property
    def inherits_crnn(self) -> bool:
        return self.model is not None and self.model.network.architecture.has_crnn

    @property
    def inherits_outputs(self) -> bool:
        return self.model is not None and self.inherits_crnn == self.has_crnn

    @property
    def fingerprint(self) -> str:
        """Changes with any weight."""
        of_model = weights_digest(repr(self.model.classes), self.model.network) if self.model else ""
        return of_model + "".join(pretrained.fingerprint for pretrained in self.encoders)

    @property
    def provenance(self) -> dict[str, Any]:
        earlier = self.model.provenance if self.model else {}
        credits = {key: earlier[key] for key in ("source", "licence", "from") if key in earlier}
        return {"from": {"name": self.name, **credits}} if self.name else {}

    def suited(self, recipe: Recipe) -> Recipe:
        """The recipe with the defaults for this kind of start."""
        if recipe.fine_tuning:
            recipe = recipe.with_defaults(FINE_TUNING_DEFAULTS)
        if not self.has_crnn:
            return recipe.with_defaults(
                {"training": LINEAR_HEAD_DEFAULTS["training"]} if recipe.fine_tuning else LINEAR_HEAD_DEFAULTS
            )
        return recipe.with_defaults(PRETRAINED_CRNN_DEFAULTS) if self.inherits_crnn else recipe

    def architecture(self, recipe: Recipe, fresh: Architecture) -> Architecture:
        """`fresh` is the CRNN to use where the start brings none."""
        update = {"encoders": tuple(pretrained.settings for pretrained in self.encoders)}
        if not self.has_crnn:
            return recipe.architecture(Architecture.parse({"head": "linear", **update}, ""))
        if not (self.model and self.inherits_crnn):
            return recipe.architecture(fresh.model_copy(update=update))
        inherited = self.model.network.architecture.model_copy(update=update)
        wanted = recipe.architecture(preset(recipe.preset).model_copy(update=update) if recipe.preset else inherited)
        free = {"network": {"block_dropout", "head_dropout"}}
        if wanted.model_dump(exclude=free) != inherited.model_dump(exclude=free):
            raise EarmarkError(f"{self.name} has another CRNN than the settings ask for: leave out --from or those")
        return wanted

    def network(self, architecture: Architecture, classes: Sequence[str], *, head_start: bool) -> Network:
        """With a `CachedEncoder` in each frozen encoder's place."""
        network = Network(architecture, len(classes))
        for index, pretrained in enumerate(self.encoders):
            network.encoders[index] = (
                CachedEncoder(pretrained.encoder.width) if pretrained.frozen else deepcopy(pretrained.encoder)
            )
        if head_start or self.model:
            _give_head_start(network)
        if self.model:
            _inherit(network, self.rows_of(classes), self.model)
        return network

    def rows_of(self, classes: Sequence[str]) -> dict[int, int]:
        """For each of these classes that the model has, its place there."""

        def plain(name: str) -> str:
            return name.casefold().replace("_", " ")

        known = self.model.classes if self.model else ()
        theirs = {key: row for spell in (plain, str) for row, key in enumerate(map(spell, known))}
        found = {row: theirs.get(name, theirs.get(plain(name))) for row, name in enumerate(classes)}
        return {row: earlier for row, earlier in found.items() if earlier is not None}


def _read_model(source: PathLike) -> Model | None:
    """None for what may be an encoder."""
    name, models = str(source), PACKAGED | DOWNLOADABLE
    if is_model(source) or name in models:
        return Model.read(model_folder(source))
    if not (Path(source).exists() or name in BUILT_IN_ENCODERS or name.count("/") == 1):
        raise EarmarkError(
            f"cannot start from {name!r}: give a model's folder, an encoder's checkpoint or Hugging Face name,"
            f" or one of {', '.join([*models, *BUILT_IN_ENCODERS])}"
        )
    return None


def _public_name(source: PathLike) -> str:
    """A path's last part, since the whole would tell of the user's machine."""
    return Path(source).resolve().name if Path(source).exists() else str(source)


def _encoders_of(network: Network) -> list[PretrainedEncoder]:
    return [
        PretrainedEncoder(
            settings.model_copy(update={"name": _public_name(settings.name)}) if settings.config else settings, encoder
        )
        for settings, encoder in zip(network.architecture.encoders, network.each_encoder(), strict=True)
    ]


def _fine_tuned(recipe: Recipe, names: Sequence[str]) -> Sequence[str]:
    if recipe.fine_tuning is None:
        return ()
    if not names:
        raise EarmarkError("there is no encoder to fine-tune: pass a model that has one as --from")
    if unknown := [name for name in recipe.fine_tuning.encoders if name not in names]:
        raise EarmarkError(f"fine_tuning.encoders names {some_of(unknown)}, but the encoders are {some_of(names)}")
    return recipe.fine_tuning.encoders or names


@torch.no_grad()
def _give_head_start(network: Network) -> None:
    if not network.architecture.has_crnn:
        for layer in (network.head.frames, network.head.clips):
            layer.weight.zero_()
            layer.bias.fill_(_FIRST_LOGIT)
        return
    for block in network.crnn.modules():
        if isinstance(block, Block):
            block.gate.weight.diagonal().add_(2)
    (network.crnn.presence_head if isinstance(network.crnn, FieldCRNN) else network.crnn.frame_head).bias.fill_(
        _FIRST_LOGIT
    )
    if network.encoders:  # at first, the CRNN works as it would without them
        nn.init.eye_(network.fusion.weight)
        network.fusion.bias.zero_()


@torch.no_grad()
def _inherit(network: Network, rows: dict[int, int], model: Model) -> None:
    """Every weight that has a place in the network, and the outputs of the classes that both have."""
    state: dict[str, Tensor] = network.state_dict()
    for key, tensor in model.network.state_dict().items():
        if key in state and key.startswith(_ONE_ROW_PER_CLASS):
            state[key][list(rows)] = tensor[list(rows.values())]
        elif key in state:
            state[key].copy_(tensor)
