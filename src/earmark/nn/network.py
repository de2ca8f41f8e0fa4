"""A whole network: a window of audio in, scores out."""

from copy import deepcopy
from typing import Self

import torch
from torch import Tensor, nn

from earmark.config.architecture import Architecture, EncoderSettings
from earmark.core.inputs import NetworkLike
from earmark.nn.classifiers.classifier import WindowClassifier
from earmark.nn.classifiers.probe import Probe, Trust
from earmark.nn.crnn import CRNN, Prediction
from earmark.nn.custom import CustomNetwork
from earmark.nn.encoders.atst import AtstFrame
from earmark.nn.encoders.beats import Beats
from earmark.nn.encoders.encoder import Encoder
from earmark.nn.encoders.frame_mn import FrameMobileNet
from earmark.nn.encoders.hugging_face import hugging_face_encoder
from earmark.nn.field import FieldCRNN, Logits
from earmark.nn.front_end import FieldFrontEnd, FrontEnd

ABSENT = torch.empty(0)
"""An input that a network does not read. Unlike None, it can be copied and moved with the others."""


class Network(nn.Module):
    """Scores clip × `window_samples` audio. Frame i starts at sample i · `frame_samples`.

    It has `front_end` and `crnn` where `architecture.has_crnn`, and otherwise `head` for any encoders. A classifier is
    its `classifier`, or lies within its `probe`. Training may compute the inputs of `predict` apart, to cache them.
    """

    front_end: FrontEnd | FieldFrontEnd
    crnn: CRNN | FieldCRNN | CustomNetwork

    def __init__(self, architecture: Architecture, classes: int, custom: NetworkLike | None = None) -> None:
        super().__init__()
        self.architecture = architecture
        self.encoders = nn.ModuleList(map(build_encoder, architecture.encoders)).eval()
        self.embedding_width = sum(encoder.width for encoder in self.each_encoder())
        if architecture.classifier and architecture.is_classifier:
            self.classifier = WindowClassifier(architecture.classifier)
        elif architecture.classifier:
            self.probe, self.trust = Probe(architecture, classes), Trust()
        if not architecture.has_crnn:
            if architecture.encoders:
                self.head = LinearHead(self.embedding_width, classes)
            return
        self.front_end = (FieldFrontEnd if architecture.is_field else FrontEnd)(architecture.front_end)
        if architecture.is_field:
            self.crnn = FieldCRNN(architecture.network, architecture.front_end.bands, classes)
        elif architecture.head == "custom":
            assert custom is not None
            self.crnn = CustomNetwork(custom, architecture, classes)
        else:
            self.crnn = CRNN(architecture.network, classes)
        if architecture.encoders:
            width = architecture.network.blocks[-1].outputs
            self.fusion = nn.Linear(width + self.embedding_width, width)

    def forward(self, audio: Tensor) -> Prediction:
        if self.architecture.is_classifier:
            scores = self.classifier(audio)
            return Prediction(scores[:, None].expand(-1, self.architecture.frames, -1), scores)
        features = self.front_end(audio) if self.architecture.has_crnn else None
        opinions = self.probe(audio) if self.architecture.classifier else ABSENT
        return self.predict(features, self.embed(audio) if self.encoders else None, opinions)

    def embed(self, audio: Tensor) -> Tensor:
        """All encoders' vectors, pooled to the output frames and joined: clip × frame × `embedding_width`."""
        return torch.cat([encoder(audio, self.architecture.frames) for encoder in self.each_encoder()], 2)

    def predict(
        self, features: Tensor | None = None, embeddings: Tensor | None = None, opinions: Tensor = ABSENT
    ) -> Prediction:
        """Scores from those of these that it takes: the front end's features, the result of `embed`, the probe's."""
        return self.classify(self.encode(features, embeddings), opinions)

    def encode(self, features: Tensor | None, embeddings: Tensor | None) -> Tensor:
        """The first half of `predict`: a vector for each frame."""
        if (features is not None, embeddings is not None) != (self.architecture.has_crnn, bool(self.encoders)):
            raise TypeError("a network takes features if it has a CRNN, and embeddings if it has encoders")
        if features is None:
            return ABSENT if embeddings is None else embeddings
        x = self.crnn.convolve(features)
        return x if embeddings is None else self.fusion(torch.cat([x, embeddings], 2))

    def classify(self, vectors: Tensor, opinions: Tensor = ABSENT) -> Prediction:
        if self.architecture.is_field:
            return self.logits(vectors, opinions).prediction()
        if self.architecture.has_crnn or self.encoders:
            prediction = self.crnn.classify(vectors) if self.architecture.has_crnn else self.head.forward(vectors)
        else:
            prediction = Prediction(torch.ones_like(opinions), torch.ones_like(opinions[:, 0]))
        if not self.architecture.classifier:
            return prediction
        return self.trust.on_scores(prediction, opinions[:, : prediction.frames.shape[1]])

    def logits(self, vectors: Tensor, opinions: Tensor = ABSENT) -> Logits:
        """What the field network's scores are made of."""
        assert isinstance(self.crnn, FieldCRNN)
        logits = self.crnn.logits(vectors)
        return self.trust.on_logits(logits, opinions[:, : vectors.shape[1]]) if self.architecture.classifier else logits

    def copy(self) -> Self:
        copy = deepcopy(self)
        for layer in copy.modules():
            if isinstance(layer, nn.RNNBase):
                layer.flatten_parameters()  # or cuDNN would gather the weights anew in every call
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
