"""What a model is made of, as its JSON and training recipes state it."""

import math
import re
from fractions import Fraction
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from earmark.config.classifier import ClassifierSettings
from earmark.config.settings import Settings
from earmark.core.errors import EarmarkError
from earmark.core.limits import MAX_LAYER_VALUES, check_count

KERNELS = 4
"""Basis kernels in a dynamic branch."""
MAX_DILATION = 16
MAX_BANDS = 512
BUILT_IN_ENCODERS = ("atst_frame", "beats", "frame_mn06", "frame_mn10")
ENCODER_RATE, ENCODER_WINDOW, ENCODER_FRAME = 16_000, 160_000, 640
"""Every encoder reads 10 s at 16 kHz. Without a CRNN, its vectors are pooled to frames of 40 ms."""
_SHORTEST_STEP = 80
"""Samples between a waveform encoder's positions, whose attention grows with the square of their number."""

Branch = tuple[int, ...]
"""The dilation of each basis kernel."""
_Share = Annotated[str, Field(pattern=r"^[1-9]\d?(/[1-9]\d?)?$")]


class FrontEndSettings(Settings):
    """From a window of audio to a mel spectrogram. The defaults are the MDFD paper's."""

    sample_rate: int = Field(default=16_000, ge=100, le=1_000_000)
    window_samples: int = Field(default=160_000, ge=1024, le=1 << 22)
    fft_size: int = Field(default=2048, ge=32, le=1 << 15, multiple_of=2)
    hop: int = Field(default=256, ge=8)
    bands: int = Field(default=128, ge=2, le=MAX_BANDS)
    low_hz: float = Field(default=0, ge=0)
    high_hz: float = 8000

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.low_hz < self.high_hz <= self.sample_rate / 2:
            raise ValueError("high_hz must lie between low_hz and half the sample rate")
        if self.fft_size > self.window_samples or not 16 <= self.frames <= 8192:
            raise ValueError("a window must be longer than fft_size, and hold 16 to 8,192 hops")
        return self

    @property
    def frames(self) -> int:
        """Spectrogram frames in a window."""
        return self.window_samples // self.hop + 1


class BlockShape(NamedTuple):
    """One convolutional block. Its outputs are the static channels, then each branch's."""

    inputs: int
    outputs: int
    branch_width: int
    branches: tuple[Branch, ...]
    pooling: tuple[int, int]
    """Over time and frequency."""

    @property
    def static(self) -> int:
        return self.outputs - len(self.branches) * self.branch_width

    @property
    def kernels(self) -> list[tuple[int, int, int]]:
        """Each basis kernel's dilation, branch and place in that branch, in the order of their weights."""
        return sorted(
            (dilation, branch, kernel)
            for branch, dilations in enumerate(self.branches)
            for kernel, dilation in enumerate(dilations)
        )


class NetworkSettings(Settings):
    """CRNN, FDY, DFD, PFD, MFD and MDFD, which differ only in their branches. The defaults are the paper's CRNN."""

    widths: tuple[Annotated[int, Field(ge=1, le=1024)], ...] = Field(
        default=(32, 64, 128, 256, 256, 256, 256), min_length=1, max_length=9
    )
    """Each block's base width. Every block halves the frequency bins."""
    channels: _Share = "1"
    """Output channels as a share of the base width: the paper's "n/8 channels"."""
    branches: str = Field(default="", max_length=500)
    """The dynamic branches in the paper's notation, such as `(1)x5+(2,3)+(2,2,3)+(2,3,3)`."""
    branch_width: _Share = "1/8"
    """One branch's channels as a share of the base width. What the branches leave is static."""
    dilate_time: bool = False
    pre_convolution: int = Field(default=0, ge=0, le=256)
    """Channels of a convolution before the first block, which is dynamic only then."""
    time_poolings: int = Field(default=2, ge=0, le=3)
    """How many of the first blocks halve the frames too."""
    gru_units: int = Field(default=256, ge=1, le=2048)
    gru_layers: int = Field(default=2, ge=1, le=8)
    block_dropout: float = Field(default=0.5, ge=0, lt=1)
    head_dropout: float = Field(default=0.5, ge=0, lt=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.time_poolings > len(self.widths):
            raise ValueError("time_poolings exceeds the number of blocks")
        if any(block.static < 0 for block in self.blocks):
            raise ValueError(f"branches {self.branches} of {self.branch_width} each exceed {self.channels} channels")
        if max(block.outputs for block in self.blocks) > 2048:
            raise ValueError("a block has more than 2,048 channels")
        return self

    @property
    def blocks(self) -> list[BlockShape]:
        branches = parse_branches(self.branches)
        blocks, inputs = [], self.pre_convolution or 1
        for index, width in enumerate(self.widths):
            dynamic = branches if index or self.pre_convolution else ()
            if index == len(self.widths) - 1:  # two bins are left, so there is nothing to dilate over
                dynamic = ((1,) * KERNELS,) * len(dynamic)
            outputs, branch_width = _share(self.channels, width), _share(self.branch_width, width) if dynamic else 0
            blocks.append(
                BlockShape(inputs, outputs, branch_width, dynamic, (2 if index < self.time_poolings else 1, 2))
            )
            inputs = outputs
        return blocks


class EncoderSettings(Settings):
    """A pretrained encoder: a built-in one, or one from Hugging Face with all that it takes to build it again."""

    name: str
    config: dict[str, Any] | None = None
    """A Hugging Face model's configuration."""
    normalize: bool = False
    """Whether a Hugging Face model reads a waveform of zero mean and unit variance."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.config is None and self.name not in BUILT_IN_ENCODERS:
            raise ValueError(f"{self.name!r} is none of {', '.join(BUILT_IN_ENCODERS)}, and has no config")
        # These cost memory and no weights, so a model's weights do not bound them.
        bands, strides = ((self.config or {}).get(name) for name in ("num_mel_bins", "conv_stride"))
        if isinstance(bands, int | float) and bands > MAX_BANDS:
            raise ValueError(f"num_mel_bins must be at most {MAX_BANDS}")
        steps = strides if isinstance(strides, list | tuple) and len(strides) <= 32 else [0]
        step = math.prod(stride if isinstance(stride, int) and stride > 0 else 0 for stride in steps)
        if strides is not None and not _SHORTEST_STEP <= step <= ENCODER_RATE:
            raise ValueError(f"conv_stride must multiply to a step of {_SHORTEST_STEP} to {ENCODER_RATE} samples")
        return self


class _Timing(NamedTuple):
    sample_rate: int
    window_samples: int
    frame_samples: int
    frames: int


class Architecture(Settings):
    """Everything about a model that is fixed before it is trained: a CRNN, pretrained parts, or both."""

    front_end: FrontEndSettings = Field(default_factory=FrontEndSettings)
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    encoders: tuple[EncoderSettings, ...] = Field(default=(), max_length=8)
    head: Literal["crnn", "field", "custom", "linear", "classifier"] = "crnn"
    """What scores the frames: the paper's CRNN, the field network, a user's own, a linear layer on pretrained vectors,
    or the `classifier` as it was published. The last two have no `front_end` or `network`."""
    classifier: ClassifierSettings | None = None
    """Under any other head, a probe of its embeddings has a say in the scores."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        blocks = len(self.network.widths)
        if self.is_field:
            self._check_field_network()
        elif self.head != "custom" and self.front_end.bands != 2**blocks:
            raise ValueError(f"{blocks} blocks need {2**blocks} mel bands, not {self.front_end.bands}")
        if self.encoders and (self.sample_rate, self.window_samples) != (ENCODER_RATE, ENCODER_WINDOW):
            raise ValueError(f"encoders need a sample_rate of {ENCODER_RATE} and window_samples of {ENCODER_WINDOW}")
        if self.is_classifier and (self.encoders or not self.classifier):
            raise ValueError("a classifier that is a model's head must be its only part")
        if self.head == "custom" and self.encoders:
            raise ValueError("a network of your own has no place for encoders, other than a classifier such as yamnet")
        if self.head == "linear" and not (self.encoders or self.classifier):
            raise ValueError("a linear head needs an encoder")
        if not self.has_crnn and (self.front_end, self.network) != (FrontEndSettings(), NetworkSettings()):
            raise ValueError("front_end and network describe a CRNN, which this model does not have")
        check_count(self._largest_layer(), MAX_LAYER_VALUES, "values in a layer for one window", "the network")
        return self

    def _check_field_network(self) -> None:
        blocks, bands = len(self.network.widths), self.front_end.bands
        if blocks < 2 or bands < 2 ** (blocks - 1):
            raise ValueError(f"the field network needs from 2 to {bands.bit_length()} widths for {bands} mel bands")
        for name in ("channels", "branches", "branch_width", "dilate_time", "pre_convolution"):
            if getattr(self.network, name) != NetworkSettings.model_fields[name].default:
                raise ValueError(f"the field network has no {name}: choose a preset of the paper's, such as small")

    def _largest_layer(self) -> int:
        frames, bins = self.front_end.frames, self.front_end.bands
        largest = frames * max(self.front_end.fft_size, bins * self.network.pre_convolution)
        for block in self.network.blocks:
            channels = block.static + KERNELS * len(block.branches) * block.branch_width
            largest = max(largest, frames * bins * channels)
            frames, bins = frames // block.pooling[0], bins // block.pooling[1]
        return largest

    @model_serializer(mode="wrap")
    def _without_absent_parts(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        absent = ["front_end", "network"] * (not self.has_crnn) + ["classifier"] * (not self.classifier)
        return {name: part for name, part in serialize(self).items() if name not in absent}

    @property
    def has_crnn(self) -> bool:
        return self.head not in ("linear", "classifier")

    @property
    def is_field(self) -> bool:
        return self.head == "field"

    @property
    def is_classifier(self) -> bool:
        return self.head == "classifier"

    @property
    def sample_rate(self) -> int:
        return self._timing.sample_rate

    @property
    def window_samples(self) -> int:
        return self._timing.window_samples

    @property
    def frame_samples(self) -> int:
        """The length of an output frame."""
        return self._timing.frame_samples

    @property
    def frames(self) -> int:
        """Output frames in a window."""
        return self._timing.frames

    @property
    def _timing(self) -> _Timing:
        front_end, poolings, classifier = self.front_end, self.network.time_poolings, self.classifier
        if self.has_crnn:
            frames = front_end.hop << poolings, front_end.frames >> poolings
            return _Timing(front_end.sample_rate, front_end.window_samples, *frames)
        if self.encoders or not classifier:
            return _Timing(ENCODER_RATE, ENCODER_WINDOW, ENCODER_FRAME, ENCODER_WINDOW // ENCODER_FRAME)
        # A probe alone hears about 10 s at a time, as the other heads do.
        spans = 1 if self.is_classifier else min(max(round(10 * classifier.sample_rate / classifier.span), 2), 64)
        window = classifier.window_samples + (spans - 1) * classifier.steps * classifier.hop
        return _Timing(classifier.sample_rate, window, classifier.hop, spans * classifier.steps)


def parse_branches(notation: str) -> tuple[Branch, ...]:
    """Branches from the paper's notation, which lists only the kernels that are dilated.

    >>> parse_branches("(1)x2+(2,3)")
    ((1, 1, 1, 1), (1, 1, 1, 1), (1, 1, 2, 3))
    """
    branches: list[Branch] = []
    for term in "".join(notation.split()).split("+") if notation.strip() else []:
        match = re.fullmatch(r"\((\d\d?(?:,\d\d?){0,3})\)(?:[x×*]([1-9]\d?))?", term)
        if not match:
            raise EarmarkError(f"{term!r} is not a branch such as (1), (2,3) or (2,3,3)x2, with at most 4 dilations")
        dilations = sorted(map(int, match[1].split(",")))
        if dilations[0] < 1 or dilations[-1] > MAX_DILATION:
            raise EarmarkError(f"the dilations of {term} must be 1 to {MAX_DILATION}")
        branches += [(1,) * (KERNELS - len(dilations)) + tuple(dilations)] * int(match[2] or 1)
    return tuple(branches)


def _share(share: str, width: int) -> int:
    channels = Fraction(share) * width
    if channels.denominator != 1:
        raise ValueError(f"{share} of {width} channels is not a whole number")
    return int(channels)
