"""What makes the defaults hold on real recordings: negatives, few labels, honest figures."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import earmark
from earmark.config.presets import PRESETS
from earmark.data.augmentation import Augmenter
from earmark.data.noises import Scene
from earmark.data.settings import Augmentation
from earmark.data.tensors import Batch
from earmark.data.windows import Windows
from earmark.models.model import Model
from earmark.nn.field import Logits
from earmark.nn.front_end import FieldFrontEnd
from earmark.training.loop import Loop
from earmark.training.losses import field_loss
from earmark.training.recipe import Recipe, recipe_for
from earmark.training.self_training import PseudoLabels
from earmark.training.train import train
from earmark.training.version_1 import Version1Recipe
from tests.data.sounds import RATE, TINY, TINY_OPTIONS, tone, write_recording

FIELD = PRESETS["field"]


def write_labelled(folder, recordings, events_of, seconds=6):
    """`events_of` gives a recording's (onset, offset, hz, label) rows."""
    for index in recordings:
        rows = events_of(index)
        write_recording(folder / f"{index}.wav", seconds, [row[:3] for row in rows], seed=index)
        (folder / f"{index}.txt").write_text("".join(f"{on}\t{off}\t{label}\n" for on, off, _, label in rows))
    return ["--audio", folder, "--labels", folder, *TINY_OPTIONS]


def beeps(index, label="beep"):
    return [(start + index % 7 / 10, start + index % 7 / 10 + 0.4, 1000, label) for start in (0.5, 2.6, 4.4)]


def test_the_front_end_ignores_gain_and_padding():
    front_end, audio = FieldFrontEnd(FIELD.front_end), torch.randn(1, 160_000, generator=torch.manual_seed(0))
    padded = audio * (torch.arange(160_000) < 40_000)
    whole, quiet, short = (front_end(clip)[0, :70] for clip in (audio, audio / 1000, padded))
    torch.testing.assert_close(quiet, whole, atol=1e-3, rtol=0)
    assert short[..., 1].mean().item() == pytest.approx(whole[..., 1].mean().item(), abs=0.03)
    assert front_end(torch.zeros(1, 160_000)).isfinite().all()


@pytest.mark.parametrize("samples", [1024, 5000, 40_000])
def test_scenes_are_finite_varied_and_repeatable(samples):
    scenes = np.array([Scene(samples, seed).render() for seed in range(100)])
    assert np.isfinite(scenes).all()
    assert len(np.unique(np.abs(np.fft.rfft(scenes)).argmax(axis=1))) > 20
    assert np.array_equal(scenes[7], Scene(samples, 7).render())


def test_the_loss_teaches_only_what_was_reviewed():
    """An unreviewed frame, a box of class 0 that was rejected, one that was accepted, and reviewed silence."""
    logits = Logits(torch.zeros(1, 4, 1, requires_grad=True), torch.zeros(1, 4, 2, requires_grad=True))
    targets, known = torch.tensor([[[0, 0], [0, 0], [1, 0], [0, 0]], [[0, 0], [1, 0], [1, 0], [1, 1]]]).float()
    field_loss(logits, targets[None], known[None]).backward()
    assert (-logits.presence.grad).sign().flatten().tolist() == [0, -1, 1, -1]
    assert (-logits.classes.grad).sign()[0].tolist() == [[0, 0], [-1, 0], [1, -1], [0, 0]]


def test_excerpts_lie_around_short_events_and_reviewed_spans():
    torch.manual_seed(0)
    frames, known = torch.zeros(2, 200, FIELD.frames, 1)
    frames[:100, 3], known[:100], known[100:, 120] = 1, 1, 1
    batch = Batch(torch.rand(200, 313, 64), frames, known, *torch.zeros(2, 200, 1))
    settings = Augmentation(crop=0.2, focus=1, stretch=0, time_mask=0)
    excerpts = Augmenter(settings, FIELD, (200, 0, 0)).shared(batch)
    assert excerpts.frames[:100].any(1).all()
    assert excerpts.frames_known[100:].any(1).all()
    assert len(excerpts.frames[:100].argmax(1).unique()) > 15


def test_targets_part_only_a_classs_close_neighbours():
    rows = [("x", 1, 2, "a"), ("x", 2, 3, "a"), ("x", 3, 4, "b"), ("x", 3.2, 3.5, "b"), ("x", 6, 6.2, "a")]
    rows += [("x", 6.2, 6.4, "a")]
    labels = Windows.of(earmark.Events.from_rows(rows, durations=[10]), FIELD).with_gaps(1.5).labels
    assert labels.onsets == pytest.approx([1, 2.15, 3, 3.2, 6, 6.248])
    assert labels.offsets == pytest.approx([1.85, 3, 4, 3.5, 6.152, 6.4])


@pytest.mark.parametrize(("busy_clips", "teaches"), [(8, True), (2, False)])
def test_unlabelled_audio_teaches_only_if_most_of_it_holds_the_sounds(busy_clips, teaches):
    presence = torch.full((10, 60, 1), -5.0)
    presence[:busy_clips, 10:20] = 5
    teacher, guess = Logits(presence, torch.zeros(10, 60, 2)), PseudoLabels(10, torch.ones(2))
    for _ in range(60):
        guess(teacher, torch.tensor(0))
    targets, known = guess(teacher, torch.tensor(1))
    assert known[0, :40].all() == teaches
    assert not known[:, 40:].any()
    assert not known[busy_clips:].any()
    assert targets[0].sum(1).tolist() == pytest.approx([0] * 10 + [1] * 10 + [0] * 40)


def test_five_examples_in_one_recording_give_a_model_and_no_figure(cli, tmp_path):
    data = write_labelled(tmp_path, [0], lambda _: [(n + 0.3, n + 0.7, 1000, "beep") for n in range(5)])
    result = cli("train", *data, "--set=training.steps=150", "-o", tmp_path / "model")
    assert "there is no figure" in result.out
    write_recording(tmp_path / "new.wav", 6, [(2, 2.4, 1000)], seed=9)
    [found] = earmark.load(tmp_path / "model").detect(tmp_path / "new.wav")
    assert found[1:3] == pytest.approx((2, 2.4), abs=0.06)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A model of beeps, with one event of a second class."""
    folder = tmp_path_factory.mktemp("first")
    write_labelled(folder, range(10), lambda index: beeps(index) + [(5.6, 5.9, 5000, "rare")] * (index == 0))
    return earmark.train(audio=folder, labels=folder, set=[*TINY, "training.steps=200"], output=folder / "model")


def test_every_labelled_recording_is_trained_on_and_the_figure_says_how_sure_it_is(first):
    assert len(first.runs[0]["trained_on"].split()) == 10
    assert first.runs[0]["chosen"]["step"] < first.runs[0]["steps"] == 200
    assert first.held_out["events"] == {"beep": 6, "rare": 0}
    assert first.held_out["too_few"] == ["beep", "rare"]
    low, high = first.held_out["interval"]
    assert 0.4 < low < 0.8 < first.held_out["figures"]["iou_f1"] <= high


def test_a_model_finds_nothing_in_noise_that_it_never_met(first):
    random, detector = np.random.default_rng(1), earmark.load(first.folder)
    gusts = random.normal(0, 0.1, 20 * RATE) * tone(0.4, 20) ** 4
    crackle = random.normal(0, 0.002, 20 * RATE) + (random.random(20 * RATE) < 3 / RATE)
    hum = sum(tone(50 * n, 20) / n for n in (1, 3, 5)) / 1000
    assert [len(detector.detect(sound, sample_rate=RATE)) for sound in (gusts, crackle, hum)] == [0, 0, 0]


def test_backgrounds_teach_a_model_to_ignore_a_sound_like_its_own(cli, tmp_path):
    data = write_labelled(tmp_path / "own", range(4), beeps)
    for index in range(3):
        write_recording(tmp_path / f"site/{index}.wav", 6, [(n, n + 0.4, 1400) for n in range(5)], seed=20 + index)
    (tmp_path / "site/2.wav").rename(tmp_path / "new.wav")
    options = ["--backgrounds", tmp_path / "site", "--set=training.steps=200", "-o", tmp_path / "model"]
    assert cli("train", *data, *options).status == 0
    detector = earmark.load(tmp_path / "model")
    assert detector.scores(tmp_path / "new.wav").values.max() < 0.1
    assert len(detector.detect(tmp_path / "own/0.wav")) == 3

    refused = cli("train", *data, "--backgrounds", tmp_path / "own", "-o", tmp_path / "other")
    assert "backgrounds must be free of the sounds" in refused.err


def test_a_round_that_makes_the_model_worse_is_called_so(first, cli, tmp_path):
    data = write_labelled(tmp_path, range(10, 18), beeps)[:4]
    ruinous = ["--set=training.steps=6", "--set=training.learning_rate=3", "--set=training.ramp=0"]
    result = cli("train", *data, "--from", first.folder, *ruinous, "-o", tmp_path / "model")
    assert "The new model is WORSE than model: F1 0.000 against 1.000, on 6 newly labelled events" in result.out


def test_audio_that_the_earlier_model_has_heard_gives_no_comparison(first, cli, tmp_path):
    data = ["--audio", first.folder.parent, "--labels", first.folder.parent]
    result = cli("train", *data, "--from", first.folder, "--set=training.steps=2", "-o", tmp_path)
    assert "There is no comparison with model" in result.out


def test_the_defaults_of_version_1_are_those_that_its_models_record():
    stored = Model.read(Path(__file__).parents[1] / "stored/1/model").provenance["recipe"]
    changed = json.loads(Version1Recipe(**stored).model_dump_json(exclude_defaults=True))
    assert changed.keys() == {"adapt", "front_end", "network", "training"}
    assert changed["training"].keys() == {"steps", "batch", "validations", "checkpoint_seconds"}


def test_a_checkpoint_of_version_1_ends_with_the_recipe_that_it_began_with(tmp_path, monkeypatch):
    write_labelled(tmp_path, range(5), beeps)
    changes = [*TINY, "training.steps=8", "training.checkpoint_seconds=0"]
    recipe = Version1Recipe.of(
        recipe_for(None, source_options={"audio": tmp_path, "labels": tmp_path}, changes=changes)
    )
    options = {"seeds": 1, "device": "cpu", "cache": None, "started": 0, "tensorboard": False, "overwrite": False}
    train(recipe, None, tmp_path / "alone", **options)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Loop, "_validate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(recipe, None, tmp_path / "cut", **options)
    monkeypatch.undo()

    earmark.train(audio=tmp_path, labels=tmp_path, set=changes, output=tmp_path / "cut")
    alone, resumed = ((tmp_path / name / "weights.safetensors").read_bytes() for name in ("alone", "cut"))
    assert resumed == alone
    assert Model.read(tmp_path / "cut").network.architecture.head == "crnn"


def test_the_field_network_names_the_preset_that_has_branches():
    with pytest.raises(earmark.EarmarkError, match="no branches: choose a preset of the paper's, such as small"):
        Recipe(network={"branches": "(1)"}).architecture(FIELD)
