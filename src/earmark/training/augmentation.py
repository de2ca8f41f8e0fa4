"""Augmentation of mel magnitudes, a whole batch at a time, on its device and without waiting for it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from earmark.formats.architecture import Architecture
from earmark.nn.crnn import Prediction
from earmark.nn.front_end import mel_points
from earmark.training.batches import Batch
from earmark.training.recipe import Augmentation
from earmark.training.windows import Kind

MAX_FILTER_BANDS, MIN_FILTER_BINS = 4, 4


class Augmenter(nn.Module):
    """For batches with `sizes` strongly labelled, weakly labelled and unlabelled clips."""

    partners: Tensor
    kinds: Tensor
    centres: Tensor

    def __init__(self, settings: Augmentation, architecture: Architecture, sizes: Sequence[int]) -> None:
        super().__init__()
        self.settings, self.pooling = settings, architecture.frame_samples // architecture.front_end.hop
        # Clips come in random order, so the next one of the same kind is as good a partner as any.
        self.register_buffer(
            "partners", torch.cat([own.roll(1) for own in torch.arange(sum(sizes)).split(list(sizes))])
        )
        self.register_buffer("kinds", torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes)))
        self.register_buffer("centres", mel_points(architecture.front_end)[1:-1].float())

    def shared(self, batch: Batch) -> Batch:
        """What changes the labels too, and so must be the same for student and teacher."""
        batch = self._excerpt(batch._replace(mel=batch.mel.float()))
        if self.settings.mixup:
            batch = self._mixup(batch)
        return self._mask_time(batch) if self.settings.time_mask else batch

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

    def for_student(self, batch: Batch, teacher: Prediction) -> tuple[Batch, Prediction]:
        """A harder version of a batch, and what the teacher's view of the easy one implies for it."""
        batch = batch._replace(mel=self.filter(self._change_pitch(batch.mel) if self.settings.pitch else batch.mel))
        if not self.settings.overlay:
            return batch, teacher
        chosen = (self._uniform(0, 1) < self.settings.overlay).float()

        def partner(values: Tensor) -> Tensor:
            return values[self.partners] * _per_clip(chosen, values)

        def either(targets: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
            """Known where both clips are, or where one surely has the class."""
            sure = torch.maximum(targets * known, partner(targets * known))
            return torch.maximum(targets, partner(targets)), torch.maximum(known * (1 - partner(1 - known)), sure)

        other = partner(batch.mel) * _per_clip(10 ** (self._uniform(-10, 0) / 20), batch.mel)
        mel = (batch.mel.square() + other.square()).sqrt()
        batch = Batch(mel, *either(batch.frames, batch.frames_known), *either(batch.clips, batch.clips_known))
        return batch, Prediction(*(torch.maximum(scores, partner(scores)) for scores in teacher))

    def _excerpt(self, batch: Batch) -> Batch:
        """Roll, stretch and crop in one resampling of time."""
        shifts = (torch.randn(len(self.kinds), 1, device=batch.mel.device) * self.settings.shift).round()
        speeds = 2 ** self._uniform(-self.settings.stretch, self.settings.stretch)[:, None]
        length, dropped = batch.mel.shape[1], int(batch.frames.shape[1] * (1 - self.settings.crop))

        def resample(values: Tensor, pooling: int) -> Tensor:
            kept = values.shape[1] - dropped * self.pooling // pooling
            centres = (torch.arange(kept, device=values.device) + 0.5) * pooling
            sources = (centres * speeds - shifts) % length / pooling - 0.5
            return _interpolate(values, sources if self.settings.stretch else sources.round())

        # A tagged sound may lie in the part that is left out.
        heard = (speeds * self.settings.crop).clamp(max=1)
        return batch._replace(
            mel=resample(batch.mel, 1),
            frames=resample(batch.frames, self.pooling),
            frames_known=resample(batch.frames_known, self.pooling),
            clips_known=batch.clips_known * (1 - batch.clips * (1 - heard)),
        )

    def _mixup(self, batch: Batch) -> Batch:
        concentration = batch.mel.new_full((), self.settings.mixup)
        weight = torch.distributions.Beta(concentration, concentration, validate_args=False).sample()
        shares = weight * (self.kinds != Kind.UNLABELLED)

        def mixed(values: Tensor) -> Tensor:
            return values.lerp(values[self.partners], _per_clip(shares, values))

        def both(known: Tensor) -> Tensor:
            return torch.minimum(known, known[self.partners])

        return Batch(
            mixed(batch.mel), mixed(batch.frames), both(batch.frames_known), mixed(batch.clips), both(batch.clips_known)
        )

    def _mask_time(self, batch: Batch) -> Batch:
        frames = batch.frames.shape[1]
        chosen = (self.kinds == Kind.STRONG) & (self._uniform(0, 1) < self.settings.time_mask)
        widths = (self._uniform(*self.settings.time_mask_length) * frames).floor() * chosen
        starts = (self._uniform(0, 1) * (frames - widths)).floor()

        def masked(values: Tensor, pooling: int) -> Tensor:
            offsets = torch.arange(values.shape[1], device=values.device) // pooling - starts[:, None]
            return values * ((offsets < 0) | (offsets >= widths[:, None]))[:, :, None]

        return batch._replace(mel=masked(batch.mel, self.pooling), frames=masked(batch.frames, 1))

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


def _per_clip(numbers: Tensor, like: Tensor) -> Tensor:
    return numbers.view(-1, *[1] * (like.ndim - 1))


def _interpolate(values: Tensor, positions: Tensor) -> Tensor:
    """Each clip's rows at fractional positions."""
    last = values.shape[1] - 1
    positions = positions.clamp(0, last)
    clips, below = torch.arange(len(values), device=values.device)[:, None], positions.long()
    return values[clips, below].lerp(values[clips, (below + 1).clamp(max=last)], positions.frac()[:, :, None])
