"""A model in memory, and its way to and from disk. Nothing is unpickled."""

import hashlib
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch
from torch.nn.modules.module import register_module_parameter_registration_hook

from earmark.config.model_info import WEIGHTS_FILE, ModelInfo, is_model, read_model_info, write_model_info
from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike, atomic
from earmark.core.inputs import NetworkLike
from earmark.nn.network import Network
from earmark.postprocessing.params import Params

LICENCE_FILE = "CLASSIFIER-LICENCE.txt"


@dataclass(frozen=True)
class Model:
    """A network with its class names, its post-processing and the story of where it came from."""

    network: Network
    classes: tuple[str, ...]
    params: Params
    provenance: dict[str, Any]
    bands: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """In Hz, for the classes whose range of frequencies is known."""
    other_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    weights_sha256: str | None = None
    """Once it has been read from its folder."""

    @classmethod
    def read(cls, folder: PathLike, custom: NetworkLike | None = None) -> Self:
        """`custom` is the user's own network, for a model that was trained with one."""
        info, path = read_model_info(folder), Path(folder, WEIGHTS_FILE)
        if info.architecture.head == "custom" and custom is None:
            raise EarmarkError(
                f"{folder} holds the weights of a network of your own, and never its code:"
                " in Python, pass its class as network= to earmark.load or earmark.detect"
            )
        if not path.is_file():
            raise EarmarkError(f"{path} is missing")
        stored = path.read_bytes()
        if hashlib.sha256(stored).hexdigest() != info.weights_sha256:
            raise EarmarkError(f"{path} is cut short or altered: it is not the file that was saved with this model")
        try:
            tensors = safetensors.torch.load(stored)
            # Loading a model should not disturb the caller's random numbers.
            with torch.random.fork_rng(devices=[]), _no_larger_than(tensors):
                network = Network(info.architecture, len(info.classes), custom)
            network.load_state_dict(tensors)
            params = Params.from_dict(info.postprocessing).with_classes(info.classes)
        except (RuntimeError, KeyError, safetensors.SafetensorError) as error:
            cause = "the network that was passed" if info.architecture.head == "custom" else "the architecture"
            raise EarmarkError(f"{path} does not fit {cause} and classes that its JSON states") from error
        except EarmarkError as error:
            raise EarmarkError(f"{folder}: {error}") from error
        described = info.provenance, info.bands, info.other_names, info.weights_sha256
        return cls(network.eval(), info.classes, params, *described)

    def write(self, folder: PathLike, *, overwrite: bool = False) -> None:
        check_destination(folder, overwrite=overwrite)
        tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in self.network.state_dict().items()}
        stored = safetensors.torch.save(tensors)
        info = ModelInfo(
            classes=self.classes,
            architecture=self.network.architecture,
            postprocessing=self.params.to_dict(),
            bands=dict(self.bands),
            other_names=dict(self.other_names),
            provenance=self.provenance,
            weights_sha256=hashlib.sha256(stored).hexdigest(),
        )
        # The JSON comes last, since it is what makes a folder a model. Other files in the folder stay.
        with atomic(Path(folder, WEIGHTS_FILE)) as draft:
            draft.write_bytes(stored)
        if "licence" in self.provenance and self.network.architecture.classifier:
            notice = f"The licence of the classifier in this model is {self.provenance['licence']}.\n"
            Path(folder, LICENCE_FILE).write_text(notice, encoding="utf-8")
        write_model_info(folder, info)

    def with_hop(self, seconds: float) -> Self:
        """A classifier whose windows start this far apart."""
        architecture = self.network.architecture
        if not (architecture.classifier and architecture.is_classifier):
            raise EarmarkError("only a window classifier, such as yamnet or BirdNET, has a hop")
        network = copy(self.network)
        network.architecture = architecture.model_copy(update={"classifier": architecture.classifier.with_hop(seconds)})
        return replace(self, network=network)


@contextmanager
def _no_larger_than(tensors: Mapping[str, torch.Tensor]) -> Iterator[None]:
    """Stops this thread from building a network that the tensors could not fill, before it takes the memory."""
    # Some layers register a weight again when they reparametrise it, and some are built only to be dropped.
    spare_tensors, spare_values = 2 * len(tensors), 2 * sum(tensor.numel() for tensor in tensors.values())
    thread = threading.get_ident()

    def count(_module: torch.nn.Module, _name: str, parameter: torch.nn.Parameter) -> None:
        nonlocal spare_tensors, spare_values
        if threading.get_ident() == thread:
            spare_tensors, spare_values = spare_tensors - 1, spare_values - parameter.numel()
            if min(spare_tensors, spare_values) < 0:
                raise RuntimeError("it asks for more weights than the model has")

    with register_module_parameter_registration_hook(count):
        yield


def check_destination(folder: PathLike, *, overwrite: bool) -> None:
    """Stop, before any long work, if a model cannot be saved here without loss."""
    if Path(folder).is_file():
        raise EarmarkError(f"{folder} is a file, and a model is saved as a folder: choose another name")
    if is_model(folder) and not overwrite:
        raise EarmarkError(f"{folder} already holds a model: choose another name, or pass --overwrite")


def refuse_others_files(folder: PathLike, names: Iterable[str] = (), *, overwrite: bool) -> None:
    """In a folder that is no model, files with the names of a model's may be somebody's work."""
    if overwrite or is_model(folder):
        return
    for path in (Path(folder, name) for name in (WEIGHTS_FILE, LICENCE_FILE, *names)):
        if path.exists():
            raise EarmarkError(f"{path} exists and may hold somebody's work: choose another name, or pass --overwrite")
