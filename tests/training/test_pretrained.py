"""Training from encoders and from earlier models."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import earmark
from earmark.audio.reading import read_audio
from earmark.config.architecture import Architecture
from earmark.config.presets import PRESETS
from earmark.models.model import Model
from earmark.nn.network import Network
from earmark.postprocessing.params import Params
from earmark.training.cached_encoders import predict, restore_encoders, standardise
from earmark.training.dataset import Dataset
from earmark.training.distributed import Processes
from earmark.training.loop import Loop
from earmark.training.mean_teacher import MeanTeacher
from earmark.training.recipe import recipe_for
from earmark.training.starting_point import StartingPoint
from tests.data.sounds import TINY, write_recording

transformers = pytest.importorskip("transformers")

RECIPES = Path(__file__).parents[2] / "recipes/desed"
CRNN = [*TINY, "preset=small", "front_end.window_samples=160000", "training.refit_norms=false", "boxing.method=csebb"]
SHORT = ["training.validations=1", "training.batch=[2,2,2]", "boxing.method=csebb"]
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    """Whispers of widths 16 and 8, with random weights."""
    folders = [tmp_path_factory.mktemp("whisper") for _ in range(2)]
    for folder, width in zip(folders, (16, 8), strict=True):
        torch.manual_seed(0)
        sizes = {"layers": 1, "attention_heads": 1, "ffn_dim": 8}
        sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
        transformers.WhisperModel(transformers.WhisperConfig(d_model=width, init_std=0.2, **sizes)).save_pretrained(
            folder
        )
        transformers.WhisperFeatureExtractor().save_pretrained(folder)
    return [str(folder) for folder in folders]


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """Ten labelled recordings of high and low tones, and two without labels."""
    folder = tmp_path_factory.mktemp("own")
    for index in range(12):
        events = {"high": (1 + index / 7, 2.5 + index / 7, 3000), "low": (7 - index / 9, 8.5, 400)}
        write_recording(folder / f"{index}.wav", 10, events.values(), seed=index)
        if index < 10:
            (folder / f"{index}.txt").write_text(
                "".join(f"{on}\t{off}\t{name}\n" for name, (on, off, _) in events.items())
            )
    return {"audio": folder, "labels": folder}


@pytest.fixture(scope="module")
def fused(own, encoders, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fused")
    earmark.train(**own, encoders=encoders, set=[*CRNN, "training.steps=3"], output=folder)
    return folder


def prepared(own, cache, source, path=None, **options):
    recipe = recipe_for(path, source_options=own, **options)
    start = StartingPoint.of(recipe, source)
    recipe = start.suited(recipe)
    data = Dataset.of(recipe, start, Processes(CPU), cache)
    windows = data.training.windows
    return recipe, data, start.network(windows.architecture, windows.labels.classes, head_start=True)


def weights_of(folder):
    return Model.read(folder).network.state_dict()


def test_a_light_head_learns_from_an_encoder(own, encoders, cli, tmp_path):
    changes = [
        *SHORT,
        "training.steps=150",
        "training.learning_rate=0.02",
        "training.all_labels=0",
        "training.metric=psds1",
        "training.negatives=0",  # they hold tones too, which 16 random channels cannot tell from the classes'
    ]
    options = ["--audio", own["audio"], "--labels", own["labels"], "--from", encoders[0], "-o", tmp_path]
    result = cli("train", *options, *(f"--set={change}" for change in changes))
    assert result.status == 0, result.err
    assert "held-out psds1: student 1.000" in result.err
    scores = earmark.load(tmp_path).scores(own["audio"] / "11.wav").values
    times = np.arange(250)[:, None] * 0.04 + 0.02
    assert np.mean((scores > 0.5) == ((times > [2.57, 5.78]) & (times < [4.07, 8.5]))) > 0.95
    assert encoders[0] not in (tmp_path / "model.json").read_text()


def test_the_field_network_fuses_an_encoder_and_fine_tunes_it(own, encoders, tmp_path):
    changes = [*TINY, "front_end.window_samples=160000", "training.steps=60"]
    first = earmark.train(**own, encoders=encoders[:1], set=changes, output=tmp_path / "fused")
    assert first.held_out["figures"]["iou_f1"] == 1
    earmark.train(**own, from_=first.folder, fine_tune=True, set=[*SHORT, "training.steps=2"], output=tmp_path / "m")
    assert [event.event_label for event in earmark.load(tmp_path / "m").detect(own["audio"] / "11.wav")] == [
        "high",
        "low",
    ]


def test_a_light_head_finds_times_from_tags_alone(encoders, tmp_path):
    for index in range(12):
        write_recording(tmp_path / f"{index}.wav", 10, [(3, 7, 3000 if index % 2 else 400)], seed=index)
    rows = "".join(f"{index}.wav\t{'high' if index % 2 else 'low'}\n" for index in range(12))
    (tmp_path / "tags.tsv").write_text("filename\tevent_labels\n" + rows)
    changes = [*SHORT, "training.steps=100", "training.learning_rate=0.02"]
    earmark.train(audio=tmp_path, labels=tmp_path / "tags.tsv", from_=encoders[0], set=changes, output=tmp_path / "m")
    high, low = earmark.load(tmp_path / "m").scores(tmp_path / "1.wav").values.T
    assert high[80:170].mean() > 0.5 > max(high[:70].mean(), low.mean())


@pytest.mark.parametrize("tuned", [(), (0,), (1,)], ids=["frozen", "first tuned", "second tuned"])
def test_cached_inputs_give_the_scores_that_the_model_gives_for_audio(own, encoders, fused, tmp_path, tuned):
    changes = [f"fine_tuning.encoders={Path(encoders[index]).name}" for index in tuned]
    _, data, network = prepared(own, tmp_path, fused, changes=changes)
    inputs, windows = data.training.inputs(slice(0, 2)).to(CPU), data.training.windows
    audio = np.stack([read_audio(windows.labels.recordings[owner], sample_rate=16_000) for owner in windows.owners[:2]])
    with torch.no_grad():
        expected = Model.read(fused).network(torch.from_numpy(audio))
        standardise(network.eval(), inputs.embeddings)
        torch.testing.assert_close(predict(network, inputs), expected, atol=5e-3, rtol=0)
        restore_encoders(network, [part.encoder for part in data.start.encoders])
        torch.testing.assert_close(network(torch.from_numpy(audio)), expected)


def test_frozen_encoders_are_saved_as_they_came_and_count_in_the_disk_budget(own, encoders, fused, tmp_path):
    theirs = transformers.WhisperModel.from_pretrained(encoders[1]).encoder.conv1.weight
    assert torch.equal(weights_of(fused)["encoders.1.model.conv1.weight"], theirs)
    assert weights_of(fused)["fusion.weight"][:, 16:].all()
    _, data, _ = prepared(own, tmp_path, fused, changes=["training.unlabelled_gb=3e-5", "training.batch=[2,2,2]"])
    unlabelled = data.training.inputs(data.training.windows.kinds == 2)
    assert 0 < unlabelled.mel.nbytes + unlabelled.embeddings.nbytes <= 20_000


def test_new_classes_keep_the_known_outputs_the_range_and_the_held_out_recordings(own, fused, tmp_path):
    shutil.copytree(own["audio"], tmp_path / "new")
    for path in (tmp_path / "new").glob("*.txt"):
        path.write_text(path.read_text().replace("high", "whistle").replace("low", "Low"))
        path.with_suffix(".wav").rename(path.with_name(f"{9 - int(path.stem)}b.wav"))
        path.rename(path.with_name(f"{9 - int(path.stem)}b.txt"))
    changes = [*SHORT, "training.steps=1", "training.learning_rate=1e-12"]
    run = earmark.train(
        audio=tmp_path / "new", labels=tmp_path / "new", from_=fused, set=changes, output=tmp_path / "m"
    )
    before, after = Model.read(fused), Model.read(tmp_path / "m")
    assert (after.classes, after.network.architecture) == (("Low", "whistle"), before.network.architecture)
    old, new = before.network.state_dict(), after.network.state_dict()
    for name in ("front_end.low", "front_end.high", "fusion.weight", "fusion.bias", "crnn.gru.weight_hh_l0"):
        torch.testing.assert_close(new[name], old[name], atol=1e-4, rtol=0)
    torch.testing.assert_close(new["crnn.frame_head.weight"][0], old["crnn.frame_head.weight"][1])
    assert new["crnn.frame_head.bias"][1] == pytest.approx(-2.2)
    assert run.runs[0]["trained_on"] == before.provenance["trained_on"]
    assert run.runs[0]["from"] == {"name": fused.name}


def test_an_encoder_that_joins_a_crnn_changes_nothing_at_first(own, encoders, tmp_path):
    earlier = Model(Network(PRESETS["small"], 2).eval(), ("low", "high"), Params.default(["low", "high"]), {})
    earlier.write(tmp_path / "model")
    _, data, network = prepared(own, tmp_path, tmp_path / "model", encoders=encoders[:1])
    inputs = data.training.inputs(slice(0, 1)).to(CPU)
    with torch.no_grad():
        torch.testing.assert_close(
            predict(network.eval(), inputs).frames.flip(2), predict(earlier.network, inputs).frames
        )


def test_a_tagger_with_many_classes_keeps_its_encoder_and_the_outputs_that_are_wanted(own, tmp_path):
    classes = ("Bark", "HIGH", "High", "high")
    tagger = Network(Architecture(head="linear", encoders=[{"name": "frame_mn06"}]), len(classes))
    Model(tagger, classes, Params.default(classes), {"licence": "MIT"}).write(tmp_path)
    start = StartingPoint.of(recipe := recipe_for(None, source_options=own), tmp_path)
    network = start.network(start.architecture(recipe, PRESETS["small"]), ["bark", "High", "new"], head_start=True)
    restore_encoders(network, [part.encoder for part in start.encoders])
    assert torch.equal(network.head.frames.weight[:2], tagger.head.frames.weight[[0, 2]])
    assert not network.head.frames.weight[2].any()
    torch.testing.assert_close(network.encoders.state_dict(), tagger.encoders.state_dict())
    assert start.provenance["from"]["licence"] == "MIT"


def test_the_second_stage_has_its_rates(own, encoders, fused, tmp_path):
    stage = recipe_for(RECIPES / "abc-mdfd-ft.toml", source_options={}).model_dump_json(exclude={"data", "preset"})
    recipe = recipe_for(None, source_options=own)
    recipe = recipe.parse(json.loads(stage.replace("atst_frame", Path(encoders[0]).name)) | {"data": recipe.data}, "")
    data = Dataset.of(recipe, start := StartingPoint.of(recipe, fused), Processes(CPU), tmp_path)
    network = start.network(data.training.windows.architecture, ["high", "low"], head_start=False)
    trainer = MeanTeacher(network, recipe, (2, 0, 1))
    trainer.schedule(1000, 1000)
    rates = {own: group["lr"].item() for group in trainer.optimisers[0].param_groups for own in group["params"]}
    layers = [network.crnn.blocks, network.fusion, network.crnn.gru, *network.encoders[0].layers()]
    assert [rates[next(layer.parameters())] for layer in layers] == pytest.approx([2e-5, 2e-4, 2e-4, 5e-6, 1e-5, 2e-5])
    assert trainer.consistency_weight == 70
    assert not any(name.startswith("encoders.1.model") for name in trainer.teacher.state_dict())


def test_fine_tuning_changes_its_encoder_alone_and_resumes_to_the_same_weights(
    own, encoders, fused, tmp_path, monkeypatch, caplog
):
    changes = [*SHORT, f"fine_tuning.encoders={Path(encoders[1]).name}", "training.refit_norms=false"]
    changes += ["training.steps=4", "training.validations=2", "training.checkpoint_seconds=0", "training.all_labels=0"]
    earmark.train(**own, from_=fused, set=changes, output=tmp_path / "alone")
    before, after = weights_of(fused), weights_of(tmp_path / "alone")
    changed = {
        name[:10] for name in before if name.startswith("encoders") and not torch.equal(before[name], after[name])
    }
    assert changed == {"encoders.1"}

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Loop, "_validate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        earmark.train(**own, from_=fused, set=changes, output=tmp_path / "cut")
    monkeypatch.undo()
    with pytest.raises(earmark.EarmarkError, match="unfinished run with other settings"):
        earmark.train(**own, from_=tmp_path / "alone", set=changes, output=tmp_path / "cut")
    caplog.set_level("INFO", "earmark")
    earmark.train(**own, from_=fused, set=changes, output=tmp_path / "cut")
    assert "Going on from step 1 of 4" in caplog.text
    torch.testing.assert_close(weights_of(tmp_path / "cut"), after, atol=0, rtol=0)


def test_two_processes_fine_tune_within_a_time_limit(own, encoders, fused, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    changes = [*SHORT, f"fine_tuning.encoders={Path(encoders[0]).name}", "training.refit_norms=false"]
    command = ["-m", "earmark", "train", "--audio", own["audio"], "--labels", own["labels"], "--from", fused]
    command += [*(f"--set={change}" for change in changes), "--minutes=0.05", "-o", tmp_path]
    result = subprocess.run([*launcher, *command], capture_output=True, text=True, timeout=240, check=False)
    assert result.returncode == 0, result.stderr
    name = "encoders.0.model.layer_norm.bias"
    assert not torch.equal(weights_of(tmp_path)[name], weights_of(fused)[name])


def test_a_wrong_start_is_named_before_any_work(own, encoders, fused, tmp_path):
    write_recording(tmp_path / "bats/x.wav", 2, [(1, 1.01, 40_000)], rate=192_000)
    (tmp_path / "bats/x.txt").write_text("1\t1.01\tbat\n")
    cases = {
        "cannot start from 'startr'": {"from_": "startr"},
        "another CRNN": {"from_": fused, "preset": "pfd"},
        "has its own encoders": {"from_": fused, "encoders": encoders[0]},
        "no encoder to fine-tune": {"fine_tune": True},
        "second stage": {"encoders": encoders[0], "fine_tune": True},
        "names beats, but": {"from_": fused, "set": ["fine_tuning.encoders=beats"]},
        "events lie above the 8000 Hz": {"from_": fused, "audio": tmp_path / "bats", "labels": tmp_path / "bats"},
    }
    for cause, options in cases.items():
        with pytest.raises(earmark.EarmarkError, match=cause):
            earmark.train(**own | options, output=tmp_path / "model")
    assert not (tmp_path / "model").exists()
