"""Google's YAMNet, in the 8-bit form that it publishes for Coral's boards, and boxing settings for it."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from earmark.core.errors import EarmarkError
from earmark.formats.classes import read_classes
from earmark.models.downloads import fetch

if TYPE_CHECKING:
    from earmark.postprocessing.params import Params

NAME = "yamnet"
URL = (
    "https://raw.githubusercontent.com/google-coral/coralmicro/c9f665b0a8b973d35cb9d383b3e92e9f14b4dd72"
    "/models/yamnet_spectra_in.tflite"
)
SHA256 = "0a266465c46718f3fcc4137366be82882a8c93bfcc4f0278581a11d11dddcdf9"
CLASS_LIST = (
    "https://raw.githubusercontent.com/tensorflow/models/d318246cb23c77a401624f85a7607fba964769c1"
    "/research/audioset/yamnet/yamnet_class_map.csv"
)
CLASS_LIST_SHA256 = "cdf24d193e196d9e95912a2667051ae203e92a2ba09449218ccb40ef787c6df2"
CLASS_COUNT, BYTES, LICENCE = 521, 4_047_424, "Apache-2.0"


def fetch_classes() -> tuple[str, ...]:
    return fetch(CLASS_LIST, lambda path: read_classes(checked(path, CLASS_LIST_SHA256)), CLASS_LIST_SHA256)


def checked(path: Path, sha256: str | None = None) -> Path:
    """Also where a user put the file into the cache."""
    if hashlib.sha256(path.read_bytes()).hexdigest() != (sha256 := sha256 or SHA256):
        raise EarmarkError(f"the SHA-256 of {path} is not {sha256}")
    return path


def params_for(classes: Sequence[str]) -> "Params":
    """Its scores for a steady sound waver, so a box goes on through deep dips. Quiet and rooms are no events."""
    from earmark.postprocessing.params import Params

    thresholds = tuple(1.0 if name.startswith(("Silence", "Inside, ", "Outside, ")) else 0.3 for name in classes)
    return replace(Params.default(classes, method="peaks", settings={"share": 0.2}), thresholds=thresholds)
