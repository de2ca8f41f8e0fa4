"""Some features of all the audio of a run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from earmark.config.architecture import Architecture
from earmark.data.cache import CachedWindows
from earmark.data.features import Feature
from earmark.data.negatives import generated_scenes
from earmark.data.tensors import Inputs
from earmark.data.windows import Windows


class StoredFeatures(NamedTuple):
    parts: Mapping[str, CachedWindows]
    """By role, for the roles that have any windows."""
    scenes: Inputs
    """The generated negatives."""

    @classmethod
    def of(
        cls,
        parts: Mapping[str, Windows | None],
        scenes: int,
        architecture: Architecture,
        features: Sequence[Feature],
        cache: Path,
    ) -> Self:
        cached = {role: CachedWindows.of(windows, features, cache) for role, windows in parts.items() if windows}
        return cls(cached, generated_scenes(scenes, architecture, features) if scenes and features else Inputs())
