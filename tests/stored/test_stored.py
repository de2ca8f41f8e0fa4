"""What each format version stored must keep its meaning. A numbered folder is never changed once it is released."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

import earmark
from earmark.models.model import Model
from earmark.nn.network import Network
from earmark.training.checkpoint import load_checkpoint
from earmark.training.mean_teacher import MeanTeacher
from earmark.training.recipe import Recipe
from earmark.training.version_1 import Version1Recipe

pytestmark = pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda path: path.name)


def assert_the_stored_events(found, folder):
    expected = earmark.read_events(folder / "events.tsv")
    assert [event.event_label for event in found] == [event.event_label for event in expected] != []
    for column in ("onsets", "offsets", "confidences"):
        np.testing.assert_allclose(getattr(found, column), getattr(expected, column), atol=1e-3)


def test_a_model_scores_and_detects_as_it_did(folder):
    detector = earmark.load(folder / "model", precision="float32")
    stored = earmark.read_scores(folder / "scores.npz")
    np.testing.assert_allclose(detector.scores(folder / "clip.flac").values, stored.values, atol=1e-4)
    assert_the_stored_events(detector.detect(folder / "clip.flac"), folder)


def test_settings_box_scores_as_they_did(folder):
    assert_the_stored_events(earmark.boxes(folder / "scores.npz", params=folder / "params.json").decided(), folder)


def test_a_checkpoint_restores_weights_and_optimisers(folder):
    model, path = Model.read(folder / "model"), folder / "checkpoint.safetensors"
    recipe = {"1": Version1Recipe, "2": Recipe}[folder.name](**model.provenance["recipe"])
    trainer = MeanTeacher(
        Network(model.network.architecture, 2),
        recipe,
        (4, 0, 0, recipe.training.negatives)[: 3 + bool(recipe.training.negatives)],
    )
    progress, best = load_checkpoint(path, trainer, model.provenance["fingerprint"])
    with safe_open(path, "pt") as file:
        assert progress.history == json.loads(file.metadata()["progress"])["history"]
    chosen = getattr(trainer, model.provenance["chosen"]["network"])
    for name, parameter in model.network.named_parameters():
        assert parameter.equal(chosen.get_parameter(name))
        assert parameter.equal(best[name])
    assert sum(len(optimiser.state) for optimiser in trainer.optimisers) == len(list(chosen.parameters()))
