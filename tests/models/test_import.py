import json
import runpy
import shutil

import numpy as np
import pytest
import soundfile
import torch

import earmark
from earmark.audio.reading import read_audio
from earmark.config.architecture import FrontEndSettings
from earmark.config.presets import PRESETS
from earmark.models.model import Model
from earmark.nn.front_end import FrontEnd, decibels
from tests.nn.published import PublishedNetwork


def test_front_end_matches_the_authors(shared):
    expected = np.load(shared / "reference/networks/front_end.npz")
    front_end = FrontEnd(FrontEndSettings())
    mel = front_end.mel(torch.from_numpy(read_audio(shared / "reference/networks/clip.flac"))[None])
    front_end.fit_range([mel])
    np.testing.assert_allclose(decibels(mel)[0].T, expected["log_mel"], atol=2e-3, rtol=0)
    np.testing.assert_allclose(front_end.scale(mel)[0].T, expected["scaled"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("preset", ["crnn", "fdy", "dfd", "mdfd"])
def test_imported_networks_match_the_authors(preset, shared, cli, tmp_path):
    folder = shared / "reference/networks"
    weights = runpy.run_path(str(shared / "tools/seeded_weights.py"))["state_dict"](folder / f"{preset}.tsv")
    torch.save({key: torch.from_numpy(value) for key, value in weights.items()}, tmp_path / "checkpoint.pt")
    clip, model, expected = folder / "clip.flac", tmp_path / "model", np.load(folder / f"{preset}.npz")

    imported = cli("import", tmp_path / "checkpoint.pt", "--preset", preset, "--audio", clip, "-o", model)
    assert imported.status == 0, imported.err
    assert PRESETS[preset].network.branches in imported.err
    with torch.no_grad():
        scaled = torch.from_numpy(np.load(folder / "front_end.npz")["scaled"].T)
        # The tolerance leaves little room for rounding that is unlike the reference's, as an older torch's is.
        dtype = torch.float32 if torch.__version__ >= "2.13" else torch.float64
        convolved = Model.read(model).network.crnn.to(dtype).convolve(scaled[None].to(dtype))
    # These values reach 78, and the reference's own rounding puts it up to 4e-3 from the result in float64.
    np.testing.assert_allclose(convolved[0], expected["cnn"], atol=1e-3, rtol=1e-3)

    detected = cli("detect", clip, "--model", model, "--precision", "float32", "--scores", tmp_path / "scores.npz")
    assert detected.status == 0, detected.err
    scores = earmark.read_scores(tmp_path / "scores.npz")
    np.testing.assert_allclose(scores.values, expected["strong"], atol=1e-4, rtol=0)
    np.testing.assert_allclose(scores.clip_scores[0], expected["weak"], atol=1e-4, rtol=0)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("import")
    torch.save(PublishedNetwork(PRESETS["small"].network, 2).state_dict(), folder / "checkpoint.pt")
    soundfile.write(folder / "noise.wav", np.random.default_rng(0).uniform(-0.5, 0.5, 22_050), 22_050)
    (folder / "classes.txt").write_bytes("\ufeffMale speech, man speaking\r\nGrünfink\r\n\r\n".encode())
    earmark.import_checkpoint(
        folder / "checkpoint.pt", preset="small", audio=folder, classes=folder / "classes.txt", output=folder / "model"
    )
    return folder


def test_class_names_are_kept_as_written(files):
    assert Model.read(files / "model").classes == ("Male speech, man speaking", "Grünfink")


@pytest.mark.parametrize(
    ("checkpoint", "options", "cause"),
    [
        ("checkpoint.pt", {"preset": "mdfd"}, "checkpoint.pt is not a checkpoint of the preset mdfd"),
        ("checkpoint.pt", {"preset": "huge"}, "no preset 'huge'"),
        ("checkpoint.pt", {"branches": "(1)x9"}, "exceed"),
        ("checkpoint.pt", {"classes": ["a", "b", "c"]}, "2 classes, but 3"),
        ("checkpoint.pt", {"audio": None}, "--audio"),
        ("noise.wav", {}, "noise.wav is not a whole torch checkpoint"),
        ("absent.pt", {}, "absent.pt"),
    ],
)
def test_a_failed_import_names_the_cause_and_writes_nothing(files, tmp_path, checkpoint, options, cause):
    with pytest.raises(earmark.EarmarkError, match=cause):
        earmark.import_checkpoint(
            files / checkpoint, **{"preset": "small", "audio": files, "output": tmp_path / "model"} | options
        )
    assert not list(tmp_path.iterdir())


def test_an_earlier_model_is_not_replaced_unasked(files):
    with pytest.raises(earmark.EarmarkError, match="already holds a model"):
        earmark.import_checkpoint(files / "checkpoint.pt", preset="small", audio=files, output=files / "model")


def edit_json(**changes):
    return "model.json", lambda stored: json.dumps(json.loads(stored) | changes).encode()


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("weights.safetensors", lambda stored: stored[:-9], "cut short or altered"),
        ("weights.safetensors", lambda stored: stored[:-1] + b"\x07", "cut short or altered"),
        ("model.json", lambda stored: stored[:-9], "not valid JSON"),
        (*edit_json(version=3), "format version 3"),
        (*edit_json(classes=["one"]), "does not fit"),
        (*edit_json(architecture={"network": {"gru_units": 10**9}}), "gru_units"),
    ],
)
def test_a_damaged_model_gives_a_plain_error(files, tmp_path, name, damage, cause):
    model = shutil.copytree(files / "model", tmp_path / "model")
    (model / name).write_bytes(damage((model / name).read_bytes()))
    with pytest.raises(earmark.EarmarkError, match=cause):
        Model.read(model)
