import math
from pathlib import Path

import pytest
import torch
from torch._subclasses import FakeTensorMode

from earmark.nn.crnn import Prediction
from earmark.nn.network import Network
from earmark.nn.presets import PRESETS
from earmark.training.acceleration import compile_blocks
from earmark.training.augmentation import Augmenter
from earmark.training.batches import Batch
from earmark.training.mean_teacher import MeanTeacher
from earmark.training.recipe import Augmentation, Recipe, recipe_for

PAPER = recipe_for(Path(__file__).parents[2] / "recipes/desed/crnn.toml", own={})
TINY = Recipe(
    front_end={"window_samples": 32_000, "bands": 4}, network={"widths": [8, 8], "gru_units": 4, "head_dropout": 0}
).architecture(PRESETS["small"])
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


@pytest.mark.parametrize("settings", [PAPER.augmentation, Augmentation()], ids=["paper", "default"])
def test_labels_follow_the_sound_through_augmentation(settings):
    architecture = PRESETS["crnn"]
    before = batch_for(architecture)
    after = Augmenter(settings, architecture, SIZES).shared(before)
    heard = after.mel[:, :-2, 0].unflatten(1, (-1, 4)).mean(2)
    assert (heard - after.frames.sum(2)).abs().max() <= 0.76
    assert (heard - after.frames.sum(2)).abs().mean() < 0.01
    assert (after.frames - before.frames[:, : after.frames.shape[1]]).abs().mean() > 0.02


def test_filter_augment_has_two_to_four_bands_of_at_least_four_bins():
    torch.manual_seed(0)
    gains = 20 * Augmenter(PAPER.augmentation, PRESETS["crnn"], SIZES).filter(torch.ones(300, 1, 128))[:, 0].log10()
    widths = [own.unique_consecutive(return_counts=True)[1] for own in gains]
    assert {len(own) for own in widths} == {2, 3, 4}
    assert torch.cat(widths).min() == 4
    assert (gains.min(), gains.max()) == pytest.approx((-4.5, 6), abs=0.1)


def test_an_overlaid_clip_has_both_clips_events():
    batch = batch_for(TINY)
    augmenter = Augmenter(NONE.model_copy(update={"overlay": 1}), TINY, SIZES)
    mixed, teacher = augmenter.for_student(batch, Prediction(batch.frames, batch.clips))
    assert torch.equal(mixed.mel[:, :-1:2, 0] > 0, mixed.frames.any(2))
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
    assert trainer.learning_rate.item() == pytest.approx(1e-3 * ramp)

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


def failing_backend(graph, inputs):
    raise RuntimeError("no compiler here")


@pytest.mark.parametrize(("backend", "compiles"), [("eager", True), (failing_backend, False)])
def test_compiled_blocks_give_the_same_loss_and_a_failure_falls_back(backend, compiles):
    batch, trainer = batch_for(TINY), MeanTeacher(Network(TINY, 2), Recipe(augmentation=NONE), SIZES)
    expected = trainer(batch)
    assert compile_blocks(trainer, batch, backend=backend) == compiles
    assert trainer.student.crnn.blocks[0].norm.num_batches_tracked == 1
    torch.testing.assert_close(trainer(batch), expected, atol=1e-5, rtol=1e-4)
