"""A front end that suits the labelled events, so that whales, birds and bats need no settings."""

import math

import numpy as np

from earmark.audio.reading import read_audio
from earmark.config.architecture import Architecture, FrontEndSettings
from earmark.config.classifier import ClassifierSettings
from earmark.core.arrays import Floats, Ints
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.data.corpus import Corpus

RATES = (1000, 2000, 4000, 8000, 16_000, 32_000, 48_000, 96_000, 192_000, 256_000, 384_000, 500_000)
MEASURED_EVENTS = 200


def adapted(base: Architecture, corpus: Corpus) -> Architecture:
    """The preset with its rate, mel range and frame length changed as far as the events call for."""
    labels, usual = corpus.labels, base.front_end
    if not len(labels):
        return base
    native = int(np.median([corpus.headers[labels.recordings[owner]].sample_rate for owner in labels.owners]))
    rate, low_hz = min(usual.sample_rate, native), 0.0
    if (band := _band(labels, native if native > usual.sample_rate else None)) is not None:
        low, high = band
        # Everyday sounds hiss above 8 kHz too, but only those that lie mostly there need another rate.
        if base.is_field and high < rate / 16:  # faint parts far above a sound's power may be what tells it apart
            high = (_band(labels, native, by_power=False) or band)[1]
        if (low + high) / 2 > 0.3 * rate or high < rate / 16:
            rate = min(next((rate for rate in RATES if rate / 2 >= 1.15 * high), native), native)
        low_hz = round(low / 2, -2) if 2000 <= low < rate / 2 else 0.0

    # The briefest class should span about two frames or more, and the longest frames are four times the usual.
    frame = base.frame_samples / base.sample_rate
    brief = float(_lengths(labels, 0.25).min())
    frame = min(frame, brief / 2) if brief < 64 * frame else min(4 * frame, brief / 32)
    if base.is_field:  # it is fast enough for the usual event to have four
        frame = min(frame, float(np.quantile((labels.offsets - labels.onsets).clip(min=1e-4), 0.25)) / 4)
    hops_per_frame = base.frame_samples // usual.hop
    hop = max(2 ** round(math.log2(frame * rate / hops_per_frame)), 16)
    front_end = FrontEndSettings(
        sample_rate=rate,
        window_samples=usual.window_samples * hop // usual.hop,
        fft_size=int(np.clip(usual.fft_size * hop // usual.hop, 4 * usual.bands, 8192)),
        hop=hop,
        bands=usual.bands,
        low_hz=low_hz,
        high_hz=rate / 2,
    )
    return base.model_copy(update={"front_end": front_end})


def with_room_for(classifier: ClassifierSettings, base: Architecture, corpus: Corpus) -> Architecture:
    """The same spectrogram, of windows that hold the classifier's own, at a rate that holds what it hears."""
    usual, highest = base.front_end, max(header.sample_rate for header in corpus.headers.values())
    factor = min(classifier.sample_rate // usual.sample_rate, -(-highest // usual.sample_rate), 2**15 // usual.fft_size)
    hops = min(classifier.window_samples / classifier.sample_rate * usual.sample_rate / usual.hop, 8191)
    sizes = usual.model_dump(include={"sample_rate", "fft_size", "hop"})
    sizes["window_samples"] = max(usual.window_samples, math.ceil(hops * usual.hop))
    front_end = usual.model_copy(update={name: size * max(factor, 1) for name, size in sizes.items()})
    return base.model_copy(update={"front_end": front_end})


def step_grid(labels: Events, architecture: Architecture) -> tuple[float, ...] | None:
    """Values of τ, in even numbers of frames, from two frames to about the longest class's usual length."""
    if not len(labels):
        return None
    frame = architecture.frame_samples / architecture.sample_rate
    longest = np.clip(_lengths(labels, 0.5).max() / 2 / frame, 10, 60)
    return tuple(round(2 * frame * int(pairs), 6) for pairs in np.unique(np.geomspace(1, longest / 2, 8).round()))


def _lengths(labels: Events, quantile: float) -> Floats:
    """Per class that has events."""
    lengths = (labels.offsets - labels.onsets).clip(min=1e-4)
    return np.array([np.quantile(lengths[labels.labels == label], quantile) for label in np.unique(labels.labels)])


def _band(labels: Events, measuring_rate: int | None, *, by_power: bool = True) -> tuple[float, float] | None:
    """The frequencies that hold all classes."""
    bands = class_bands(labels, measuring_rate, by_power=by_power).values()
    return (min(low for low, _ in bands), max(high for _, high in bands)) if bands else None


def class_bands(labels: Events, measuring_rate: int | None, *, by_power: bool = True) -> dict[str, tuple[float, float]]:
    """The frequencies that hold each class, by the labels or else by the audio."""
    bands = np.full((len(labels), 2), np.nan)
    if labels.low_hz is not None and labels.high_hz is not None:
        bands = np.stack([labels.low_hz, labels.high_hz], axis=1)
    classes, owners, per_class = np.unique(labels.labels), labels.owners, {}
    for label in classes:
        rows: Ints = np.flatnonzero(labels.labels == label)
        if np.isnan(bands[rows]).any(axis=1).all() and measuring_rate:
            for row in np.random.default_rng(0).permutation(rows)[: max(MEASURED_EVENTS // len(classes), 2)].tolist():
                path = labels.recordings[owners[row]]
                bands[row] = _measured_band(path, labels.onsets[row], labels.offsets[row], measuring_rate, by_power)
        if len(known := bands[rows][~np.isnan(bands[rows]).any(axis=1)]):
            low, high = np.quantile(known[:, 0], 0.25), np.quantile(known[:, 1], 0.75)
            per_class[labels.classes[label]] = max(float(low), 0), max(float(high), 0)
    return per_class


def _measured_band(path: str, onset: float, offset: float, rate: int, by_power: bool) -> tuple[float, float]:
    """Nine tenths of where an event stands out from the second before and after it, by power or else by width."""
    size, start, offset = 256, max(onset - 1, 0), min(offset, onset + 2)
    try:
        audio = read_audio(path, sample_rate=rate, start=start, stop=offset + 1)
    except EarmarkError:
        return np.nan, np.nan
    frames = audio[: len(audio) // size * size].reshape(-1, size)
    power = np.abs(np.fft.rfft(frames * np.hanning(size))) ** 2
    event = power[int((onset - start) * rate / size) : math.ceil((offset - start) * rate / size)]
    if not len(event):
        return np.nan, np.nan
    # Well above the floor, or the mere flutter of a loud rumble would outweigh a faint call.
    floor = np.median(power, axis=0)
    excess = np.where(event.mean(axis=0) > 10 * floor, event.mean(axis=0) if by_power else 1, 0).cumsum()
    if not excess[-1]:
        return np.nan, np.nan
    low, high = np.searchsorted(excess, excess[-1] * np.array([0.05, 0.95])) * rate / size
    return low, high + rate / size
