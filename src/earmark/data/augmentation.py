"""Augmentation of inputs and labels, a whole batch at a time, on its device and without waiting for it."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from earmark.config.architecture import Architecture
from earmark.data.settings import Augmentation
from earmark.data.tensors import Batch, Inputs
from earmark.data.windows import LabelKind
from earmark.nn.crnn import Prediction
from earmark.nn.front_end import mel_points

MAX_FILTER_BANDS, MIN_FILTER_BINS = 4, 4
INTERPOLATION_BETA = 0.2
NARROWEST_WARP = 0.6


class Augmenter(nn.Module):
    """For batches with `sizes` strongly labelled, weakly labelled, unlabelled and negative clips."""

    partners: Tensor
    kinds: Tensor
    centres: Tensor

    def __init__(self, settings: Augmentation, architecture: Architecture, sizes: Sequence[int]) -> None:
        super().__init__()
        self.settings, self.frame_samples = settings, architecture.frame_samples
        self.negatives = sum(sizes[len(LabelKind) :])
        # Time counts in spectrogram frames, or without a spectrogram in output frames.
        self.length = architecture.front_end.frames if architecture.has_crnn else architecture.frames
        self.pooling = self.frame_samples // architecture.front_end.hop if architecture.has_crnn else 1
        # Clips come in random order, so the next one of the same kind is as good a partner as any.
        self.register_buffer(
            "partners", torch.cat([rows.roll(1) for rows in torch.arange(sum(sizes)).split(list(sizes))])
        )
        self.register_buffer("kinds", torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes)))
        self.register_buffer("centres", mel_points(architecture.front_end)[1:-1].float())

    def shared(self, batch: Batch) -> Batch:
        """What changes the labels too, and so must be the same for student and teacher."""
        batch = self._excerpt(_with(batch, Tensor.float, *Inputs._fields))
        if self.settings.mixup:
            batch = self._mixup(batch)
        return self._mask_time(batch) if self.settings.time_mask else batch

    def for_teacher(self, batch: Batch) -> Batch:
        return _with(batch, self.filter, "mel")

    def for_student(self, batch: Batch, teacher: Prediction) -> tuple[Batch, Prediction]:
        """A harder version of a batch, and what the teacher's view of the easy one implies for it."""
        if self.settings.interpolation:
            batch, teacher = self._interpolate_unlabelled(batch, teacher)
        if self.settings.pitch:
            batch = _with(batch, self._change_pitch, "mel")
        if self.settings.noise and self.negatives:
            batch = _with(batch, self._add_noise, "mel")
        batch = _with(batch, self.filter, "mel")
        return self._overlay(batch, teacher) if self.settings.overlay else (batch, teacher)

    def whole(self, batch: Batch) -> Batch:
        """A batch as the student sees it."""
        batch = self.shared(batch)
        return self.for_student(batch, Prediction(batch.frames, batch.clips))[0]

    def warp(self, features: Tensor) -> Tensor:
        """For some clips, spread a part of an encoder's bands over all of them. A waveform has no bands."""
        if features.ndim == 2 or not self.settings.warp:
            return features
        bands = features.shape[2]
        widths = torch.where(self._uniform(0, 1) < self.settings.warp, self._uniform(NARROWEST_WARP, 1), 1)
        lowest = self._uniform(0, bands - 1) * (1 - widths)
        positions = lowest[:, None] + widths[:, None] * torch.arange(bands, device=features.device)
        return _interpolate(features.mT, positions).mT

    def filter(self, mel: Tensor) -> Tensor:
        """FilterAugment (Nam et al. 2022)."""
        clips, _, bins = mel.shape
        inner = torch.arange(1, MAX_FILTER_BANDS, device=mel.device)
        bands = torch.randint(2, MAX_FILTER_BANDS + 1, (clips, 1), device=mel.device)
        cuts = torch.rand(clips, len(inner), device=mel.device).masked_fill(inner >= bands, 1).sort().values
        cuts = (cuts * (bins - bands * MIN_FILTER_BINS + 1).clamp(min=0)).floor() + inner * MIN_FILTER_BINS
        edges = nn.functional.pad(nn.functional.pad(cuts.clamp(max=bins), (1, 0)), (0, 1), value=bins)
        gains = torch.empty_like(edges).uniform_(*self.settings.filter_db)
        positions = torch.arange(bins, device=mel.device).expand(clips, bins).float()
        band = torch.searchsorted(edges, positions.contiguous(), right=True) - 1
        decibels = gains.gather(1, band)
        if self.settings.filter == "lines":
            start, stop = edges.gather(1, band), edges.gather(1, band + 1)
            decibels = decibels.lerp(gains.gather(1, band + 1), (positions - start) / (stop - start))
        return mel * 10 ** (decibels[:, None] / 20)

    def _add_noise(self, mel: Tensor) -> Tensor:
        power = mel.square()
        noise = power[torch.randint(len(mel) - self.negatives, len(mel), (len(mel),), device=mel.device)]
        gains = 10 ** (self._uniform(*self.settings.noise_db) / 10) * (self._uniform(0, 1) < self.settings.noise)
        gains = gains * power.mean((1, 2)) / (noise.mean((1, 2)) + 1e-10)
        return power.addcmul(noise, _per_clip(gains, noise)).sqrt()

    def _overlay(self, batch: Batch, teacher: Prediction) -> tuple[Batch, Prediction]:
        chosen = (self._uniform(0, 1) < self.settings.overlay).float()

        def partner(values: Tensor) -> Tensor:
            return values[self.partners] * _per_clip(chosen, values)

        def either(targets: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
            """Known where both clips are, or where one surely has the class."""
            sure = torch.maximum(targets * known, partner(targets * known))
            return torch.maximum(targets, partner(targets)), torch.maximum(known * (1 - partner(1 - known)), sure)

        def added(values: Tensor) -> Tensor:
            return partner(values) * _per_clip(gains, values)

        def by_loudness(embeddings: Tensor) -> Tensor:
            """Vectors do not add as sounds do, so each frame's leans to the clip that is louder there."""
            loudness = torch.ones_like(embeddings[:, :, :1])
            if batch.mel.numel():
                mel = batch.mel[:, : loudness.shape[1] * self.pooling]
                loudness = torch.linalg.vector_norm(mel.reshape(*loudness.shape[:2], -1), dim=2, keepdim=True)
            return embeddings.lerp(embeddings[self.partners], added(loudness) / (loudness + added(loudness) + 1e-10))

        gains = 10 ** (self._uniform(-10, 0) / 20)
        frames, frames_known = either(batch.frames, batch.frames_known)
        clips, clips_known = either(batch.clips, batch.clips_known)
        mixed = batch._replace(frames=frames, frames_known=frames_known, clips=clips, clips_known=clips_known)
        mixed = _with(mixed, lambda mel: (mel.square() + added(mel).square()).sqrt(), "mel")
        mixed = _with(mixed, lambda audio: audio + added(audio), "audio")
        mixed = _with(mixed, by_loudness, "embeddings")
        mixed = _with(mixed, lambda logs: torch.maximum(logs.exp(), partner(logs.exp())).log(), "opinions")
        return mixed, Prediction(*(torch.maximum(scores, partner(scores)) for scores in teacher))

    def _excerpt(self, batch: Batch) -> Batch:
        """Roll, stretch and crop in one resampling of time."""
        settings = self.settings
        shifts = (torch.randn(len(self.kinds), 1, device=self.kinds.device) * settings.shift).round()
        speeds = 2 ** self._uniform(-settings.stretch, settings.stretch)[:, None]
        if (settings.shift, settings.stretch, settings.crop) == (0, 0, 1):
            return batch
        dropped = int(batch.frames.shape[1] * (1 - settings.crop))
        if settings.focus and dropped:
            kept = (batch.frames.shape[1] - dropped) * self.pooling
            shifts = (self._uniform(0.1, 0.9)[:, None] * kept * speeds - self._focus(batch) * self.pooling).round()

        between = bool(settings.stretch or settings.focus)  # the paper rolls labels by whole frames

        def resample(
            values: Tensor, row_length: float, dropped: int, shifts: Tensor = shifts, blend: bool = between
        ) -> Tensor:
            centres = (torch.arange(values.shape[1] - dropped, device=values.device) + 0.5) * row_length
            sources = (centres * speeds - shifts) % self.length / row_length - 0.5
            return _interpolate(values, sources) if blend else _nearest(values, sources)

        batch = _with(
            batch, lambda mel: resample(mel, 1, dropped * self.pooling, blend=between and settings.blend), "mel"
        )
        by_frame = "frames", "frames_known", "embeddings", "opinions"
        batch = _with(batch, lambda values: resample(values, self.pooling, dropped), *by_frame)
        # Within one window's length, float32 still tells the samples well apart.
        sample = self.pooling / self.frame_samples
        batch = _with(batch, lambda audio: resample(audio, sample, 0, shifts % self.length), "audio")
        # A tagged sound may lie in the part that is left out.
        heard = (speeds * settings.crop).clamp(max=1)
        return batch._replace(clips_known=batch.clips_known * (1 - batch.clips * (1 - heard)))

    def _focus(self, batch: Batch) -> Tensor:
        """A frame of each clip: in an event, each of its classes being as likely, or else anywhere reviewed."""
        events = batch.frames * batch.frames_known
        in_event = (events / (events.sum(1, keepdim=True) + 1e-6)).sum(2)
        in_event = in_event * (self._uniform(0, 1) < self.settings.focus)[:, None]
        weights = in_event + 1e-6 * batch.frames_known.amax(2) + 1e-12
        return (weights / torch.empty_like(weights).exponential_()).argmax(1, keepdim=True)

    def _mixup(self, batch: Batch) -> Batch:
        mixed = self._mixer(self.settings.mixup, self.kinds < LabelKind.UNLABELLED)
        batch = _with(batch, mixed, *Inputs._fields, "frames", "clips")
        return _with(batch, lambda known: torch.minimum(known, known[self.partners]), "frames_known", "clips_known")

    def _interpolate_unlabelled(self, batch: Batch, teacher: Prediction) -> tuple[Batch, Prediction]:
        """Interpolation consistency (Verma et al. 2019): a mix of two clips should get the mix of their scores."""
        in_this_batch = torch.rand((), device=self.kinds.device) < self.settings.interpolation
        mixed = self._mixer(INTERPOLATION_BETA, (self.kinds == LabelKind.UNLABELLED) & in_this_batch)
        return _with(batch, mixed, *Inputs._fields), Prediction(*map(mixed, teacher))

    def _mixer(self, beta: float, chosen: Tensor) -> Callable[[Tensor], Tensor]:
        """Mixes the chosen clips with their partners, all by one weight."""
        concentration = self.centres.new_full((), beta)
        shares = torch.distributions.Beta(concentration, concentration, validate_args=False).sample() * chosen
        return lambda values: values.lerp(values[self.partners], _per_clip(shares, values))

    def _mask_time(self, batch: Batch) -> Batch:
        frames = batch.frames.shape[1]
        timed = (self.kinds == LabelKind.STRONG) | (self.kinds > LabelKind.UNLABELLED)
        chosen = timed & (self._uniform(0, 1) < self.settings.time_mask)
        widths = (self._uniform(*self.settings.time_mask_length) * frames).floor() * chosen
        starts = (self._uniform(0, 1) * (frames - widths)).floor()

        def kept(values: Tensor, rows_per_frame: int) -> Tensor:
            offsets = torch.arange(values.shape[1], device=values.device) // rows_per_frame - starts[:, None]
            return ((offsets < 0) | (offsets >= widths[:, None]))[:, :, None]

        batch = _with(batch, lambda mel: mel * kept(mel, self.pooling), "mel")
        batch = _with(batch, lambda audio: audio * kept(audio, self.frame_samples), "audio")
        # Zeros would be far from anything that an encoder gives. The batch's mean tells nothing of this clip.
        batch = _with(batch, lambda vectors: vectors.where(kept(vectors, 1), vectors.mean((0, 1))), "embeddings")
        return batch._replace(frames=batch.frames * kept(batch.frames, 1))

    def _change_pitch(self, mel: Tensor) -> Tensor:
        heard = torch.log1p(self.centres / 700)
        sources = torch.log1p(
            self.centres * 2 ** self._uniform(-self.settings.pitch, self.settings.pitch)[:, None] / 700
        )
        positions = (sources - heard[0]) / (heard[1] - heard[0])
        bands = torch.eye(len(heard), device=mel.device).expand(len(mel), -1, -1)
        return mel @ _interpolate(bands, positions).mT

    def _uniform(self, low: float, high: float) -> Tensor:
        """One number per clip."""
        return torch.rand(len(self.kinds), device=self.kinds.device) * (high - low) + low


def _with(batch: Batch, change: Callable[[Tensor], Tensor], *fields: str) -> Batch:
    """The batch with those of these fields changed that it has."""
    return batch._replace(**{field: change(values) for field in fields if (values := getattr(batch, field)).numel()})


def _per_clip(numbers: Tensor, like: Tensor) -> Tensor:
    return numbers.view(-1, *[1] * (like.ndim - 1))


def _nearest(values: Tensor, positions: Tensor) -> Tensor:
    clips = torch.arange(len(values), device=values.device)[:, None]
    return values[clips, positions.round().long().clamp(0, values.shape[1] - 1)]


def _interpolate(values: Tensor, positions: Tensor) -> Tensor:
    """Each clip's rows at fractional positions."""
    last = values.shape[1] - 1
    positions = positions.clamp(0, last)
    clips, below = torch.arange(len(values), device=values.device)[:, None], positions.long()
    return values[clips, below].lerp(values[clips, (below + 1).clamp(max=last)], positions.frac()[:, :, None])
