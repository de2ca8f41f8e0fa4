"""Clips in which no class sounds, which teach a model to say "none of these"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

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

    @classmethod
    def of(cls, scenes: int, samples: int, features: Sequence[Feature], backgrounds: CachedWindows | None) -> Self:
        """The same scenes of `samples` samples in every run."""
        computes = [feature.prepare() for feature in features]

        def features_of(seed: int) -> list[Tensor]:
            audio = torch.from_numpy(Scene(samples, seed).render())[None]
            return [as_stored(compute(audio / (2 * audio.abs().max() + 1e-10))) for compute in computes]

        fields: dict[str, list[Tensor]] = {}
        for feature, clips in zip(features, zip(*on_each_core(features_of, range(scenes)), strict=True), strict=True):
            fields.setdefault(feature.field, []).append(torch.cat(clips))
        return cls(Inputs(**{field: torch.cat(parts, 2) for field, parts in fields.items()}), backgrounds)

    def draw(self, count: int, rng: np.random.Generator) -> Inputs:
        """Half of them are backgrounds, where there are any."""
        recorded = int(rng.binomial(count, 0.5)) if self.backgrounds else 0
        rows = rng.integers(max(map(len, self.generated)), size=count - recorded)
        parts = [Inputs(*(field[rows] if field.numel() else field for field in self.generated))]
        if self.backgrounds:
            parts.append(self.backgrounds.inputs(rng.integers(len(self.backgrounds), size=recorded)))
        return Inputs.join(parts)
