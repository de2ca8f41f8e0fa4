"""How to feed and read someone else's classifier, which gives one row of scores for a window of audio."""

import logging
import math
from typing import Literal, Self

from pydantic import Field, model_validator

from earmark.config.settings import Settings
from earmark.core.errors import EarmarkError
from earmark.core.limits import MAX_CLASSES

log = logging.getLogger(__name__)

YAMNET_RATE, YAMNET_WINDOW, YAMNET_FRAMES, YAMNET_BANDS, YAMNET_HOP = 16_000, 15_600, 96, 64, 160
CLASSIFIER_RUNTIMES = {".tflite": "litert", ".onnx": "onnx"}
MAX_GRAPH_BYTES = 2**31 - 1
"""Neither runtime reads a larger file."""
MAX_STEPS = 64


class ClassifierSettings(Settings):
    """Its file is among the model's weights, byte for byte."""

    runtime: Literal["litert", "onnx"]
    file_bytes: int = Field(ge=1, le=MAX_GRAPH_BYTES)
    features: Literal["waveform", "yamnet"] = "waveform"
    """What it reads: the samples, or YAMNet's log-mel frames."""
    sample_rate: int = Field(ge=100, le=1_000_000)
    window_samples: int = Field(ge=MAX_STEPS, le=1 << 24)
    steps: int = Field(default=1, ge=1, le=MAX_STEPS)
    """Hops in a window, and so the number of windows that hear each frame."""
    output: int = Field(ge=0)
    """The runtime's number for the tensor of scores."""
    classes: int = Field(ge=1, le=MAX_CLASSES)
    logits: bool
    """Whether the scores still need a sigmoid."""
    embedding: int = Field(ge=0)
    """The tensor that the scores are computed from, or where the file does not show one, the scores again."""
    width: int = Field(ge=1, le=MAX_CLASSES)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.features == "yamnet" and (self.sample_rate, self.window_samples) != (YAMNET_RATE, YAMNET_WINDOW):
            raise ValueError(f"YAMNet's frames are of {YAMNET_WINDOW} samples at {YAMNET_RATE} Hz")
        return self

    @property
    def span(self) -> int:
        """Samples from a window to the next that shares no frame with it."""
        return YAMNET_FRAMES * YAMNET_HOP if self.features == "yamnet" else self.window_samples

    @property
    def hop(self) -> int:
        return self.span // self.steps

    def with_hop(self, seconds: float) -> Self:
        """With the nearest hop that divides its window."""
        window = self.span / self.sample_rate
        if not window / (MAX_STEPS + 0.5) < seconds <= 1.05 * window:
            raise EarmarkError(f"the hop must be from {window / MAX_STEPS:.3g} s to the window's {window:.3g} s")
        changed = self.model_copy(update={"steps": round(window / seconds)})
        if not math.isclose(used := changed.hop / self.sample_rate, seconds, rel_tol=0.01):
            log.info("The hop is %.3g s, the nearest that divides the window of %.3g s.", used, window)
        return changed
