"""From a recipe's sources to cached windows for training, validation and test."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earmark.config.architecture import Architecture
from earmark.config.presets import preset
from earmark.core.errors import EarmarkError, some_of
from earmark.data.adaptation import adapted, step_grid
from earmark.data.cache import CachedWindows, audio_fingerprint
from earmark.data.corpus import Corpus, read_corpora
from earmark.data.features import features_for
from earmark.data.selection import hold_out, signatures
from earmark.data.windows import LabelKind, Windows
from earmark.training.budget import EncodingTime, within_budget
from earmark.training.distributed import Processes
from earmark.training.recipe import Recipe
from earmark.training.starting_point import StartingPoint
from earmark.training.validation import HeldOut

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    training: CachedWindows
    validation: HeldOut
    test: HeldOut | None
    step_grid: tuple[float, ...] | None
    start: StartingPoint
    trained_on: frozenset[str]
    """The `signatures` of what the model will have heard, which a run that starts from it must not hold out."""

    @classmethod
    def of(cls, recipe: Recipe, start: StartingPoint, processes: Processes, cache: Path) -> "Dataset":
        corpora, device = read_corpora(recipe.data.values()), processes.device
        corpus = corpora["train"].fit_for_training()
        if not (classes := corpus.labels.classes):
            raise EarmarkError("the labels hold no events and no tags, so there is nothing to learn")
        if always := corpus.never_absent():
            raise EarmarkError(
                f"the labels never say where {some_of(always)} is absent, so a model would hear it everywhere.\n"
                "Reject some boxes too, or add a recording that is labelled in full (an empty label file will do)."
            )
        architecture = _architecture(recipe, start, corpus, "pfd" if device.type == "cuda" else "small")
        steps = step_grid(corpus.labels, architecture) if recipe.adapt else None
        _describe(architecture, steps)

        available = Windows.of(corpus.labels, architecture)
        held = {role: _held_windows(corpora[role], corpus, architecture) for role in corpora if role != "train"}
        heard = frozenset(start.model.provenance.get("trained_on", "").split() if start.model else ())
        if "validation" not in held:
            known = signatures(available)
            available, held["validation"] = hold_out(available, known, heard)
            heard |= {known[owner] for owner in np.unique(available.owners) if owner in known}
        if "test" in held and not all(len(windows.labels) for windows in held.values()):
            raise EarmarkError("figures on test data need timed labels, there and in the validation data")

        features, timed = (
            features_for(architecture, start.encoders, device),
            recipe.training.minutes and processes.is_main,
        )
        training, held["validation"] = within_budget(
            available,
            held["validation"],
            recipe.training,
            window_bytes=sum(feature.bytes_per_window for feature in features),
            on_cpu=device.type == "cpu",
            encoding=processes.gather(EncodingTime.of(start.encoders, device, cache) if timed else EncodingTime())[0],
        )
        counts = np.bincount(training.kinds, minlength=len(LabelKind))
        log.info(
            "%d classes. Windows: %d strongly labelled, %d weakly, %d unlabelled (%d more unused), %d held out.",
            len(classes), *counts, len(available) - len(training), len(held["validation"]),
        )  # fmt: skip
        with processes.one_per_machine_first():
            cached = {role: HeldOut(CachedWindows.of(windows, features, cache)) for role, windows in held.items()}
            data = CachedWindows.of(training, features, cache)
        return cls(data, cached["validation"], cached.get("test"), steps, start, heard)

    def fingerprint(self, recipe: Recipe) -> str:
        """Changes with anything that changes what a run learns."""
        # Only what differs from the defaults, so that a release that adds a setting can go on with an older run.
        ignored = {"data": True, "encoders": True, "training": {"checkpoint_seconds"}}
        digest = hashlib.sha256(recipe.model_dump_json(exclude=ignored, exclude_defaults=True).encode())  # type: ignore
        digest.update(self.start.fingerprint.encode())
        for windows in (self.training.windows, self.validation.data.windows):
            labels = windows.labels
            tags = [(name, sorted(classes)) for name, classes in labels.tags.items()]
            digest.update(
                repr((audio_fingerprint(windows), labels.classes, list(labels), labels.reviewed, tags)).encode()
            )
        return digest.hexdigest()


def _architecture(recipe: Recipe, start: StartingPoint, corpus: Corpus, default_preset: str) -> Architecture:
    base = preset(recipe.preset or default_preset)
    suiting = adapted(base, corpus) if recipe.adapt else base
    if not (start.model or start.encoders):
        return recipe.architecture(suiting)
    architecture = start.architecture(recipe, base)  # pretrained weights fit only their own front end
    highest = architecture.sample_rate / 2
    if suiting.sample_rate > max(architecture.sample_rate, base.sample_rate):
        cause = f"above the {highest:g} Hz that the pretrained network hears"
        if 2 * suiting.front_end.low_hz >= highest:
            raise EarmarkError(f"the events lie {cause}: train without --from and --encoders")
        log.warning("Much of the events lies %s. A run without --from and --encoders would hear it.", cause)
    return architecture


def _held_windows(corpus: Corpus, training: Corpus, architecture: Architecture) -> Windows:
    labels, classes = corpus.fit_for_training().labels, training.labels.classes
    if not labels.classes:
        raise EarmarkError("validation and test data need labels")
    if both := sorted(set(labels.recordings) & set(training.labels.recordings)):
        raise EarmarkError(f"{len(both)} recordings are both trained on and held out: {some_of(both, 3)}")
    if unknown := [name for name in labels.classes if name not in classes]:
        raise EarmarkError(f"held-out labels have classes that the training labels lack: {some_of(unknown)}")
    windows = Windows.of(labels.with_classes(classes), architecture)
    return windows[windows.kinds == (LabelKind.STRONG if len(labels) else LabelKind.WEAK)]


def _describe(architecture: Architecture, steps: tuple[float, ...] | None) -> None:
    settings, rate = architecture.front_end, architecture.sample_rate
    bands = f"{settings.bands} mel bands from {settings.low_hz:g} to {settings.high_hz:g} Hz"
    sources = [bands] * architecture.has_crnn + [f"the encoder {encoder.name}" for encoder in architecture.encoders]
    log.info(
        "Sample rate %d Hz, %s, frames of %.3g ms, windows of %.3g s.",
        rate, ", ".join(sources), 1000 * architecture.frame_samples / rate, architecture.window_samples / rate,
    )  # fmt: skip
    if steps:
        log.info("τ will be chosen from %s s.", ", ".join(f"{step:.3g}" for step in steps))
