import math
from pathlib import Path

import pytest
import torch
from torch._subclasses import FakeTensorMode

from earmark.config.architecture import Architecture
from earmark.config.presets import PRESETS
from earmark.data.augmentation import Augmenter
from earmark.data.settings import Augmentation
from earmark.data.tensors import ABSENT, Batch
from earmark.nn.crnn import Prediction
from earmark.nn.network import Network
from earmark.training.mean_teacher import MeanTeacher
from earmark.training.recipe import Recipe, recipe_for
from earmark.training.self_training import PseudoLabels

PAPER = recipe_for(Path(__file__).parents[2] / "recipes/desed/crnn.toml", source_options={})
TINY = Recipe(
    front_end={"window_samples": 32_000, "bands": 4}, network={"widths": [8, 8], "gru_units": 4, "head_dropout": 0}
).architecture(PRESETS["small"])
LINEAR = Architecture(head="linear", encoders=[{"name": "frame_mn06"}])
NONE = Augmentation(shift=0, stretch=0, crop=1, time_mask=0, filter_db=(0, 0), pitch=0, overlay=0)
SIZES = (6, 4, 2)


def batch_for(architecture):
    """Each clip is loud in the frames of its one event, and silent elsewhere."""
    torch.manual_seed(0)
    clips, frames, front_end = sum(SIZES), architecture.frames, architecture.front_end
    targets = torch.zeros(clips, frames, 2)
    for clip in range(clips):
        targets[clip, 5 + clip : 15 + clip, clip % 2] = 1
    loud = targets.sum(2).repeat_interleave(architecture.frame_samples // front_end.hop, 1)
    mel = torch.nn.functional.pad(loud, (0, front_end.frames - loud.shape[1]))[:, :, None].repeat(1, 1, front_end.bands)
    kinds = torch.arange(3).repeat_interleave(torch.tensor(SIZES))
    known = (kinds == 0).float()[:, None, None].expand_as(targets), (kinds == 1).float()[:, None].expand(clips, 2)
    return Batch(mel, targets, known[0], targets.amax(1), known[1])


def with_encoder_inputs(batch, architecture):
    """The embeddings are the labels, and the audio is 1 while an event sounds."""
    loud = batch.frames.sum(2, keepdim=True).repeat_interleave(architecture.frame_samples, 1)
    audio = torch.nn.functional.pad(loud, (0, 0, 0, architecture.window_samples - loud.shape[1]))
    return batch._replace(embeddings=batch.frames.half(), audio=audio.half())


@pytest.mark.parametrize("settings", [PAPER.augmentation, Augmentation()], ids=["paper", "default"])
def test_labels_follow_the_sound_through_augmentation(settings):
    architecture = PRESETS["crnn"]
    before = batch_for(architecture)
    after = Augmenter(settings, architecture, SIZES).shared(before)
    heard = after.mel[:, :-2, 0].unflatten(1, (-1, 4)).mean(2)
    assert (heard - after.frames.sum(2)).abs().max() <= 0.76
    assert (heard - after.frames.sum(2)).abs().mean() < 0.01
    assert (after.frames - before.frames[:, : after.frames.shape[1]]).abs().mean() > 0.02


@pytest.mark.parametrize("architecture", [PRESETS["small"], LINEAR], ids=["fused", "linear"])
@pytest.mark.parametrize("settings", [PAPER.augmentation, Augmentation(time_mask=1)], ids=["paper", "default"])
def test_embeddings_and_audio_follow_the_labels_through_augmentation(settings, architecture):
    before = with_encoder_inputs(batch_for(architecture), architecture)
    before = before if architecture.has_crnn else before._replace(mel=ABSENT)
    after = Augmenter(settings, architecture, SIZES).shared(before)
    assert (after.frames - before.frames[:, : after.frames.shape[1]]).abs().mean() > 0.01
    masked = (after.embeddings != after.frames).any(2)
    assert masked[:6].any(1).all()
    assert not masked[6:].any()
    assert not after.frames[masked].any()
    assert len(after.embeddings[masked].unique(dim=0)) == 1

    samples = after.audio[:, : after.frames.shape[1] * architecture.frame_samples]
    heard = samples.reshape(*after.frames.shape[:2], -1).mean(2)
    assert after.audio.shape == before.audio.shape
    assert (heard - after.frames.sum(2)).abs().max() <= 0.76
    assert (heard - after.frames.sum(2)).abs().mean() < 0.005


def test_the_student_gets_mixed_unlabelled_clips_and_their_mixed_scores_in_half_the_batches():
    batch = with_encoder_inputs(batch_for(TINY), TINY)
    augmenter = Augmenter(NONE.model_copy(update={"interpolation": 0.5}), TINY, SIZES)
    batch, changed = augmenter.shared(batch), 0
    for _ in range(60):
        mixed, teacher = augmenter.for_student(batch, Prediction(batch.frames, batch.clips))
        assert torch.equal(mixed.embeddings, teacher.frames)
        assert torch.equal(mixed.mel[:10], batch.mel[:10])
        torch.testing.assert_close(mixed.mel[:, :-1:2, 0], teacher.frames.sum(2))
        changed += not torch.equal(mixed.audio, batch.audio)
    assert 20 < changed < 40


def test_warping_stretches_the_bands_of_some_clips_and_leaves_time_alone():
    torch.manual_seed(0)
    features = (torch.arange(64.0) + 100 * torch.arange(5.0)[:, None]).expand(100, -1, -1)
    warped = Augmenter(NONE, TINY, (100, 0, 0)).warp(features)
    spans = (warped[:, 0, -1] - warped[:, 0, 0]) / 63
    assert 35 < (spans == 1).sum() < 65
    assert spans.min() == pytest.approx(0.6, abs=0.03)
    assert torch.equal(warped // 100, features // 100)


def test_filter_augment_has_two_to_four_bands_of_at_least_four_bins():
    torch.manual_seed(0)
    gains = 20 * Augmenter(PAPER.augmentation, PRESETS["crnn"], SIZES).filter(torch.ones(300, 1, 128))[:, 0].log10()
    widths = [own.unique_consecutive(return_counts=True)[1] for own in gains]
    assert {len(own) for own in widths} == {2, 3, 4}
    assert torch.cat(widths).min() == 4
    assert (gains.min(), gains.max()) == pytest.approx((-4.5, 6), abs=0.1)


def test_an_overlaid_clip_has_both_clips_events():
    augmenter = Augmenter(NONE.model_copy(update={"overlay": 1}), TINY, SIZES)
    batch = augmenter.shared(with_encoder_inputs(batch_for(TINY), TINY))
    mixed, teacher = augmenter.for_student(batch, Prediction(batch.frames, batch.clips))
    assert torch.equal(mixed.mel[:, :-1:2, 0] > 0, mixed.frames.any(2))
    assert torch.equal(mixed.embeddings > 0.2, mixed.frames > 0)
    assert torch.equal(mixed.audio[:, :: TINY.frame_samples, 0][:, : TINY.frames] > 0, mixed.frames.any(2))
    assert mixed.clips.all()
    assert torch.equal(teacher.frames, mixed.frames)
    assert torch.equal(mixed.frames_known[:6], batch.frames_known[:6])


def test_the_loss_the_rates_and_the_teacher_are_the_papers():
    batch = batch_for(TINY)
    trainer = MeanTeacher(Network(TINY, 2), PAPER.model_copy(update={"augmentation": NONE}), SIZES)
    for parameter in trainer.teacher.parameters():
        parameter.add_(torch.randn_like(parameter))
    trainer.schedule(3, 32)
    ramp = math.exp(-5 * (1 - 3 / 8) ** 2)
    assert trainer.rates[1e-3].item() == pytest.approx(1e-3 * ramp)

    student, teacher = (
        network.crnn(network.front_end.scale(batch.mel)) for network in (trainer.student, trainer.teacher)
    )
    bce, mse = torch.nn.functional.binary_cross_entropy, torch.nn.functional.mse_loss
    expected = [
        bce(student.frames[:6], batch.frames[:6]),
        0.5 * bce(student.clips[6:10], batch.clips[6:10]),
        2 * ramp * (mse(student.frames, teacher.frames) + mse(student.clips, teacher.clips)),
    ]
    before = trainer.teacher.crnn.frame_head.bias.clone()
    torch.testing.assert_close(trainer.learn(trainer(batch)), torch.stack(expected).detach())
    after = 0.75 * before + 0.25 * trainer.student.crnn.frame_head.bias
    torch.testing.assert_close(trainer.teacher.crnn.frame_head.bias, after)


@pytest.mark.parametrize("recipe", [PAPER, Recipe()], ids=["paper", "default"])
def test_a_step_never_reads_a_value_back_from_the_device(recipe, monkeypatch):
    """Fake tensors have no values, so anything that would make a GPU wait raises."""
    for module in ("dynamic", "crnn"):
        monkeypatch.setattr(f"earmark.nn.{module}.has_kernels_for", lambda _: False)
    batch, trainer = batch_for(TINY), MeanTeacher(Network(TINY, 2), recipe, SIZES, bfloat16=True)
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        losses = trainer.learn(trainer(Batch(*map(mode.from_tensor, batch))))
    assert (losses.shape, losses.dtype) == ((3,), torch.float32)


def test_nor_does_a_step_of_the_field_network_with_its_negatives_and_its_teacher(monkeypatch):
    monkeypatch.setattr("earmark.nn.crnn.has_kernels_for", lambda _: False)
    field = Recipe(front_end={"window_samples": 32_000, "bands": 16}).architecture(PRESETS["field"])
    options = {"bfloat16": True, "pseudo_labels": PseudoLabels(5, torch.ones(2))}
    batch, trainer = batch_for(field), MeanTeacher(Network(field, 2), Recipe(), (6, 2, 2, 2), **options)
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        losses = trainer.learn(trainer(Batch(*map(mode.from_tensor, batch))))
    assert (losses.shape, losses.dtype) == ((3,), torch.float32)


def test_augmenting_the_encoders_inputs_never_reads_a_value_back_either():
    batch = with_encoder_inputs(batch_for(TINY), TINY)
    augmenter = Augmenter(Augmentation(mixup=0.2, interpolation=0.5), TINY, SIZES)
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        batch = augmenter.shared(Batch(*map(mode.from_tensor, batch)))
        batch, _ = augmenter.for_student(batch, Prediction(batch.frames, batch.clips))
        assert augmenter.warp(batch.mel).shape == batch.mel.shape
    assert batch.embeddings.shape == batch.frames.shape
