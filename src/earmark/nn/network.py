"""A whole network: a window of audio in, scores out."""

from copy import deepcopy
from typing import Self

import torch
from torch import Tensor, nn

from earmark.config.architecture import Architecture, EncoderSettings
from earmark.nn.crnn import CRNN, Prediction
from earmark.nn.encoders.atst import AtstFrame
from earmark.nn.encoders.beats import Beats
from earmark.nn.encoders.encoder import Encoder
from earmark.nn.encoders.frame_mn import FrameMobileNet
from earmark.nn.encoders.hugging_face import hugging_face_encoder
from earmark.nn.field import FieldCRNN
from earmark.nn.front_end import FieldFrontEnd, FrontEnd


class Network(nn.Module):
    """Scores clip × `window_samples` audio. Frame i starts at sample i · `frame_samples`.

    It has `front_end` and `crnn` where `architecture.has_crnn`, and otherwise `head`. Training may compute the two
    inputs of `predict` apart, to cache and augment them.
    """

    front_end: FrontEnd | FieldFrontEnd
    crnn: CRNN | FieldCRNN

    def __init__(self, architecture: Architecture, classes: int) -> None:
        super().__init__()
        self.architecture = architecture
        self.encoders = nn.ModuleList(map(build_encoder, architecture.encoders)).eval()
        self.embedding_width = sum(encoder.width for encoder in self.each_encoder())
        if not architecture.has_crnn:
            self.head = LinearHead(self.embedding_width, classes)
            return
        if architecture.is_field:
            self.front_end = FieldFrontEnd(architecture.front_end)
            self.crnn = FieldCRNN(architecture.network, architecture.front_end.bands, classes)
        else:
            self.front_end = FrontEnd(architecture.front_end)
            self.crnn = CRNN(architecture.network, classes)
        if architecture.encoders:
            width = architecture.network.blocks[-1].outputs
            self.fusion = nn.Linear(width + self.embedding_width, width)

    def forward(self, audio: Tensor) -> Prediction:
        features = self.front_end(audio) if self.architecture.has_crnn else None
        return self.predict(features, self.embed(audio) if self.encoders else None)

    def embed(self, audio: Tensor) -> Tensor:
        """All encoders' vectors, pooled to the output frames and joined: clip × frame × `embedding_width`."""
        return torch.cat([encoder(audio, self.architecture.frames) for encoder in self.each_encoder()], 2)

    def predict(self, features: Tensor | None = None, embeddings: Tensor | None = None) -> Prediction:
        """Scores from the front end's scaled features, from the result of `embed`, or from both."""
        return self.classify(self.encode(features, embeddings))

    def encode(self, features: Tensor | None, embeddings: Tensor | None) -> Tensor:
        """The first half of `predict`: a vector for each frame."""
        if (features is not None, embeddings is not None) != (self.architecture.has_crnn, bool(self.encoders)):
            raise TypeError("a network takes features if it has a CRNN, and embeddings if it has encoders")
        if features is None:
            assert embeddings is not None
            return embeddings
        x = self.crnn.convolve(features)
        return x if embeddings is None else self.fusion(torch.cat([x, embeddings], 2))

    def classify(self, vectors: Tensor) -> Prediction:
        return self.crnn.classify(vectors) if self.architecture.has_crnn else self.head.forward(vectors)

    def copy(self) -> Self:
        copy = deepcopy(self)
        if self.architecture.has_crnn:
            copy.crnn.gru.flatten_parameters()  # or cuDNN would gather the weights anew in every call
        return copy

    def each_encoder(self) -> list[Encoder]:
        return [encoder for encoder in self.encoders if isinstance(encoder, Encoder)]


class LinearHead(nn.Module):
    """One linear layer scores each frame's vector, and another their mean over the clip."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.frames = nn.Linear(width, classes)
        self.clips = nn.Linear(width, classes)

    def forward(self, embeddings: Tensor) -> Prediction:
        with torch.autocast(embeddings.device.type, enabled=False):  # in bfloat16, scores near 1 would tie
            x = embeddings.to(self.frames.weight.dtype)
            return Prediction(self.frames(x).sigmoid(), self.clips(x.mean(1)).sigmoid())


def build_encoder(settings: EncoderSettings) -> Encoder:
    """An encoder that still lacks its pretrained weights."""
    if settings.config is not None:
        return hugging_face_encoder(settings)
    if settings.name == "atst_frame":
        return AtstFrame()
    if settings.name == "beats":
        return Beats()
    return FrameMobileNet({"frame_mn06": 0.6, "frame_mn10": 1.0}[settings.name])
