"""Named models, downloaded from a server on loopback."""

import hashlib
import io
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import soundfile
import torch

import earmark
from earmark.config.architecture import EncoderSettings
from earmark.config.model_info import read_model_info
from earmark.models.named import model_folder
from earmark.nn.network import build_encoder

WEIGHTS, CLASS_LIST = "frame_mn10_strong_1.pt", "audioset_classes.py"
CLASSES = ["Dental drill, dentist's drill", *(f"Sound {number}" for number in range(446))]
CLASS_SOURCE = f"raise SystemExit\nas_strong_train_classes = {CLASSES}\nas_weak_classes = ['Speech']\n".encode()


def checkpoint(name):
    """A file in PretrainedSED's layout, in which the first class always sounds and no other does."""
    tensors = {}
    for key, tensor in (encoder := build_encoder(EncoderSettings(name=name))).state_dict().items():
        theirs = key.replace("blocks", "features").replace("parts", "block").replace(".fc", ".conc_se_layers.0.fc")
        tensors[f"model.frame_mn.{theirs}"] = tensor
    bias = torch.tensor([5.0] + [-5.0] * 446)
    file = io.BytesIO()
    torch.save(tensors | {"strong_head.weight": torch.zeros(447, encoder.width), "strong_head.bias": bias}, file)
    return file.getvalue()


@pytest.fixture(scope="module")
def weights():
    return checkpoint("frame_mn10")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.removeprefix("/")
        self.server.asked.append(name)
        if name not in self.server.files:
            self.send_error(404)
            return
        body = self.server.files[name]
        self.send_response(200)
        if self.server.states_length:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.cut_at])

    def log_message(self, *_):
        pass


def take_as_published(class_list, monkeypatch):
    monkeypatch.setattr("earmark.models.audioset._CLASS_LIST_SHA256", hashlib.sha256(class_list).hexdigest())


@pytest.fixture(autouse=True)
def server(weights, tmp_path, monkeypatch):
    take_as_published(CLASS_SOURCE, monkeypatch)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = {WEIGHTS: weights, CLASS_LIST: CLASS_SOURCE}, []
        server.cut_at, server.states_length, server.url = None, True, f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("EARMARK_MIRROR", server.url)
        monkeypatch.setenv("EARMARK_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def clip(tmp_path):
    soundfile.write(tmp_path / "clip.wav", np.random.default_rng(0).uniform(-0.5, 0.5, 32_000), 16_000)
    return tmp_path / "clip.wav"


def cached_files(tmp_path):
    return sorted(path.name for path in (tmp_path / "cache").rglob("*") if path.is_file())


def test_a_model_downloads_once_and_detects_by_name(server, cli, clip, tmp_path):
    first = cli("detect", clip, "--model", "audioset-small")
    assert first.status == 0, first.err
    assert [row.split("\t")[3] for row in first.out.splitlines()[1:]] == CLASSES[:1]
    assert f"Downloading {server.url}/{WEIGHTS}" in first.err
    assert cli("detect", clip, "--model", "audioset-small").out == first.out
    assert sorted(server.asked) == [CLASS_LIST, WEIGHTS]
    assert cached_files(tmp_path) == [CLASS_LIST, WEIGHTS, "model.json", "weights.safetensors"]
    assert [model.on_disk for model in earmark.list_models() if "audioset" in model.name] == [True, False, False]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"cut_at": 100_000}, "IncompleteRead(100000 bytes read"),
        ({"cut_at": 100_000, "states_length": False}, "gave a wrong file"),
        ({"files": {WEIGHTS: b"<html>Please log in</html>"}}, "gave a wrong file"),
        ({"files": {}}, "Not Found"),
    ],
)
def test_a_failed_download_says_what_to_do_and_leaves_nothing(server, cli, clip, tmp_path, fault, cause):
    working = {name: getattr(server, name) for name in fault}
    vars(server).update(fault)
    failed = cli("detect", clip, "--model", "audioset-small")
    message = failed.err.partition("earmark: ")[2]
    assert failed.status == 1
    assert cause in message
    assert f"{server.url}/{WEIGHTS}" in message
    assert f"save it as {tmp_path / 'cache' / 'downloads' / WEIGHTS}" in message
    assert cached_files(tmp_path) == []
    vars(server).update(working)
    assert len(read_model_info(model_folder("audioset-small")).classes) == 447


def test_a_model_that_was_partly_cleaned_from_the_cache_is_made_again():
    (model_folder("audioset-small") / "model.json").unlink()
    assert len(read_model_info(model_folder("audioset-small")).classes) == 447


def test_tuning_some_classes_is_stored_in_the_named_model(clip):
    scores = earmark.load("audioset-small").scores(clip, classes=CLASSES[:1])
    truth = earmark.Events.from_rows([(scores.recordings[0], 0, 2, CLASSES[0])], durations=[2])
    tuned = earmark.tune(scores, truth, method="csebb", folds=0, output="audioset-small")
    assert earmark.load("audioset-small").params.thresholds[:2] == (tuned.thresholds[0], 0.2)
    assert tuned.thresholds[0] != 0.2


def test_another_networks_checkpoint_is_a_wrong_file(server, tmp_path):
    server.files[WEIGHTS] = checkpoint("frame_mn06")
    with pytest.raises(earmark.EarmarkError, match="wrong file: it holds frame_mn06 with 447 classes, not frame_mn10"):
        model_folder("audioset-small")
    assert cached_files(tmp_path) == []


@pytest.mark.parametrize("text", [b"<html>", b"as_strong_train_classes = ['Dog']", b"as_strong_train_classes = f()"])
def test_a_wrong_class_list_makes_no_model(server, tmp_path, monkeypatch, text):
    server.files[CLASS_LIST] = text
    take_as_published(text, monkeypatch)
    with pytest.raises(earmark.EarmarkError, match=f"{CLASS_LIST} gave a wrong file"):
        model_folder("audioset-small")
    assert cached_files(tmp_path) == [WEIGHTS]


def test_a_class_list_with_another_checksum_is_a_wrong_file(server, tmp_path):
    server.files[CLASS_LIST] = CLASS_SOURCE.replace(b"Sound 1", b"Noise 1")
    with pytest.raises(earmark.EarmarkError, match=f"{CLASS_LIST} gave a wrong file: its SHA-256 is not"):
        earmark.list_classes("audioset-small")
    assert cached_files(tmp_path) == []


def test_a_mirror_may_be_a_folder_on_disk(tmp_path, monkeypatch):
    (tmp_path / CLASS_LIST).write_bytes(CLASS_SOURCE)
    monkeypatch.setenv("EARMARK_MIRROR", tmp_path.as_uri())
    assert list(earmark.list_classes("audioset-small")) == CLASSES


def test_a_terminal_shows_a_downloads_progress(cli, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "100%" in cli("models", "audioset-small").err


def test_without_a_network_files_from_the_user_serve(weights, tmp_path, monkeypatch):
    downloads = tmp_path / "cache" / "downloads"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv("EARMARK_MIRROR", url)
        with pytest.raises(earmark.EarmarkError, match=f"could not download {url}/{WEIGHTS}: .*refused") as failure:
            model_folder("audioset-small")
        assert str(downloads / WEIGHTS) in str(failure.value)
        assert cached_files(tmp_path) == []

        (downloads / WEIGHTS).write_bytes(weights[:-99])
        with pytest.raises(earmark.EarmarkError, match=f"replace it with {url}/{WEIGHTS}"):
            model_folder("audioset-small")
        assert cached_files(tmp_path) == [WEIGHTS]

        (downloads / WEIGHTS).write_bytes(weights)
        (downloads / CLASS_LIST).write_bytes(CLASS_SOURCE)
        assert list(read_model_info(model_folder("audioset-small")).classes) == CLASSES


def test_import_numbers_the_classes_or_reads_the_authors_list(server, weights, tmp_path):
    (tmp_path / WEIGHTS).write_bytes(weights)
    (tmp_path / CLASS_LIST).write_bytes(CLASS_SOURCE)
    for classes, first in ((None, "0"), (tmp_path / CLASS_LIST, CLASSES[0])):
        model = earmark.import_checkpoint(
            tmp_path / WEIGHTS, preset="audioset-small", classes=classes, output=tmp_path / "model", overwrite=True
        )
        assert earmark.list_classes(model)[0] == first
    assert server.asked == []
    with pytest.raises(earmark.EarmarkError, match="earmark import"):
        model_folder(tmp_path / WEIGHTS)


def test_models_lists_facts_and_classes_without_fetching_weights(server, cli):
    listed = cli("models").out
    [row] = (line.split() for line in listed.splitlines() if line.endswith(WEIGHTS))
    assert row[:-1] == ["audioset-small", "447", "15.3", "MB", "no", "MIT"]
    assert "generated weights, and not yet with the real files" in listed
    assert cli("models", "audioset-beats").out.splitlines() == CLASSES
    assert server.asked == [CLASS_LIST]
