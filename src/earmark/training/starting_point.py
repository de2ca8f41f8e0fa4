"""What a run starts from: nothing, pretrained encoders, or an earlier model."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from earmark.config.architecture import BUILT_IN_ENCODERS, Architecture
from earmark.config.classifier import CLASSIFIER_RUNTIMES
from earmark.config.model_info import is_model
from earmark.config.presets import preset
from earmark.core.errors import EarmarkError, some_of
from earmark.core.files import PathLike
from earmark.core.inputs import NetworkLike
from earmark.data.features import PretrainedEncoder, weights_digest
from earmark.models import yamnet
from earmark.models.model import Model
from earmark.models.named import MODEL_NAMES, model_folder
from earmark.models.pretrained import pretrained_network
from earmark.nn.classifiers.probe import Probe
from earmark.nn.crnn import Block
from earmark.nn.custom import CustomNetwork
from earmark.nn.field import FieldCRNN
from earmark.nn.network import Network
from earmark.training.cached_encoders import CachedEncoder
from earmark.training.probing import Probes, inherited
from earmark.training.recipe import (
    CUSTOM_DEFAULTS,
    FINE_TUNING_DEFAULTS,
    LINEAR_HEAD_DEFAULTS,
    PRETRAINED_CRNN_DEFAULTS,
    PROBE_DEFAULTS,
    Recipe,
)

_ONE_ROW_PER_CLASS = ("crnn.frame_head.", "crnn.attention_head.", "head.")
_FIRST_LOGIT = -2.2


@dataclass(frozen=True)
class StartingPoint:
    """By default, a fresh CRNN."""

    name: str | None = None
    model: Model | None = None
    encoders: tuple[PretrainedEncoder, ...] = ()
    has_crnn: bool = True
    classifier: Model | None = None
    """A classifier as it was published, or the earlier model if that has one."""
    custom: NetworkLike | None = None

    @classmethod
    def of(cls, recipe: Recipe, source: PathLike | None = None, custom: NetworkLike | None = None) -> Self:
        """`source` is a model or an encoder. Without a CRNN from it or from the recipe, the head is linear."""
        model = None if source is None else _read_model(source, custom)
        named = {name: Model.read(model_folder(name)) for name in recipe.encoders if _names_a_model(name)}
        if others := [name for name, each in named.items() if not each.network.architecture.is_classifier]:
            raise EarmarkError(f"{others[0]} is no imported classifier, so it is no encoder: start --from it instead")
        classifiers = [each for each in (model, *named.values()) if each and each.network.architecture.classifier]
        if len(classifiers) > 1:
            raise EarmarkError("a model takes one classifier, such as yamnet or BirdNET")
        added: list[PathLike] = [source] if source is not None and model is None else []
        added += [name for name in recipe.encoders if name not in named]
        if model and model.network.architecture.is_classifier:
            model = None
        if model and model.network.encoders and added:
            raise EarmarkError(f"{source} has its own encoders, so {some_of(added)} cannot be added")
        if custom is not None and model and model.network.architecture.head != "custom":
            raise EarmarkError(f"{source} has a network of Earmark's, so yours cannot start from it")
        holder = pretrained_network(None, added, 1) if added else model.network if model else None
        encoders = _encoders_of(holder) if holder else []
        tuned = _fine_tuned(recipe, [pretrained.settings.name for pretrained in encoders])
        asks_for_crnn = source is None or recipe.preset is not None or custom is not None
        start = cls(
            name=None if source is None else _public_name(source),
            model=model,
            encoders=tuple(
                replace(pretrained, frozen=pretrained.settings.name not in tuned) for pretrained in encoders
            ),
            has_crnn=asks_for_crnn or bool(model and model.network.architecture.has_crnn),
            classifier=next(iter(classifiers), None),
            custom=custom,
        )
        if tuned and start.has_crnn and not start.inherits_crnn:
            raise EarmarkError("fine-tuning is a second stage: train with frozen encoders, then start --from that")
        return start

    @property
    def inherits_crnn(self) -> bool:
        return self.model is not None and self.model.network.architecture.has_crnn

    @property
    def inherits_outputs(self) -> bool:
        return self.model is not None and self.inherits_crnn == self.has_crnn and self.custom is None

    @property
    def fingerprint(self) -> str:
        """Changes with any weight."""
        of_model = weights_digest(repr(self.model.classes), self.model.network) if self.model else ""
        of_model += weights_digest("", self.classifier.network) if self.classifier else ""
        of_model += repr(self.custom) if isinstance(self.custom, nn.Module) else getattr(self.custom, "__name__", "")
        return of_model + "".join(pretrained.fingerprint for pretrained in self.encoders)

    @property
    def provenance(self) -> dict[str, Any]:
        earlier = self.model.provenance if self.model else {}
        credits = {key: earlier[key] for key in ("source", "licence", "from") if key in earlier}
        terms = self.classifier.provenance if self.classifier else {}
        licence = {"licence": terms["licence"]} if "licence" in terms else {}
        return {"from": {"name": self.name, **credits}, **licence} if self.name else licence

    def suited(self, recipe: Recipe) -> Recipe:
        """The recipe with the defaults for this kind of start."""
        if recipe.fine_tuning:
            recipe = recipe.with_defaults(FINE_TUNING_DEFAULTS)
        if self.custom is not None:
            recipe = recipe.with_defaults(CUSTOM_DEFAULTS)
        if not (self.has_crnn or self.encoders):
            recipe = recipe.with_defaults(PROBE_DEFAULTS)
        if not self.has_crnn:
            return recipe.with_defaults(
                {"training": LINEAR_HEAD_DEFAULTS["training"]} if recipe.fine_tuning else LINEAR_HEAD_DEFAULTS
            )
        return recipe.with_defaults(PRETRAINED_CRNN_DEFAULTS) if self.inherits_crnn else recipe

    def architecture(self, recipe: Recipe, fresh: Architecture) -> Architecture:
        """`fresh` is the CRNN to use where the start brings none."""
        update: dict[str, Any] = {"encoders": tuple(pretrained.settings for pretrained in self.encoders)}
        if self.classifier and (settings := self.classifier.network.architecture.classifier):
            update["classifier"] = settings.model_copy(update={"steps": max(settings.steps, 2)})
        if self.custom is not None:
            update["head"] = "custom"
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
        """With a `CachedEncoder` in each frozen encoder's place, and without the probe, whose opinions are cached."""
        network = Network(architecture, len(classes), self.custom)
        if architecture.classifier:
            del network.probe
        for index, pretrained in enumerate(self.encoders):
            network.encoders[index] = (
                CachedEncoder(pretrained.encoder.width) if pretrained.frozen else deepcopy(pretrained.encoder)
            )
        if head_start or self.model:
            _give_head_start(network)
        if self.model:
            _inherit(network, self.rows_of(classes), self.model)
        return network

    def probe(self, architecture: Architecture, classes: Sequence[str]) -> Probe | None:
        """One that has yet to be fitted, and starts from the classifier's outputs for the classes that it knows."""
        if not self.classifier:
            return None
        with torch.random.fork_rng(devices=[]):
            probe, earlier = Probe(architecture, len(classes)), self.classifier.network
        is_published = earlier.architecture.is_classifier
        probe.classifier.file = (earlier if is_published else earlier.probe).classifier.file
        for row, theirs in _rows_in(self.classifier, classes).items():
            probe.known[row] = theirs if is_published else earlier.probe.known[theirs]
        return probe.requires_grad_(False)

    def inherited_probe(self, blank: Probe, classes: Sequence[str]) -> Probes | None:
        has_one = self.model is not None and self.model is self.classifier
        return inherited(blank, self.model.network.probe, self.rows_of(classes)) if self.model and has_one else None

    def rows_of(self, classes: Sequence[str]) -> dict[int, int]:
        """For each of these classes that the model has, its place there."""
        return _rows_in(self.model, classes) if self.model else {}


def _rows_in(model: Model, classes: Sequence[str]) -> dict[int, int]:
    def plain(name: str) -> str:
        return name.casefold().replace("_", " ")

    names = [(other, row) for row, name in enumerate(model.classes) for other in model.other_names.get(name, ())]
    names += [(name, row) for row, name in enumerate(model.classes)]
    theirs = {spell(name): row for spell in (plain, str) for name, row in names}
    found = {row: theirs.get(name, theirs.get(plain(name))) for row, name in enumerate(classes)}
    return {row: earlier for row, earlier in found.items() if earlier is not None}


def _names_a_model(name: PathLike) -> bool:
    return is_model(name) or str(name) == yamnet.NAME or Path(name).suffix.lower() in CLASSIFIER_RUNTIMES


def _read_model(source: PathLike, custom: NetworkLike | None) -> Model | None:
    """None for what may be an encoder."""
    if _names_a_model(source) or str(source) in MODEL_NAMES:
        return Model.read(model_folder(source), custom)
    if not (Path(source).exists() or str(source) in BUILT_IN_ENCODERS or str(source).count("/") == 1):
        raise EarmarkError(
            f"cannot start from {str(source)!r}: give a model's folder, an encoder's checkpoint or Hugging Face name,"
            f" or one of {', '.join([*MODEL_NAMES, *BUILT_IN_ENCODERS])}"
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
        for layer in (network.head.frames, network.head.clips) if network.encoders else ():
            layer.weight.zero_()
            layer.bias.fill_(_FIRST_LOGIT)
        return
    if isinstance(network.crnn, CustomNetwork):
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
        elif key in state and state[key].shape == tensor.shape:  # a user's own outputs change with the classes
            state[key].copy_(tensor)
