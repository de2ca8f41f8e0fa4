"""A classifier's opinion of a user's classes, and how a network takes it into account.

The classifier knows what sounds within a second or more, and the network knows when. Their scores are multiplied.
"""

import numpy as np
import soxr
import torch
from torch import Tensor, nn

from earmark.config.architecture import Architecture
from earmark.nn.classifiers.classifier import WindowClassifier
from earmark.nn.crnn import Prediction
from earmark.nn.field import Logits

UNKNOWN = -1
_DOUBT = 0.003
"""Added to each probability, so that the classifier cannot rule a class out altogether."""


class Probe(nn.Module):
    """A logistic regression on the embedding of each of the classifier's windows within one of the network's."""

    known: Tensor
    """For each class, the classifier's own output for it, or `UNKNOWN`. The regression corrects that."""
    covers: Tensor
    """Position × frame: whether the classifier's window there hears the frame."""

    def __init__(self, architecture: Architecture, classes: int) -> None:
        super().__init__()
        assert architecture.classifier
        self.settings, self._rate = architecture.classifier, architecture.sample_rate
        self.classifier, self.linear = WindowClassifier(self.settings), nn.Linear(self.settings.width, classes)
        self.register_buffer("known", torch.full((classes,), UNKNOWN))
        ratio, span, hop = self.settings.sample_rate / self._rate, self.settings.span, self.settings.hop
        last = max(round(architecture.window_samples * ratio) - self.settings.window_samples, 0)
        self.starts = np.linspace(0, last, int(np.ceil(last / hop - 0.1)) + 1).round().astype(int).tolist()
        middles = ((torch.arange(architecture.frames) + 0.5) * architecture.frame_samples * ratio).clamp(
            max=last + span
        )
        offsets = middles - torch.tensor(self.starts)[:, None]
        self.register_buffer("covers", (offsets >= 0) & (offsets <= span + 0.1 * hop), persistent=False)

    def forward(self, audio: Tensor) -> Tensor:
        """Clip × frame × class log-probabilities."""
        return self.by_frame(self.logits(self.hear(audio)))

    def hear(self, audio: Tensor) -> Tensor:
        """Clip × position × the unit embedding, then the known classes' logits. All are 0 for a window of padding."""
        size, settings = self.settings.window_samples, self.settings
        heard = torch.zeros(len(audio), len(self.starts), settings.width + len(self.known))
        known = self.known.cpu()
        for rows, samples in zip(heard, audio.cpu().numpy(), strict=True):
            if self._rate != settings.sample_rate:
                samples = soxr.resample(samples, self._rate, settings.sample_rate)
            samples = np.pad(samples, (0, max(self.starts[-1] + size - len(samples), 0)))
            windows = torch.from_numpy(np.stack([samples[start : start + size] for start in self.starts]))
            if (sounding := windows.any(1)).any():
                logits, embeddings = self.classifier.logits_and_embeddings(windows[sounding])
                rows[sounding] = torch.cat([nn.functional.normalize(embeddings), logits[:, known] * (known >= 0)], 1)
        return heard.to(audio.device)

    def logits(self, heard: Tensor) -> Tensor:
        embeddings, known = heard.tensor_split([self.settings.width], -1)
        with torch.autocast(heard.device.type, enabled=False):
            return self.linear.forward(embeddings) + known

    def by_frame(self, logits: Tensor) -> Tensor:
        """The mean log-probability of the positions that hear each frame."""
        with torch.autocast(logits.device.type, enabled=False):
            return (self.covers / self.covers.sum(0)).T @ ((logits.sigmoid() + _DOUBT) / (1 + _DOUBT)).log()


class Trust(nn.Module):
    """The learned powers to which a probe's probabilities are raised."""

    def __init__(self) -> None:
        super().__init__()
        self.which = nn.Parameter(torch.ones(1))
        self.whether = nn.Parameter(torch.zeros(1))

    def on_logits(self, logits: Logits, opinions: Tensor) -> Logits:
        """In the field network, it ranks the classes, and may have a say in whether any sounds."""
        best = opinions.amax(2, keepdim=True)
        return Logits(logits.presence + self.whether * best, logits.classes + self.which * (opinions - best))

    def on_scores(self, prediction: Prediction, opinions: Tensor) -> Prediction:
        factors = ((self.which + self.whether).abs() * opinions).exp()
        return Prediction(prediction.frames * factors, prediction.clips * factors.amax(1))
