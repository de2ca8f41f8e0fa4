import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import safetensors.torch
import soundfile
import soxr

import earmark
from earmark.config.presets import PRESETS
from earmark.nn.network import Network
from earmark.training.checkpoint import TrainingState, load_checkpoint, save_checkpoint
from earmark.training.loop import Loop
from earmark.training.mean_teacher import MeanTeacher
from earmark.training.recipe import Recipe, Training
from tests.data.sounds import TINY, TINY_OPTIONS

RECIPES = Path(__file__).parents[2] / "recipes"


def own_data(scapes):
    return ["--audio", scapes / "strong/audio", "--labels", scapes / "strong/labels.tsv", *TINY_OPTIONS]


@pytest.mark.parametrize("preset", ["field", "small"])
def test_synth_train_detect_evaluate(scapes, cli, tmp_path, preset):
    model, found = tmp_path / "model", tmp_path / "found.tsv"
    trained = cli(
        "train", *own_data(scapes), "--set", "training.steps=300", "--tensorboard", "--preset", preset, "-o", model
    )
    assert trained.status == 0, trained.err
    assert "beep" in trained.out
    kept = {path.name for path in model.iterdir()}
    assert kept == {
        "model.json",
        "weights.safetensors",
        "metrics.jsonl",
        "learning.png",
        *["attention.png"] * (preset == "small"),
        "tensorboard",
    }
    assert str(scapes) not in (model / "model.json").read_text()

    assert cli("detect", scapes / "test/audio", "--model", model, "-o", found).status == 0
    figures = json.loads(cli("evaluate", found, "--truth", scapes / "test/labels.tsv", "--json").out)
    assert figures["collar_f1"] > 0.8

    again = cli("train", *own_data(scapes), "-o", model)
    assert again.status == 1
    assert "already holds a model" in again.err


def test_weak_labels_alone_give_a_model(scapes, tmp_path):
    trained = earmark.train(
        audio=scapes / "weak/audio", labels=scapes / "weak/tags.tsv", set=[*TINY, "training.steps=3"], output=tmp_path
    )
    assert "clip_f1" in trained.held_out["figures"]
    assert earmark.load(tmp_path).classes == ("beep", "hiss")


def test_a_time_limit_decides_the_steps(scapes, tmp_path):
    options = {"audio": scapes / "strong/audio", "labels": scapes / "strong/labels.tsv", "output": tmp_path}
    trained = earmark.train(**options, set=[*TINY, "training.steps=1000000000"], minutes=0.01)
    assert 0 < trained.runs[0]["steps"] < 10_000


def test_a_short_time_limit_goes_to_steps_and_not_to_many_validations():
    settings = Training(minutes=1, validations=200)
    trainer, batches = SimpleNamespace(settings=settings), SimpleNamespace(sizes=(12, 6, 6))
    loop = Loop(
        trainer,
        batches,
        SimpleNamespace(data=range(100), truth=earmark.Events.from_rows([("x", 0, 1, "a")])),
        None,
        time.monotonic(),
    )
    loop._fit_in_time(progress := TrainingState("", steps=10_000, step=2), step_seconds=0.25)
    assert settings.validations - progress.validations == 4
    assert 140 < progress.steps < 160


def test_the_papers_recipe_runs_on_desed_as_it_is_downloaded(scapes, cli, tmp_path):
    synthetic = "dataset/dcase_synth/{}/{}/synthetic21_{}/soundscapes"
    layout = [
        ("strong", synthetic.format("audio", "train", "train"), synthetic.format("metadata", "train", "train")),
        ("test", synthetic.format("audio", *["validation"] * 2), synthetic.format("metadata", *["validation"] * 2)),
        ("weak", "dataset/audio/train/weak", "dataset/metadata/train/weak"),
        ("test", "dataset/audio/validation/validation", "dataset/metadata/validation/validation"),
        ("unlabelled", "dataset/audio/train/unlabel_in_domain", "dataset/metadata/train/unlabel_in_domain"),
    ]
    for name, audio, table in layout:
        for folder in (tmp_path / audio, (tmp_path / table).parent):
            folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(scapes / name / ("tags.tsv" if name == "weak" else "labels.tsv"), tmp_path / f"{table}.tsv")
        for path in sorted((scapes / name / "audio").iterdir())[2 if name == "weak" else 0 :]:
            soundfile.write(
                tmp_path / audio / path.name, soxr.resample(soundfile.read(path)[0], 16_000, 44_100), 44_100
            )

    short = ["--set=network.widths=[16,16,16,16]", "--set=training.epochs=2", "--set=training.validations=2"]
    result = cli(
        "train",
        RECIPES / "desed/mdfd.toml",
        "--data",
        tmp_path,
        *TINY_OPTIONS,
        *short,
        "--seeds=2",
        "--json",
        "-o",
        tmp_path / "model",
    )
    assert result.status == 0, result.err
    assert "Skipped 2 labelled recordings without audio" in result.err
    assert "Step 10 of 10" in result.err  # ten weak clips, two in a batch, twice over
    figures = json.loads(result.out)
    assert {name: list(row) for name, row in figures["test"].items()} == {
        name: ["psds1_50_thresholds", "psds1"] for name in ("median", "class-wise median", "cSEBBs")
    }
    assert set(figures["seeds"]["cSEBBs psds1"]) == {"mean", "sd", "best"}
    weights = [(tmp_path / "model" / run / "weights.safetensors").read_bytes() for run in (".", "seed-0", "seed-1")]
    assert weights[0] in weights[1:]
    assert weights[1] != weights[2]


@pytest.mark.parametrize("preset", ["field", "small"])
def test_a_killed_run_resumes_to_the_same_weights(scapes, cli, tmp_path, preset):
    audio = [scapes / name / "audio" for name in ("strong", "unlabelled")]
    (labels := tmp_path / "labels.tsv").write_text(
        (scapes / "strong/labels.tsv").read_text().replace("\nsoundscape", "\nstrong/audio/soundscape")
    )
    command = ["train", "--audio", *audio, "--labels", labels, *TINY_OPTIONS, "--set=training.steps=60"]
    command += [
        f"--preset={preset}",
        "--set=training.validations=3",
        "--set=training.checkpoint_seconds=0",
        "--set=network.block_dropout=0.2",
    ]
    assert cli(*command, "-o", tmp_path / "alone").status == 0

    killed = tmp_path / "killed"
    with subprocess.Popen(
        [sys.executable, "-m", "earmark", *command, "-o", killed], stderr=subprocess.PIPE, text=True
    ) as process:
        assert any(line.startswith("Step 14 of 60") for line in process.stderr)
        time.sleep(0.01)
        process.kill()
    assert not (killed / "model.json").exists()
    changed = cli(*command, "--set=training.learning_rate=0.1", "-o", killed)
    assert "unfinished run with other settings" in changed.err
    resumed = cli(*command, "-o", killed)
    assert int(re.search(r"Going on from step (\d+)", resumed.err)[1]) >= 7
    assert (killed / "weights.safetensors").read_bytes() == (tmp_path / "alone/weights.safetensors").read_bytes()
    log = map(json.loads, (killed / "metrics.jsonl").read_text().splitlines())
    assert [entry["step"] for entry in log if "iou_average_precision/student" in entry] == [7, 14, 20]


def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(scapes, cli, tmp_path):
    unstable = ["training.learning_rate=1e12", "training.ramp=1", "training.checkpoint_seconds=0", "training.steps=200"]
    result = cli("train", *own_data(scapes), *(f"--set={change}" for change in unstable), "-o", tmp_path)
    assert result.status == 1
    assert "the loss became NaN" in result.err
    kept = safetensors.torch.load_file(tmp_path / "checkpoint.safetensors")
    assert all(tensor.isfinite().all() for tensor in kept.values())
    assert not (tmp_path / "model.json").exists()


def resaved(stored, **metadata):
    return safetensors.torch.save(safetensors.torch.load(stored), metadata or None)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda stored: b"", "cut short or altered"),
        (lambda stored: stored[:-1], "cut short or altered"),
        (lambda stored: stored[:-1] + bytes([stored[-1] ^ 1]), "cut short or altered"),
        (lambda stored: stored.replace(b"4321", b"4322", 1), "cut short or altered"),
        (lambda stored: stored.replace(b"trainer/", b"trainer.", 1), "cut short or altered"),
        (lambda stored: resaved(stored, version="1", progress="[]"), "cut short or altered"),
        (lambda stored: resaved(stored), "not a checkpoint"),
        (lambda stored: resaved(stored, version="1.0", format="pt"), "not a checkpoint"),
        (lambda stored: resaved(stored, version="3"), "format version 3: going on needs a newer Earmark"),
        (lambda stored: stored, "does not fit"),
    ],
)
def test_a_wrong_checkpoint_is_refused_and_restores_nothing(tmp_path, damage, cause):
    path, tiny = tmp_path / "checkpoint.safetensors", Recipe(network={"gru_units": 4}).architecture(PRESETS["small"])
    saver, loader = (MeanTeacher(Network(tiny, classes), Recipe(), (2, 0, 0)) for classes in (2, 3))
    save_checkpoint(path, saver, TrainingState("same", steps=4321), {})
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(earmark.EarmarkError, match=cause):
        load_checkpoint(path, loader, "same")
    assert not loader.student.crnn.gru.weight_hh_l0.equal(saver.student.crnn.gru.weight_hh_l0)


def test_features_that_would_not_fit_the_disk_are_refused(scapes, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    result = cli("train", *own_data(scapes), "-o", tmp_path)
    assert result.status == 1
    assert f"{tmp_path / '.features'} has 0.0 GB free: pass another folder as --cache" in result.err
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_cached_features_that_were_cut_short_are_computed_again(scapes, cli, tmp_path):
    command = ["train", *own_data(scapes), "--set=training.steps=1", "--cache", tmp_path / "cache"]
    assert cli(*command, "-o", tmp_path / "first").status == 0
    [path] = (tmp_path / "cache").iterdir()
    whole = path.read_bytes()
    for length in (0, 1000):
        path.write_bytes(whole[:length])
        assert cli(*command, "-o", tmp_path / str(length)).status == 0
        assert path.read_bytes() == whole


@pytest.mark.skipif(sys.platform == "win32", reason="torchrun needs libuv, which torch lacks on Windows")
def test_two_processes_train_one_model(scapes, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = ["-m", "earmark", "train", *own_data(scapes), "--set=training.steps=150", "--json", "-o", tmp_path]
    result = subprocess.run([*launcher, *command], capture_output=True, text=True, timeout=240, check=False)
    assert result.returncode == 0, result.stderr
    assert "deprecated" not in result.stderr
    assert json.loads(result.stdout)["figures"]["segment_f1"] > 0.8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"set": ["training.setps=3"]}, "training.setps: there is no such setting"),
        ({"set": ["network.branches=(1)x9"], "preset": "pfd"}, "exceed"),
        ({"set": ["boxing.method=best"]}, "no method 'best'"),
        ({"preset": "huge"}, "no preset 'huge'"),
        ({"labels": None}, "go together"),
        ({"minutes": -1}, "training.minutes"),
        ({"device": "cuda:7"}, "no device 'cuda:7'"),
    ],
)
def test_wrong_options_are_named_before_any_work(scapes, tmp_path, options, cause):
    with pytest.raises(earmark.EarmarkError, match=cause):
        earmark.train(
            **{"audio": scapes / "strong/audio", "labels": scapes / "strong/labels.tsv"} | options, output=tmp_path
        )
    assert not list(tmp_path.iterdir())
