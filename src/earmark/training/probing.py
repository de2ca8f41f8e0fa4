"""Fitting a classifier's probe to the labels, before the network learns.

A probe is nearly always right about the audio that it was fitted to, and a network that learned beside that would trust
it too far. So each labelled window gets the opinion of a probe that never saw its recording.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from earmark.core.arrays import Floats, Ints
from earmark.data.cache import CachedWindows
from earmark.data.features import Feature, weights_digest
from earmark.data.stored import StoredFeatures
from earmark.data.windows import LabelKind, Windows
from earmark.nn.classifiers.probe import UNKNOWN, Probe

FOLDS = 5
MOST_POSITIONS = 20_000
"""More would take long and teach little."""
_DECAY, _ITERATIONS = 0.02, 60
_DECAY_POSITIONS = 750
"""Beyond this many the decay grows with them, as neighbouring positions and repeated sounds are little new evidence."""
_WINDOWS_AT_ONCE = 256


def heard_feature(probe: Probe) -> Feature:
    """What the classifier makes of a window, which is kept for any later run that starts from the same outputs."""
    digest = weights_digest(repr((probe.settings, probe.starts, probe.known.tolist())), probe.classifier)
    shape = len(probe.starts), probe.settings.width + len(probe.known)
    return Feature("opinions", f"-{digest}", shape, lambda: torch.inference_mode()(probe.hear))


class _Examples(NamedTuple):
    """A row for each of the classifier's windows."""

    heard: Tensor
    targets: Tensor
    weights: Tensor
    folds: Tensor


@dataclass(frozen=True)
class Probes:
    """A probe of all labels, and for each fold of the labelled windows one of the others'."""

    whole: Probe
    by_fold: Sequence[nn.Linear] = ()

    def added(self, data: CachedWindows, heard: CachedWindows) -> CachedWindows:
        """The windows that both have, with the opinions beside their other features."""
        data, probe = data.among(heard.windows), self.whole
        heard = heard.among(data.windows)
        logits = torch.zeros(data.rows.max() + 1, len(probe.starts), len(probe.known))
        folds = _folds(heard.windows) if self.by_fold else np.full(len(heard), FOLDS)
        for fold, linear in [*enumerate(self.by_fold), (FOLDS, probe.linear)]:
            chosen = np.flatnonzero(folds == fold)
            for first in range(0, len(chosen), _WINDOWS_AT_ONCE):
                some = chosen[first : first + _WINDOWS_AT_ONCE]
                embeddings, known = heard.inputs(some).opinions.float().tensor_split([probe.settings.width], 2)
                logits[data.rows[some]] = (linear(embeddings) + known).detach()
        return replace(data, stored={**data.stored, "opinions": [_ByFrame(probe, logits)]})


def with_opinions(stored: StoredFeatures, heard: StoredFeatures, blank: Probe) -> tuple[StoredFeatures, Probe]:
    """`heard` holds the `heard_feature` of the same audio."""
    negatives = [heard.scenes.opinions] if heard.scenes.opinions.numel() else []
    negatives += [heard.parts["background"].inputs(slice(None)).opinions] if "background" in heard.parts else []
    probe = deepcopy(blank)
    probe.linear, *by_fold = _regressions(_examples(blank, heard.parts["train"], negatives), blank)
    parts = {
        role: Probes(probe, by_fold if role == "train" else ()).added(data, heard.parts[role])
        for role, data in stored.parts.items()
    }
    scenes = stored.scenes
    if heard.scenes.opinions.numel():
        scenes = scenes._replace(opinions=probe.by_frame(probe.logits(heard.scenes.opinions.float())).half())
    return StoredFeatures(parts, scenes), probe


class _ByFrame:
    """Opinions as the cache would hold them, which would take far more memory."""

    def __init__(self, probe: Probe, logits: Tensor) -> None:
        self._probe, self._logits = probe, logits

    def __getitem__(self, rows: Ints) -> Floats:
        return self._probe.by_frame(self._logits[rows]).half().numpy()


def inherited(blank: Probe, earlier: Probe, rows: Mapping[int, int]) -> Probes:
    """An earlier model's probe, with each of its classes in that class's new row."""
    probe = deepcopy(blank)
    for ours, theirs in zip(probe.linear.parameters(), earlier.linear.parameters(), strict=True):
        ours.data[list(rows)] = theirs.data[list(rows.values())]
    return Probes(probe)


def _folds(windows: Windows) -> Ints:
    """By recording, or with too few of those by stretches. Unlabelled windows are in none."""
    groups = np.unique(windows.owners, return_inverse=True)[1]
    if len(np.unique(windows.owners[windows.kinds != LabelKind.UNLABELLED])) < FOLDS:
        groups = np.arange(len(windows)) // max(len(windows) // (4 * FOLDS), 1)
    return np.where(windows.kinds == LabelKind.UNLABELLED, FOLDS, groups % FOLDS)


def _examples(probe: Probe, labelled: CachedWindows, negatives: Sequence[Tensor]) -> _Examples:
    windows, covers, random = labelled.windows, probe.covers.float(), np.random.default_rng(0)
    chosen = np.flatnonzero(windows.kinds != LabelKind.UNLABELLED)
    share, folds, parts = min(MOST_POSITIONS / (len(chosen) * len(covers)), 1), _folds(windows), []
    for window in chosen.tolist():
        if windows.kinds[window] == LabelKind.STRONG:
            frames, reviewed = map(torch.from_numpy, windows.frame_targets(window))
            targets = (covers @ (frames * reviewed) > 0).float()
            weights = torch.maximum(targets, (covers @ reviewed / covers.sum(1, keepdim=True).clamp(min=1)) ** 2)
        else:  # a tagged sound is in only some of the positions
            tags, sure = (torch.from_numpy(row).float().expand(len(covers), -1) for row in windows.clip_targets(window))
            targets, weights = tags, torch.where(tags > 0, sure / len(covers), sure)
        heard = labelled.inputs(np.array([window])).opinions[0]
        kept = heard.any(1) & weights.any(1) & torch.from_numpy(random.random(len(covers)) < share)
        parts.append([column[kept] for column in (heard, targets, weights, torch.full([len(covers)], folds[window]))])
    for heard in (clips.flatten(0, 1) for clips in negatives):
        heard = heard[torch.from_numpy(random.random(len(heard)) < share)]
        targets = torch.zeros(len(heard), len(probe.known))
        parts.append([heard, targets, targets + 1, torch.full([len(heard)], FOLDS)])
    return _Examples(*(torch.cat(column) for column in zip(*parts, strict=True)))


def _regressions(examples: _Examples, probe: Probe) -> list[nn.Linear]:
    """One on all examples, then one without each fold, all in the same products."""
    embeddings, known = examples.heard.float().tensor_split([probe.settings.width], 1)
    mean = embeddings.mean(0)
    spread = (embeddings - mean).norm(dim=1).square().mean().sqrt().clamp(min=1e-3)
    inputs, is_known = (embeddings - mean) / spread, probe.known != UNKNOWN
    weights = examples.weights[:, None] * (examples.folds[:, None] != torch.arange(-1, FOLDS))[:, :, None]
    targets = examples.targets[:, None].expand_as(weights)
    usual = torch.where(is_known, 0, (((weights * targets).sum(0) + 0.5) / (weights.sum(0) + 1)).logit())
    slopes = torch.zeros(inputs.shape[1], *usual.shape, requires_grad=True)
    shifts = torch.zeros_like(usual, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [slopes, shifts], max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    decay = _DECAY * max(len(inputs) / _DECAY_POSITIONS, 1)

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = torch.tensordot(inputs, slopes, 1) + usual + shifts + known[:, None]
        total = nn.functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")
        total = total + decay / 2 * (slopes.square().sum() + shifts.square().sum())
        total.backward()
        return total

    optimiser.step(loss)
    layers = [deepcopy(probe.linear).requires_grad_(False) for _ in usual]
    for layer, slope, bias in zip(layers, slopes.detach().unbind(1), (usual + shifts).detach(), strict=True):
        layer.weight.copy_(slope.T / spread)
        layer.bias.copy_(bias - layer.weight @ mean)
    return layers
