"""From a recipe's sources to cached windows for training, validation and test."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from earmark.core.errors import EarmarkError, some_of
from earmark.formats.architecture import Architecture
from earmark.nn.presets import preset
from earmark.training.adaptation import adapted, step_grid
from earmark.training.cache import Cached, audio_fingerprint, bytes_per_window
from earmark.training.corpus import Corpus, read_corpora
from earmark.training.recipe import Recipe
from earmark.training.selection import hold_out, sample
from earmark.training.validation import HeldOut
from earmark.training.windows import Kind, Windows

log = logging.getLogger(__name__)

WINDOWS_PER_MINUTE = 300
"""Of each kind, under a time limit on the CPU: about what training can draw a few times."""


@dataclass(frozen=True)
class Dataset:
    training: Cached
    validation: HeldOut
    test: HeldOut | None
    step_grid: tuple[float, ...] | None

    @classmethod
    def of(cls, recipe: Recipe, device: torch.device, cache: Path) -> "Dataset":
        corpora = read_corpora(recipe)
        corpus = corpora["train"].fit_for_training()
        if not (classes := corpus.labels.classes):
            raise EarmarkError("the labels hold no events and no tags, so there is nothing to learn")
        base = preset(recipe.preset or ("pfd" if device.type == "cuda" else "small"))
        architecture = recipe.architecture(adapted(base, corpus) if recipe.adapt else base)
        steps = step_grid(corpus.labels, architecture) if recipe.adapt else None
        _describe(architecture, steps)

        training = Windows.of(corpus.labels, architecture)
        held = {role: _held_windows(corpora[role], corpus, architecture) for role in corpora if role != "train"}
        if "validation" not in held:
            training, held["validation"] = hold_out(training)
        limits = [
            len(training),
            len(training),
            int(recipe.training.unlabelled_gb * 1e9 / bytes_per_window(architecture)),
        ]
        if minutes := recipe.training.minutes:
            in_time = int(minutes * WINDOWS_PER_MINUTE * (1 if device.type == "cpu" else 10)) + 10
            limits = [min(limit, in_time) for limit in limits]
            held["validation"] = held["validation"][sample(held["validation"], max(in_time // 4, 100))]
        keep = np.zeros(len(training), bool)
        for kind, limit in zip(Kind, limits, strict=True):
            if recipe.training.batch[kind]:
                own = training.kinds == kind
                keep[own] = sample(training[own], limit)
        counts = np.bincount(training.kinds[keep], minlength=len(Kind))
        log.info(
            "%d classes. Windows: %d strongly labelled, %d weakly, %d unlabelled (%d more unused), %d held out.",
            len(classes), *counts, (~keep).sum(), len(held["validation"]),
        )  # fmt: skip
        cached = {role: HeldOut(Cached.of(windows, cache)) for role, windows in held.items()}
        return cls(Cached.of(training[keep], cache), cached["validation"], cached.get("test"), steps)

    def fingerprint(self, recipe: Recipe) -> str:
        """Changes with anything that changes what a run learns."""
        # Only what differs from the defaults, so that a release that adds a setting can go on with an older run.
        ignored = {"data": True, "training": {"checkpoint_seconds"}}
        digest = hashlib.sha256(recipe.model_dump_json(exclude=ignored, exclude_defaults=True).encode())  # type: ignore
        for windows in (self.training.windows, self.validation.data.windows):
            labels = windows.labels
            tags = [(name, sorted(own)) for name, own in labels.tags.items()]
            digest.update(
                repr((audio_fingerprint(windows), labels.classes, list(labels), labels.reviewed, tags)).encode()
            )
        return digest.hexdigest()


def _held_windows(corpus: Corpus, training: Corpus, architecture: Architecture) -> Windows:
    labels, classes = corpus.fit_for_training().labels, training.labels.classes
    if not labels.classes:
        raise EarmarkError("validation and test data need labels")
    if both := sorted(set(labels.recordings) & set(training.labels.recordings)):
        raise EarmarkError(f"{len(both)} recordings are both trained on and held out: {some_of(both, 3)}")
    if unknown := [name for name in labels.classes if name not in classes]:
        raise EarmarkError(f"held-out labels have classes that the training labels lack: {some_of(unknown)}")
    windows = Windows.of(labels.with_classes(classes), architecture)
    return windows[windows.kinds == (Kind.STRONG if len(labels) else Kind.WEAK)]


def _describe(architecture: Architecture, steps: tuple[float, ...] | None) -> None:
    settings, rate = architecture.front_end, architecture.sample_rate
    log.info(
        "Sample rate %d Hz, %d mel bands from %g to %g Hz, frames of %.3g ms, windows of %.3g s.",
        rate, settings.bands, settings.low_hz, settings.high_hz,
        1000 * architecture.frame_samples / rate, architecture.window_samples / rate,
    )  # fmt: skip
    if steps:
        log.info("τ will be chosen from %s s.", ", ".join(f"{step:.3g}" for step in steps))
