"""A whole network: a window of audio in, scores out."""

from torch import Tensor, nn

from earmark.formats.architecture import Architecture
from earmark.nn.crnn import CRNN, Prediction
from earmark.nn.front_end import FrontEnd


class Network(nn.Module):
    """Scores clip × `window_samples` audio. Frame i starts at sample i · `frame_samples`."""

    def __init__(self, architecture: Architecture, classes: int) -> None:
        super().__init__()
        self.architecture = architecture
        self.front_end = FrontEnd(architecture.front_end)
        self.crnn = CRNN(architecture.network, classes)

    def forward(self, audio: Tensor) -> Prediction:
        prediction: Prediction = self.crnn(self.front_end(audio))
        return prediction
