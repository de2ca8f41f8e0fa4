"""Generated sound in which no class sounds: weather, machines, crackle, whistles and near-silence.

People label the stretches that hold their sounds, and then search whole seasons. These stand for the rest.
"""

from collections.abc import Callable

import numpy as np
import torch

from earmark.core.arrays import Floats

_HOPS = 312
"""A scene's rhythms are counted in this many parts of it, so that they suit a window of any length."""


class Scene:
    """One window of random sound. Frequencies are shares of the sample rate, so it suits whales and bats alike."""

    def __init__(self, samples: int, seed: int) -> None:
        self.samples, self.rng = samples, np.random.default_rng([seed, samples])
        self.hop = samples / _HOPS

    def render(self) -> Floats:
        kind = self.rng.random()
        if kind < 0.1:
            sound = self._near_silence()
            return sound if kind < 0.05 else self._compressed(sound)
        return self._compressed(self._layers()) if kind < 0.15 else self._layers()

    def _layers(self) -> Floats:
        rng = self.rng
        layers: list[Callable[[], Floats]] = [self._gusts, self._clicks, self._hum, self._calls, self._bursts]
        sound = self._coloured(self._white())
        for layer in rng.choice(len(layers), rng.choice(4, p=[0.1, 0.45, 0.3, 0.15]), p=[0.3, 0.25, 0.1, 0.2, 0.15]):
            sound += _unit(layers[layer]()) * 10 ** (rng.uniform(-8, 35) / 20)
        return _unit(_unit(sound) + self._white() * 10 ** (rng.uniform(-80, -30) / 20))  # a recorder's own hiss

    def _compressed(self, sound: Floats) -> Floats:
        """As MP3 and its like leave a faint sound: with holes where its spectrum was weakest."""
        size = int(np.clip(self._between(0.5, 4) * self.hop, 16, self.samples / 2)) // 2 * 2
        window = torch.hann_window(size)
        spectra = torch.stft(torch.from_numpy(sound), size, size // 2, window=window, return_complex=True)
        levels = spectra.abs()
        spectra *= levels > levels.mean(1, keepdim=True) * self.rng.uniform(0.8, 2.2)
        return _unit(torch.istft(spectra, size, size // 2, window=window, length=self.samples).numpy())

    def _near_silence(self) -> Floats:
        """What is left when a signal is smaller than one step of its samples, perhaps on an offset."""
        rng = self.rng
        steps = np.round(self._white() * self._between(0.13, 2) + rng.choice([0, 0, rng.uniform(-3, 3)]))
        return _unit(steps)

    def _gusts(self) -> Floats:
        """Wind, waves and traffic: noise that swells, slowly or fast."""
        depth_db, period = self.rng.uniform(2, 14), self._between(2, 150)
        return self._coloured(self._white()) * _gain(self._wander(period) * depth_db)

    def _clicks(self) -> Floats:
        """Drops, crackle, steps and ticks: impulses, at random or in time, that ring."""
        rng, impulses = self.rng, np.zeros(self.samples, np.float32)
        count, regular = int(self._between(1, 600)), rng.random() < 0.3
        times = (np.arange(count) + rng.random()) / count if regular else rng.random(count)
        impulses[(times * (self.samples - 1)).astype(int)] = rng.lognormal(0, 0.1 if regular else 1, count)
        decay = np.exp(-np.arange(self.samples, dtype=np.float32) / (self._between(0.03, 6) * self.hop)).round(6)
        return self._coloured(impulses, ringing=self._white() * decay)

    def _bursts(self) -> Floats:
        """Rustles and knocks: noise that is switched on and off."""
        return self._coloured(self._white()) * self._gate(self._between(1, 60))

    def _hum(self) -> Floats:
        """Mains and engines."""
        pitch = self._between(0.002, 0.05) * 2 ** (self._wander(100) * self.rng.choice([0, 0, 0.02, 0.2]))
        return self._harmonics(pitch) * _gain(self._wander(self._between(1, 100)) * self.rng.uniform(0, 3))

    def _calls(self) -> Floats:
        """Whistles, voices and alarms: tones that come and go, and glide."""
        length = self._between(1.5, 60)
        glide = self._wander(length * self._between(0.2, 2)) * self._between(0.01, 0.5)
        return self._harmonics(self._between(0.005, 0.35) * 2**glide) * self._gate(length)

    def _harmonics(self, pitch: Floats) -> Floats:
        """One period of the wave is tabulated, since a sine for each harmonic and sample would take far longer."""
        rng, size = self.rng, 4096
        count = int(np.clip(0.5 / pitch.max(), 1, self._between(1, 80)))
        strengths = rng.lognormal(0, 0.8, count) * np.arange(1, count + 1) ** -rng.uniform(0, 2)
        period = np.fft.irfft(np.append(0, strengths * np.exp(2j * np.pi * rng.random(count))), size)
        wave: Floats = period.astype(np.float32)[(pitch.cumsum(dtype=np.float64) * size).astype(np.int64) % size]
        return wave

    def _gate(self, hops: float) -> Floats:
        """Between 0 and 1, open for about this long at a time."""
        wander = self._wander(hops)
        level = min(self.rng.uniform(-0.3, 1.5), 0.7 * float(wander.max()))
        return ((wander - level) * self._between(1, 10)).clip(0, 1)

    def _coloured(self, sound: Floats, ringing: Floats | None = None) -> Floats:
        """With a random tilt, resonances and perhaps a limited band."""
        rng, spectrum = self.rng, torch.fft.rfft(torch.from_numpy(sound))
        octaves = np.linspace(-9, 0, 128)
        knots = int(self._between(3, 40))
        decibels = np.interp(octaves, np.linspace(-9, 0, knots), rng.normal(0, rng.uniform(0, 9), knots))
        decibels += octaves * rng.uniform(-9, 3)
        for side in (1, -1):
            if rng.random() < 0.3:
                decibels -= (side * (octaves + rng.uniform(0.2, 6))).clip(0) * rng.uniform(6, 40)
        gains = np.interp(np.linspace(0, 1, len(spectrum)), 2**octaves, 10 ** ((decibels - decibels.max()) / 20))
        spectrum *= torch.from_numpy(gains.astype(np.float32))
        if ringing is not None:
            spectrum *= torch.fft.rfft(torch.from_numpy(ringing.astype(np.float32)))
        return _unit(torch.fft.irfft(spectrum, self.samples).numpy())

    def _wander(self, hops: float) -> Floats:
        """A curve of about unit spread that takes a new course every so many hops."""
        knots = torch.from_numpy(self.rng.standard_normal((1, 1, int(_HOPS / hops) + 2), np.float32))
        curve: Floats = torch.nn.functional.interpolate(knots, self.samples, mode="linear", align_corners=True).numpy()
        return curve.ravel()

    def _white(self) -> Floats:
        return self.rng.standard_normal(self.samples, np.float32)

    def _between(self, low: float, high: float) -> float:
        """Evenly on a logarithmic scale."""
        return float(low * (high / low) ** self.rng.random())


def _unit(sound: Floats) -> Floats:
    return (sound / float(np.sqrt(np.square(sound).mean()) + 1e-20)).astype(np.float32)


def _gain(decibels: Floats) -> Floats:
    gain: Floats = 10 ** (decibels / 20)
    return gain
