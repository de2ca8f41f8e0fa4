"""BEATs, ATST-Frame and frame_mn against their authors' outputs, and the layouts that their files come in."""

import argparse
import runpy
import shutil
import zipfile
from contextlib import nullcontext

import numpy as np
import pytest
import torch

import earmark
from earmark.audio.reading import read_audio
from earmark.models.importers.encoders import read_pretrained_file
from earmark.models.pretrained import pretrained_network

# Features, embeddings, scores.
TOLERANCES = {
    "beats": (1e-4, 1e-4, 2e-5),
    "atst_frame": (1e-4, 1e-4, 2e-5),
    "frame_mn10": (1e-3, 2e-3, 2e-4),
    "frame_mn06": (1e-3, 2e-3, 2e-4),
}


@pytest.fixture(scope="module")
def seeded(shared):
    return runpy.run_path(str(shared / "tools/seeded_weights.py"))


@pytest.mark.parametrize("name", TOLERANCES)
def test_encoders_match_their_authors(name, seeded, shared, cli, tmp_path):
    folder = shared / "reference/networks"
    clip, expected, model = folder / "clip.flac", np.load(folder / f"{name}.npz"), tmp_path / "model"
    for_features, for_embeddings, for_scores = TOLERANCES[name]
    weights = seeded["state_dict"](folder / f"{name}.tsv")
    torch.save({key: torch.from_numpy(value) for key, value in weights.items()}, tmp_path / "file.pt")

    names = folder / "audioset_strong_classes.txt"
    imported = cli("import", tmp_path / "file.pt", "--preset", name, "--classes", names, "-o", model)
    assert imported.status == 0, imported.err
    detected = cli("detect", clip, "--model", model, "--precision", "float32", "--scores", tmp_path / "scores.npz")
    assert detected.status == 0, detected.err
    scores = earmark.read_scores(tmp_path / "scores.npz")
    assert scores.classes[0] == "Accelerating, revving, vroom"
    np.testing.assert_allclose(scores.edges, 0.04 * np.arange(251))
    np.testing.assert_allclose(scores.values, expected["strong"], atol=for_scores, rtol=0)
    np.testing.assert_allclose(scores.clip_scores[0], expected["weak"], atol=for_scores, rtol=0)

    [encoder] = pretrained_network(None, [tmp_path / "file.pt"], 1).encoders
    audio = torch.from_numpy(read_audio(clip))
    padded = audio * (torch.arange(len(audio)) < 128_000)
    with torch.no_grad():
        features = encoder.features(torch.stack([audio, padded, 0.01 * padded]))
        embedding = encoder.encode(features[:1])[0]
    np.testing.assert_allclose(features[0].T, expected["features"], atol=for_features, rtol=0)
    np.testing.assert_allclose(features[1, ::25].T, expected["features_padded"], atol=for_features, rtol=0)
    np.testing.assert_allclose(features[2, ::25].T, expected["features_quiet"], atol=for_features, rtol=0)
    np.testing.assert_allclose(embedding[::3], expected["embedding"], atol=for_embeddings, rtol=0)
    shutil.rmtree(tmp_path)  # 700 MB


@pytest.fixture
def flat_tensors(shared):
    """A manifest's tensors, each one number seen many times, which makes a file of a few kilobytes."""

    def make(name):
        rows = [line.split("\t") for line in (shared / f"reference/networks/{name}.tsv").read_text().splitlines()[1:]]
        shapes = {key: [int(size) for size in shape.split(",") if size] for key, shape in rows}
        return {key: torch.tensor(1.0 + index).expand(shape) for index, (key, shape) in enumerate(shapes.items())}

    return make


def moved(tensors, old, new):
    return {new + key.removeprefix(old): tensor for key, tensor in tensors.items() if key.startswith(old)}


def replaced(tensors, old, new):
    return {key.replace(old, new): tensor for key, tensor in tensors.items()}


def original_beats(tensors, **config):
    tensors = replaced(moved(tensors, "model.model.", ""), "parametrizations.weight.original0", "weight_g")
    tensors = replaced(tensors, "parametrizations.weight.original1", "weight_v")
    return {"cfg": {"deep_norm": True} | config, "model": tensors | {"predictor.bias": torch.zeros(527)}}


class AttributeDict(dict):
    pass


def training_checkpoint(tensors):
    objects = AttributeDict(options=argparse.Namespace(rate=0.1), schedule=np.arange(3.0), best=np.float64(1))
    return {"state_dict": tensors | {"head.linear.bias": torch.zeros(527)}, "hyper_parameters": objects}


LAYOUTS = {
    "beats": [lambda tensors: moved(tensors, "model.model.", "model.beats."), original_beats],
    "atst_frame": [
        lambda tensors: tensors | {"model.atst_mel.mel_transform.spectrogram.window": torch.ones(1024)},
        lambda tensors: training_checkpoint(moved(tensors, "model.atst.", "encoder.encoder.")),
        lambda tensors: training_checkpoint(
            moved(tensors, "model.atst.", "encoder.encoder.frame_encoder.")
            | {"encoder.encoder.teacher_module.pos_embed": torch.zeros(1)}
        ),
        lambda tensors: training_checkpoint(
            replaced(moved(tensors, "model.atst.", "model.teacher.encoder."), "norm_frame", "norm")
            | {"model.teacher.encoder.cls_token": torch.zeros(1), "model.student.encoder.pos_embed": torch.zeros(1)}
        ),
    ],
}


def read_saved(contents, folder):
    torch.save(contents, folder / "file.pt")
    return read_pretrained_file(folder / "file.pt")


def refused_by_old_torch():
    return (
        pytest.raises(earmark.EarmarkError, match=r"needs torch 2\.6") if torch.__version__ < "2.6" else nullcontext()
    )


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_weights(name, flat_tensors, tmp_path):
    def firsts(contents):
        state = read_saved(contents, tmp_path).encoder
        return {key: tensor[(0,) * tensor.ndim].item() for key, tensor in state.items()}

    tensors = flat_tensors(name)
    expected = firsts(tensors)
    for layout in LAYOUTS[name]:
        contents = layout(tensors)
        with refused_by_old_torch() if "hyper_parameters" in contents else nullcontext():
            assert firsts(contents) == expected


def test_no_code_in_a_checkpoint_runs(flat_tensors, tmp_path):
    class Toucher:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    with refused_by_old_torch():
        assert read_saved(flat_tensors("frame_mn06") | {"callback": Toucher()}, tmp_path).classes == 447
    assert not (tmp_path / "touched").exists()


def test_a_torchscript_file_is_refused(tmp_path):
    torch.save({}, tmp_path / "file.pt")
    with zipfile.ZipFile(tmp_path / "file.pt", "a") as archive:
        archive.writestr("file/constants.pkl", b"")  # by which torch knows one
    with pytest.raises(earmark.EarmarkError, match="plain tensors"):
        read_pretrained_file(tmp_path / "file.pt")


def test_a_clip_head_for_other_classes_is_left_out(flat_tensors, tmp_path):
    head = read_saved(flat_tensors("frame_mn06") | {"weak_head.bias": torch.zeros(527)}, tmp_path).head
    assert torch.equal(head["clips.weight"], head["frames.weight"])


def without(tensors, part):
    return {key: tensor for key, tensor in tensors.items() if part not in key}


@pytest.mark.parametrize(
    ("name", "preset", "change", "cause"),
    [
        ("frame_mn06", "audioset-small", dict, "of the preset frame_mn06, not frame_mn10"),
        ("frame_mn06", "frame_mn06", lambda tensors: without(tensors, "_head"), "without a frame head"),
        ("frame_mn06", "frame_mn06", lambda tensors: without(tensors, "features.3."), "no tensor for blocks.3"),
        ("frame_mn06", "frame_mn06", lambda tensors: tensors | {"strong_head.bias": torch.ones(3)}, r"shape \(3,\)"),
        ("beats", "beats", lambda tensors: without(tensors, "k_proj"), "no tensor for blocks.0.attention.k"),
        ("beats", "beats", lambda tensors: original_beats(tensors, deep_norm=False), "deep_norm is False"),
        ("crnn", "beats", dict, "none of their tensors"),
    ],
)
def test_a_wrong_checkpoint_is_named_with_the_cause(name, preset, change, cause, flat_tensors, tmp_path):
    torch.save(change(flat_tensors(name)), tmp_path / "file.pt")
    with pytest.raises(earmark.EarmarkError, match=f"file.pt .*{cause}"):
        earmark.import_checkpoint(tmp_path / "file.pt", preset=preset, output=tmp_path / "model")
    assert not (tmp_path / "model").exists()
