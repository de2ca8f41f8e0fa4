"""How many windows fit a run's disk space and time."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch

from earmark.core.arrays import Ints
from earmark.core.files import atomic
from earmark.data.features import Feature, PretrainedEncoder, embeddings_of, seconds_per_window
from earmark.data.selection import sample
from earmark.data.windows import LabelKind, Windows
from earmark.training.recipe import Training

WINDOWS_PER_MINUTE, FIELD_WINDOWS_PER_MINUTE = 300, 2000
"""Of each kind, under a time limit on the CPU: about what training can draw a few times."""
ENCODING_SHARE = 1 / 3
"""Of a time limit, what encoders may take to fill the cache and to validate."""
FEWEST = 4


class EncodingTime(NamedTuple):
    """The seconds that a window takes in the frozen encoders and the classifier, and in those that are fine-tuned."""

    frozen: float = 0.0
    tuned: float = 0.0

    @classmethod
    def of(
        cls,
        encoders: Sequence[PretrainedEncoder],
        heard: Sequence[Feature],
        samples: int,
        device: torch.device,
        cache: Path,
    ) -> Self:
        """Measured once and kept in the cache, since a resumed run must choose the same windows."""
        features = [(pretrained.frozen, embeddings_of(pretrained, 1, device)) for pretrained in encoders]
        seconds = {True: 0.0, False: 0.0}
        for frozen, feature in [*features, *((True, feature) for feature in heard)]:
            path = cache / f"{feature.suffix.split('-')[1]}-{device.type}.seconds"
            if not path.exists():
                with atomic(path) as draft:
                    draft.write_text(repr(seconds_per_window(feature, samples, device)))
            seconds[frozen] += float(path.read_text())
        return cls(seconds[True], seconds[False])


def within_budget(
    training: Windows,
    validation: Windows,
    settings: Training,
    *,
    window_bytes: int,
    on_cpu: bool,
    encoding: EncodingTime,
) -> tuple[Windows, Windows]:
    """The training and validation windows to cache."""
    limits: Ints = np.bincount(training.kinds, minlength=len(LabelKind)) * (np.array(settings.batch) > 0)
    limits[LabelKind.UNLABELLED] = min(limits[LabelKind.UNLABELLED], int(settings.unlabelled_gb * 1e9 / window_bytes))
    if settings.minutes:
        per_minute = FIELD_WINDOWS_PER_MINUTE if training.architecture.is_field else WINDOWS_PER_MINUTE
        in_time = int(settings.minutes * per_minute * (1 if on_cpu else 10)) + 10
        limits, validating = limits.clip(max=in_time), min(len(validation), max(in_time // 4, 100))
        seconds = 60 * settings.minutes * ENCODING_SHARE
        # Student and teacher are measured at each validation, and the better one once more.
        if each := encoding.frozen + encoding.tuned * (2 * settings.validations + 1):
            validating = min(validating, max(int(seconds / (4 if encoding.frozen else 2) / each), FEWEST))
        if encoding.frozen:
            limits = _labelled_first(limits, max(int((seconds - validating * each) / encoding.frozen), FEWEST))
        validation = validation[sample(validation, validating)]
    keep = np.zeros(len(training), bool)
    for kind, limit in zip(LabelKind, limits, strict=True):
        keep[training.kinds == kind] = sample(training[training.kinds == kind], limit)
    return training[keep], validation


def _labelled_first(limits: Ints, total: int) -> Ints:
    labelled = limits[: LabelKind.UNLABELLED]
    labelled = np.ceil(labelled * min(total / max(int(labelled.sum()), 1), 1)).astype(np.int64)
    return np.append(labelled, np.clip(total - labelled.sum(), 0, limits[LabelKind.UNLABELLED]))
