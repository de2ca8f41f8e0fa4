"""From a recipe's sources to cached windows for training, validation and test."""

import hashlib
import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from earmark.config.architecture import Architecture
from earmark.config.presets import preset
from earmark.core.errors import EarmarkError, some_of
from earmark.core.events import count_examples
from earmark.data.adaptation import adapted, class_bands, step_grid, with_room_for
from earmark.data.cache import CachedWindows, audio_fingerprint
from earmark.data.corpus import Corpus, read_corpora
from earmark.data.features import features_for
from earmark.data.negatives import Negatives
from earmark.data.selection import hold_out, sample, signatures
from earmark.data.stored import StoredFeatures
from earmark.data.windows import LabelKind, Windows
from earmark.nn.classifiers.probe import Probe
from earmark.training.budget import EncodingTime, within_budget
from earmark.training.distributed import Processes
from earmark.training.probing import heard_feature, with_opinions
from earmark.training.recipe import FEW_LABELS, FEW_LABELS_DEFAULTS, MANY_LABELS_DEFAULTS, Recipe, Training
from earmark.training.starting_point import StartingPoint
from earmark.training.validation import HeldOut

log = logging.getLogger(__name__)

_HELD = {"validation", "test"}
GENERATED_NEGATIVES = 400
_COSTLY_NEGATIVES = 16
"""An encoder takes long over each."""


@dataclass(frozen=True)
class Dataset:
    recipe: Recipe
    """With the defaults that suit these labels."""
    training: CachedWindows
    validation: HeldOut | None
    """None where the labels are too few to hold any out."""
    everything: CachedWindows | None
    """The training and validation windows, where the end of the run learns from both."""
    negatives: Negatives | None
    test: HeldOut | None
    step_grid: tuple[float, ...] | None
    start: StartingPoint
    trained_on: frozenset[str]
    """The `signatures` of what the model will have heard, which a run that starts from it must not hold out."""
    validation_is_new: bool
    """Whether the starting model has heard none of it."""
    bands: dict[str, tuple[float, float]]
    probe: Probe | None = None
    """The classifier's, fitted to all labels."""
    earlier_validation: HeldOut | None = None
    """The held-out windows as the starting model hears them, if that has a probe of its own."""

    @classmethod
    def of(cls, recipe: Recipe, start: StartingPoint, processes: Processes, cache: Path) -> "Dataset":
        corpora, device = read_corpora(recipe.data.values()), processes.device
        corpus = _learnable(corpora["train"])
        architecture = _architecture(recipe, start, corpus, recipe.default_preset(device.type))
        steps = step_grid(corpus.labels, architecture) if recipe.adapt else None
        _describe(architecture, steps)
        if architecture.is_field:
            few = count_examples(corpus.labels).sum() < FEW_LABELS
            recipe = recipe.with_defaults(FEW_LABELS_DEFAULTS if few else MANY_LABELS_DEFAULTS)
        if architecture.classifier and architecture.has_crnn:  # its window may be longer than the events call for
            usual = preset("field")
            crop = recipe.augmentation.crop * min(usual.frames / architecture.frames, 1)
            recipe = recipe.with_defaults({"augmentation": {"crop": max(crop, 0.1)}})
        settings = recipe.training

        available = Windows.of(corpus.labels, architecture)
        held = {role: _held_windows(corpora[role], corpus, architecture) for role in corpora.keys() & _HELD}
        heard = frozenset(start.model.provenance.get("trained_on", "").split() if start.model else ())
        known = {} if "validation" in held else signatures(available)
        if "validation" not in held:
            available, held["validation"] = hold_out(available, known, heard, sparing=settings.all_labels > 0)
        if "test" in held and not all(len(windows) and len(windows.labels) for windows in held.values()):
            raise EarmarkError("figures on test data need timed labels, there and in the validation data")
        backgrounds = _backgrounds(corpora.get("background"), corpus, architecture, settings)

        features = features_for(architecture, start.encoders, device)
        blank = start.probe(architecture, corpus.labels.classes)
        by_classifier = [heard_feature(blank)] if blank else []
        encoding = EncodingTime()
        if settings.minutes and processes.is_main:
            encoding = EncodingTime.of(start.encoders, by_classifier, architecture.window_samples, device, cache)
        budget = partial(
            within_budget,
            settings=settings,
            window_bytes=sum(feature.bytes_per_window for feature in features + by_classifier),
            on_cpu=device.type == "cpu",
            encoding=processes.gather(encoding)[0],
        )
        training, validation = budget(available, held["validation"])
        counts = np.bincount(training.kinds, minlength=len(LabelKind))
        log.info(
            "%d classes. Windows: %d strongly labelled, %d weakly, %d unlabelled (%d more unused), %d held out.",
            len(corpus.labels.classes), *counts, len(available) - len(training), len(validation),
        )  # fmt: skip
        joined = bool(known and len(validation) and settings.all_labels)
        learned = training.union(validation) if joined else training
        parts = {"train": learned, "background": backgrounds, "test": held.get("test")}
        parts["validation"] = None if joined else validation
        scenes = _COSTLY_NEGATIVES if start.encoders else GENERATED_NEGATIVES // (4 if blank else 1)
        scenes = (scenes if start.encoders else min(scenes, settings.most_negatives)) if settings.negatives else 0
        with processes.one_per_machine_first():
            stored = StoredFeatures.of(parts, scenes, architecture, features, cache)
            by_probe = StoredFeatures.of(parts, scenes, architecture, by_classifier, cache) if blank else None
        probe = earlier = None
        if blank and by_probe:
            role = "train" if joined else "validation"
            if (probes := start.inherited_probe(blank, corpus.labels.classes)) and len(validation):
                earlier = HeldOut(probes.added(stored.parts[role], by_probe.parts[role]).among(validation))
            stored, probe = with_opinions(stored, by_probe, blank)
        data = stored.parts["train"]
        validating = data.among(validation) if joined else stored.parts.get("validation")
        return cls(
            recipe=recipe,
            training=data.among(training),
            validation=HeldOut(validating, settings.metric) if validating else None,
            everything=data if joined else None,
            negatives=Negatives(stored.scenes, stored.parts.get("background")) if scenes else None,
            test=HeldOut(stored.parts["test"]) if "test" in stored.parts else None,
            step_grid=steps,
            start=start,
            trained_on=heard | {known[owner] for owner in np.unique(learned.owners) if owner in known},
            validation_is_new=bool(start.model) and heard.isdisjoint(signatures(validation).values()),
            bands=class_bands(corpus.labels, architecture.sample_rate),
            probe=probe,
            earlier_validation=earlier,
        )

    def fingerprint(self, recipe: Recipe) -> str:
        """Changes with anything that changes what a run learns."""
        # Only what differs from the defaults, so that a release that adds a setting can go on with an older run.
        ignored = {"data": True, "encoders": True, "training": {"checkpoint_seconds"}}
        digest = hashlib.sha256(recipe.model_dump_json(exclude=ignored, exclude_defaults=True).encode())  # type: ignore
        digest.update(self.start.fingerprint.encode())
        parts = self.training, self.validation and self.validation.data, self.negatives and self.negatives.backgrounds
        for windows in (part.windows for part in parts if part):
            labels = windows.labels
            tags = [(name, sorted(classes)) for name, classes in labels.tags.items()]
            digest.update(
                repr((audio_fingerprint(windows), labels.classes, list(labels), labels.reviewed, tags)).encode()
            )
        return digest.hexdigest()


def _learnable(corpus: Corpus) -> Corpus:
    if not corpus.fit_for_training().labels.classes:
        raise EarmarkError("the labels hold no events and no tags, so there is nothing to learn")
    if always := corpus.never_absent():
        raise EarmarkError(
            f"the labels never say where {some_of(always)} is absent, so a model would hear it everywhere.\n"
            "Reject some boxes too, or add a recording that is labelled in full (an empty label file will do)."
        )
    return corpus


def _backgrounds(
    corpus: Corpus | None, labelled: Corpus, architecture: Architecture, settings: Training
) -> Windows | None:
    if corpus is None:
        return None
    if not settings.negatives:
        raise EarmarkError("backgrounds are drawn as negatives, so training.negatives must be 1 or more")
    labels = corpus.fit_for_training().labels
    if not labels.recordings:
        raise EarmarkError("none of the backgrounds can be read")
    sounding = {event.filename for part in (labelled.labels, labels) for event in part}
    sounding.update(name for part in (labelled.labels, labels) for name, tags in part.tags.items() if tags)
    if both := sorted(sounding.intersection(labels.recordings)):
        raise EarmarkError(f"backgrounds must be free of the sounds, but some are labelled in {some_of(both, 3)}")
    windows = Windows.of(labels, architecture)
    most = settings.most_negatives // (4 if architecture.classifier else 1) + bool(architecture.classifier)
    most = _COSTLY_NEGATIVES * 4 if architecture.encoders else most
    return windows[sample(windows, most)]


def _architecture(recipe: Recipe, start: StartingPoint, corpus: Corpus, default_preset: str) -> Architecture:
    base = preset(recipe.preset or default_preset)
    suiting = adapted(base, corpus) if recipe.adapt else base
    if start.has_crnn and not (start.model or start.encoders):
        fresh = start.architecture(recipe, suiting)
        return with_room_for(fresh.classifier, fresh, corpus) if fresh.classifier else fresh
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
    sources += ["a classifier"] * bool(architecture.classifier)
    log.info(
        "Sample rate %d Hz, %s, frames of %.3g ms, windows of %.3g s.",
        rate, ", ".join(sources), 1000 * architecture.frame_samples / rate, architecture.window_samples / rate,
    )  # fmt: skip
    if steps:
        log.info("τ will be chosen from %s s.", ", ".join(f"{step:.3g}" for step in steps))
