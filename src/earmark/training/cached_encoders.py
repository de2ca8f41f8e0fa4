"""Training with the cached vectors of frozen encoders in place of the encoders themselves."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from earmark.data.tensors import Inputs
from earmark.nn.crnn import Prediction
from earmark.nn.encoders.encoder import Encoder
from earmark.nn.network import Network


class CachedEncoder(nn.Module):
    """Takes a frozen encoder's place, so that its weights stay out of the teacher, the device and the checkpoints."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors - self.mean).div_(self.spread)


def predict(network: Network, inputs: Inputs) -> Prediction:
    return network.classify(encode(network, inputs), inputs.opinions)


def encode(network: Network, inputs: Inputs, warp: Callable[[Tensor], Tensor] | None = None) -> Tensor:
    """A vector for each frame. `warp` changes the features of the encoders that are fine-tuned."""
    architecture = network.architecture
    features = network.front_end.scale(inputs.mel) if architecture.has_crnn else None
    if not network.encoders:
        return network.encode(features, None)
    cached = iter(_by_encoder(network, inputs.embeddings))
    vectors = [
        encoder(next(cached))
        if isinstance(encoder, CachedEncoder)
        else encoder(inputs.audio[:, :, 0], architecture.frames, warp)
        for encoder in network.encoders
    ]
    frames = min(encoded.shape[1] for encoded in vectors)
    if features is not None:
        frames = features.shape[1] >> architecture.network.time_poolings
    return network.encode(features, torch.cat([encoded[:, :frames] for encoded in vectors], 2))


@torch.no_grad()
def standardise(network: Network, embeddings: Tensor) -> None:
    """Let the network learn from channels of zero mean and unit variance. What it computes does not change.

    Encoders differ a hundredfold in the size of their channels, which one learning rate could not suit.
    """
    for (frozen, _), vectors in zip(_frozen(network), _by_encoder(network, embeddings), strict=True):
        spread, frozen.mean = torch.std_mean(vectors, (0, 1))
        frozen.spread = spread.clamp(min=0.1 * spread.mean() + 1e-6)
    for frozen, columns in _frozen(network):
        for layer in _readers(network):
            layer.bias.add_(layer.weight[:, columns] @ frozen.mean)
            layer.weight[:, columns] *= frozen.spread


@torch.no_grad()
def restore_encoders(network: Network, encoders: Sequence[Encoder]) -> None:
    """Put the frozen ones of these encoders back, so that the network reads audio again."""
    for frozen, columns in _frozen(network):
        for layer in _readers(network):
            layer.weight[:, columns] /= frozen.spread
            layer.bias.sub_(layer.weight[:, columns] @ frozen.mean)
    for index, encoder in enumerate(encoders):
        if isinstance(network.encoders[index], CachedEncoder):
            network.encoders[index] = encoder


def _frozen(network: Network) -> list[tuple[CachedEncoder, slice]]:
    """Each with its columns in the layers that read the joined vectors, which come last there."""
    found, start = [], -network.embedding_width
    for encoder in network.encoders:
        assert isinstance(encoder, CachedEncoder | Encoder)
        if isinstance(encoder, CachedEncoder):
            found.append((encoder, slice(start, start + encoder.width or None)))
        start += encoder.width
    return found


def _by_encoder(network: Network, embeddings: Tensor) -> Sequence[Tensor]:
    widths = [frozen.width for frozen, _ in _frozen(network)]
    return torch.split(embeddings, widths, 2) if widths else ()


def _readers(network: Network) -> list[nn.Linear]:
    return [network.fusion] if network.architecture.has_crnn else [network.head.frames, network.head.clips]
