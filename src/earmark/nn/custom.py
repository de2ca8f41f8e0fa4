"""A user's own network in the CRNN's place."""

from copy import deepcopy

from torch import Tensor, nn

from earmark.config.architecture import Architecture
from earmark.core.errors import EarmarkError
from earmark.core.inputs import NetworkLike
from earmark.nn.crnn import Prediction
from earmark.nn.encoders.encoder import pool
from earmark.nn.field import linear_softmax


class CustomNetwork(nn.Module):
    """The module takes clip × time × band features of any length, and gives clip × step × class logits."""

    def __init__(self, network: NetworkLike, architecture: Architecture, classes: int) -> None:
        super().__init__()
        bands = architecture.front_end.bands
        self.module = deepcopy(network) if isinstance(network, nn.Module) else network(bands, classes)
        if not isinstance(self.module, nn.Module):
            raise EarmarkError("network must be a torch.nn.Module, or make one from the numbers of bands and classes")
        self._classes, self._poolings = classes, architecture.network.time_poolings

    def convolve(self, features: Tensor) -> Tensor:
        """The logits, averaged or repeated to the model's frames."""
        logits = self.module(features)
        if not isinstance(logits, Tensor) or (*logits.shape[::2], logits.ndim) != (len(features), self._classes, 3):
            given = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise EarmarkError(
                f"for features of shape {tuple(features.shape)}, the network must give logits of shape"
                f" ({len(features)}, steps, {self._classes}), and it gave {given}"
            )
        return pool(logits.float(), features.shape[1] >> self._poolings)

    def classify(self, logits: Tensor) -> Prediction:
        frames = logits.float().sigmoid()
        return Prediction(frames, linear_softmax(frames))
