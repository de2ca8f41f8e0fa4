"""Clips in which no class sounds, which teach a model to say "none of these"."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr
import torch
from torch import Tensor

from earmark.config.architecture import Architecture
from earmark.data.cache import CachedWindows, as_stored
from earmark.data.features import Feature
from earmark.data.noises import Scene
from earmark.data.tensors import Inputs
from earmark.nn.cpu.threads import on_each_core


@dataclass(frozen=True)
class Negatives:
    generated: Inputs
    backgrounds: CachedWindows | None
    """The user's own recordings without the sounds."""

    def draw(self, count: int, rng: np.random.Generator) -> Inputs:
        """Half of them are backgrounds, where there are any."""
        recorded = int(rng.binomial(count, 0.5)) if self.backgrounds else 0
        rows = rng.integers(max(map(len, self.generated)), size=count - recorded)
        parts = [Inputs(*(field[rows] if field.numel() else field for field in self.generated))]
        if self.backgrounds:
            parts.append(self.backgrounds.inputs(rng.integers(len(self.backgrounds), size=recorded)))
        return Inputs.join(parts)


def generated_scenes(scenes: int, architecture: Architecture, features: Sequence[Feature]) -> Inputs:
    """The same in every run."""
    computes, samples = [feature.prepare() for feature in features], architecture.window_samples
    # Where the audio holds higher frequencies only for a classifier, the scenes lie in the network's band.
    spare = (
        int(architecture.front_end.sample_rate / 2 / architecture.front_end.high_hz) if architecture.classifier else 1
    )

    def features_of(seed: int) -> list[Tensor]:
        scene = Scene(-(-samples // spare), seed).render()
        audio = torch.from_numpy(soxr.resample(scene, 1, spare)[:samples] if spare > 1 else scene)[None]
        return [as_stored(compute(audio / (2 * audio.abs().max() + 1e-10))) for compute in computes]

    fields: dict[str, list[Tensor]] = {}
    for feature, clips in zip(features, zip(*on_each_core(features_of, range(scenes)), strict=True), strict=True):
        fields.setdefault(feature.field, []).append(torch.cat(clips))
    return Inputs(**{field: torch.cat(parts, 2) for field, parts in fields.items()})
