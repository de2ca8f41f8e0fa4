"""Training with a classifier's opinions, and with a network or a loss of one's own."""

import json

import numpy as np
import pytest
import torch
from torch import nn

import earmark
from earmark import EarmarkError
from earmark.models.model import Model
from earmark.training.dataset import Dataset
from earmark.training.distributed import Processes
from earmark.training.recipe import recipe_for
from earmark.training.starting_point import StartingPoint
from tests.data.sounds import TINY, write_recording
from tests.models.classifiers import RATE, write_litert

PITCHES = {"low": 500, "other": 1500}
SHORT = [*TINY, "training.steps=80", "training.batch=[6,0,0]"]


def write_set(folder, seeds):
    rows = ["filename\tonset\toffset\tevent_label"]
    for seed in seeds:
        random = np.random.default_rng(seed)
        events = [(onset + random.random(), random.choice(list(PITCHES))) for onset in (0.2, 2.7, 5.2)]
        write_recording(folder / f"{seed}.wav", 8, [(t, t + 1, PITCHES[label]) for t, label in events], seed=seed)
        rows += [f"{seed}.wav\t{onset}\t{onset + 1}\t{label}" for onset, label in events]
    (folder / "labels.tsv").write_text("\n".join(rows))
    return {"audio": folder, "labels": folder / "labels.tsv"}


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    root = tmp_path_factory.mktemp("tones")
    return [write_set(root / str(first), range(first, first + 10)) for first in (0, 10)]


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    root = tmp_path_factory.mktemp("classifier")
    file, classes = write_litert(root / "tones.tflite"), ["Low", "middle", "high"]
    folder = earmark.import_checkpoint(file, classes=classes, sample_rate=RATE, output=root / "model")
    info = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(info | {"provenance": {"licence": "non-commercial"}}))
    return folder


def f1_on(data, model, **options):
    found = earmark.detect(data["audio"], model=model, **options)
    return earmark.evaluate(found, data["labels"], metrics="iou_f1")["iou_f1"]


@pytest.fixture(scope="module")
def fused(sets, classifier, tmp_path_factory):
    return earmark.train(**sets[0], encoders=classifier, set=SHORT, output=tmp_path_factory.mktemp("fused")).folder


def test_a_fused_model_holds_the_classifier_and_its_licence(sets, fused):
    assert f1_on(sets[1], fused) > 0.9
    assert "non-commercial" in (fused / "CLASSIFIER-LICENCE.txt").read_text()
    assert Model.read(fused).network.probe.known.tolist() == [0, -1]


def test_the_next_round_keeps_both_and_compares_the_models(sets, fused, tmp_path):
    trained = earmark.train(**sets[1], from_=fused, set=["training.steps=10"], output=tmp_path)
    assert trained.held_out["comparison"]["before"] > 0.9
    assert (tmp_path / "CLASSIFIER-LICENCE.txt").exists()
    assert Model.read(tmp_path).network.probe.known.tolist() == [0, -1]


def test_from_a_classifier_only_a_light_head_is_learned(sets, classifier, tmp_path):
    earmark.train(**sets[0], from_=classifier, output=tmp_path)
    assert not Model.read(tmp_path).network.architecture.has_crnn
    assert f1_on(sets[1], tmp_path) > 0.9


def test_a_recordings_own_labels_never_reach_the_opinions_that_it_is_trained_with(sets, classifier, tmp_path):
    def opinions(labels):
        recipe = recipe_for(None, source_options=sets[0] | {"labels": labels}, encoders=[classifier], changes=SHORT)
        data = Dataset.of(recipe, StartingPoint.of(recipe), Processes(torch.device("cpu")), tmp_path).everything
        return (data.inputs(chosen).opinions.float() for chosen in (data.windows.owners == 0, data.windows.owners == 1))

    lines = sets[0]["labels"].read_text().splitlines()
    swapped = [line.rpartition("\t")[0] + "\tother" if line.startswith("0.wav") else line for line in lines]
    (tmp_path / "swapped.tsv").write_text("\n".join(swapped))
    (own, others), (own_after, others_after) = opinions(sets[0]["labels"]), opinions(tmp_path / "swapped.tsv")
    assert swapped != lines
    assert (own - own_after).exp().sub(1).abs().max() < 0.1 < (others - others_after).abs().max()


def test_only_one_imported_classifier_can_be_an_encoder(sets, classifier, fused, tmp_path):
    with pytest.raises(EarmarkError, match="start --from it instead"):
        earmark.train(**sets[0], encoders=fused, output=tmp_path)
    with pytest.raises(EarmarkError, match="one classifier"):
        earmark.train(**sets[0], encoders=classifier, from_=fused, output=tmp_path)


class Dilated(nn.Sequential):
    def __init__(self, bands, classes):
        super().__init__(nn.Conv1d(bands, 32, 3, padding=2, dilation=2), nn.ReLU(), nn.Conv1d(32, classes, 1))

    def forward(self, features):
        return super().forward(features.mT - 0.5).mT


def test_a_network_and_a_loss_of_ones_own(cli, sets, tmp_path):
    shapes = set()

    def squared(scores, targets, known):
        shapes.add((scores.shape == targets.shape == known.shape, scores.shape[2]))
        return 5 * ((scores - targets) ** 2 * known).mean()

    earmark.train(**sets[0], network=Dilated, loss=squared, set=["training.steps=150"], output=tmp_path)
    assert shapes == {(True, 2)}
    assert f1_on(sets[1], tmp_path, network=Dilated) > 0.9
    assert f1_on(sets[1], tmp_path, network=Dilated(64, 2)) > 0.9
    assert "Dilated" not in (tmp_path / "model.json").read_text()
    assert "pass its class as network=" in cli("detect", sets[1]["audio"], "--model", tmp_path).err
    with pytest.raises(EarmarkError, match="does not fit the network that was passed"):
        earmark.load(tmp_path, network=nn.Linear)


def test_a_network_that_breaks_the_contract_is_told_it(sets, tmp_path):
    with pytest.raises(EarmarkError, match=r"must give logits of shape \(\d+, steps, 2\)"):
        earmark.train(**sets[0], network=nn.Linear(64, 5), set=["training.steps=2"], output=tmp_path)
