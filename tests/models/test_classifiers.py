"""Other people's classifiers are models like any other."""

import hashlib
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch

import earmark
from earmark import EarmarkError
from earmark.models import yamnet
from earmark.models.model import Model
from earmark.nn.classifiers.classifier import yamnet_frames
from tests.data.sounds import write_recording
from tests.models.classifiers import CLASSES, RATE, WINDOW, WRITERS, layers, plain_scores, write_litert, write_onnx

SPECIES = ["Strix aluco_Tawny Owl", "Troglodytes troglodytes_Eurasian Wren", "Chloris chloris_European Greenfinch"]


@pytest.fixture(params=WRITERS)
def model(request, tmp_path):
    file = WRITERS[request.param](tmp_path / request.param)
    return earmark.import_checkpoint(file, classes=CLASSES, sample_rate=RATE, output=tmp_path / "model")


@pytest.fixture
def recording(tmp_path):
    write_recording(tmp_path / "audio/a.wav", 6.1, [(1, 2.5, 500), (4, 5, 2000)], rate=RATE)
    return tmp_path / "audio/a.wav"


@pytest.fixture
def birdnet(tmp_path):
    """Laid out as BirdNET-Analyzer's folder is."""
    (folder := tmp_path / "V2.4").mkdir()
    write_litert(folder / "BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite", shape=(1, 144_000), rate=48_000)
    for other in ("Model_INT8", "MData_Model_V2_FP16"):
        (folder / f"BirdNET_GLOBAL_6K_V2.4_{other}.tflite").touch()
    (folder / "BirdNET_GLOBAL_6K_V2.4_Labels.txt").write_text("\n".join(SPECIES))
    return earmark.import_checkpoint(folder, output=tmp_path / "birdnet")


@pytest.mark.parametrize("steps", [1, 2, 5])
@pytest.mark.parametrize("seconds", [0.3, 0.5, 2.93, 6])
def test_a_frame_has_the_mean_score_of_the_windows_that_hear_it(model, recording, steps, seconds):
    samples, hop = soundfile.read(recording, dtype="float32")[0][-round(seconds * RATE) :], WINDOW // steps
    scores = earmark.load(model, hop=hop / RATE).scores(samples, sample_rate=RATE)
    padded, windows = np.pad(samples, (0, WINDOW)), max(len(scores.values) - steps, 0) + 1
    plain = np.array([plain_scores(padded[start * hop :][:WINDOW]) for start in range(windows)])
    expected = [plain[max(frame - steps + 1, 0) : frame + 1].mean(0) for frame in range(len(scores.values))]
    assert (len(scores.values), scores.edges[-1]) == (-(-len(samples) // hop), seconds)
    np.testing.assert_allclose(scores.values, expected, atol=1e-4)


def test_detect_listen_and_tune(cli, model, recording, tmp_path):
    events = earmark.detect(recording, model=model)
    assert [event.event_label for event in events] == ["low", "high"]
    np.testing.assert_allclose([event[1:3] for event in events], [(1, 2.5), (4, 5)], atol=0.25)
    listener = earmark.load(model).listen(sample_rate=RATE)
    blocks = np.array_split(soundfile.read(recording)[0], 17)
    heard = [event for found in [*map(listener.push, blocks), listener.finish()] for event in found]
    assert [event[1:] for event in heard] == [event[1:] for event in events]
    (tmp_path / "a.txt").write_text("1\t2.5\tlow\n4\t5\thigh\n")
    assert cli("detect", recording, "--model", model, "--hop", 0.1, "--scores", tmp_path / "scores.npz").status == 0
    assert cli("tune", tmp_path / "scores.npz", "--truth", tmp_path / "a.txt", "-o", model).status == 0


def test_a_model_that_has_run_can_be_sent_to_a_worker(model):
    network, audio = Model.read(model).network, torch.rand(1, WINDOW)
    expected = network(audio).clips
    assert torch.equal(pickle.loads(pickle.dumps(network))(audio).clips, expected)


def test_a_run_resumes_and_ray_gives_the_same(cli, birdnet, recording, tmp_path):
    pytest.importorskip("ray")
    command, output = ("detect", recording.parent, "--model", birdnet, "--hop", 1), tmp_path / "events.tsv"
    (later := recording.with_name("b.wav")).touch()  # bad, so that the run stays unfinished
    assert cli(*command, "-o", output).status == 1
    write_recording(later, 7, [(3, 6, 1000)], rate=RATE)
    on_ray = [sys.executable, "-m", "earmark", *command, "-o", output, "--cluster", "local", "--workers", 1]
    resumed = subprocess.run(list(map(str, on_ray)), capture_output=True, text=True, check=True)
    assert "Resuming: 1 of 2" in resumed.stderr
    assert "Eurasian Wren" in output.read_text()
    assert output.read_text() == cli(*command).out


def test_the_embedding_is_what_the_last_layer_reads(model):
    audio = torch.rand(2, WINDOW)
    _, embeddings = Model.read(model).network.classifier.logits_and_embeddings(audio)
    np.testing.assert_allclose(embeddings, abs(audio.numpy() @ layers()[0].T), atol=1e-5)


def test_an_onnx_file_may_state_its_classes_and_rate_and_give_probabilities(tmp_path, recording):
    stated = {"classes": json.dumps(CLASSES), "sample_rate": str(RATE)}
    file = write_onnx(tmp_path / "a.onnx", shape=("clips", "samples"), sigmoid=True, **stated)
    with pytest.raises(EarmarkError, match="give --window"):
        earmark.import_checkpoint(file, output=tmp_path / "model")
    earmark.import_checkpoint(file, window=0.5, hop=0.5, output=tmp_path / "model")
    scores = earmark.load(tmp_path / "model").scores(recording)
    np.testing.assert_allclose(scores.values[2], plain_scores(soundfile.read(recording)[0][8000:12_000]), atol=1e-4)


@pytest.mark.parametrize("name", WRITERS)
def test_import_says_what_is_wrong(cli, tmp_path, name):
    file, names = WRITERS[name](tmp_path / name), tmp_path / "classes.txt"

    def refusal(*options):
        status, _, err = cli("import", file, *options, "-o", tmp_path / "model")
        assert (status, (tmp_path / "model").exists()) == (1, False)
        return err.splitlines()[-1]

    names.write_text("low\nhigh\n")
    assert "give --classes" in refusal()
    assert "give --sample-rate" in refusal("--classes", names)
    assert "3 scores, but 2 are named" in refusal("--classes", names, "--sample-rate", RATE)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert "is damaged" in refusal("--classes", names)
    WRITERS[name](file, shape=(1, 40, 100))
    assert "it reads 1 × 40 × 100 values" in refusal("--classes", names)
    with pytest.raises(EarmarkError, match="earmark import"):
        earmark.load(file)


def test_birdnets_folder_is_enough_and_its_licence_stays_with_it(birdnet, recording):
    assert earmark.list_classes(birdnet) == ("Tawny Owl", "Eurasian Wren", "European Greenfinch")
    assert "non-commercial" in (birdnet / "CLASSIFIER-LICENCE.txt").read_text()
    assert next(iter(earmark.detect(recording, model=birdnet)))[1:4] == (0, pytest.approx(3, abs=0.1), "Tawny Owl")
    with pytest.raises(EarmarkError, match="cannot be exported"):
        earmark.export(birdnet, output=birdnet / "a.onnx")


@pytest.mark.parametrize(
    "listed",
    [
        "\n".join(SPECIES[:2]).encode(),
        "\ufefftawny owl \r\n\r\nTroglodytes troglodytes\r\n".encode(),
        "Strix aluco_Waldkauz\nTroglodytes troglodytes_Zaunkönig\n".encode("cp1252"),
    ],
    ids=["BirdNET's list", "typed", "in German"],
)
def test_a_species_list_chooses_the_classes(birdnet, recording, tmp_path, listed):
    (tmp_path / "species.txt").write_bytes(listed)
    scores = earmark.load(birdnet).scores(recording, classes=tmp_path / "species.txt")
    assert (scores.classes, scores.values.shape[1]) == (("Tawny Owl", "Eurasian Wren"), 2)


@pytest.mark.parametrize(
    ("classes", "message"),
    [("Strix alucco", "did you mean 'Strix aluco'"), ("Owl", "'Tawny Owl'"), ("gone.txt", "no such list")],
)
def test_an_unknown_species_gets_suggestions(birdnet, recording, classes, message):
    with pytest.raises(EarmarkError, match=message):
        earmark.detect(recording, model=birdnet, classes=classes)


def test_only_a_classifier_has_a_hop(model):
    with pytest.raises(EarmarkError, match="only a window classifier"):
        earmark.load("starter", hop=1)
    with pytest.raises(EarmarkError, match=r"to the window's 0\.5 s"):
        earmark.load(model, hop=2)


def test_yamnets_front_end_is_the_published_one():
    audio = np.random.default_rng(0).uniform(-1, 1, 15_600)
    frames = np.lib.stride_tricks.sliding_window_view(audio, 400)[::160] * np.hanning(401)[:-1]
    bins, edges = np.log1p(np.arange(257) * 31.25 / 700), np.linspace(*np.log1p(np.array([125, 7500]) / 700), 66)
    filters = np.stack([np.interp(bins, edges[band : band + 3], [0, 1, 0]) for band in range(64)], 1)
    found = yamnet_frames(torch.tensor(audio, dtype=torch.float32)[None])[0]
    np.testing.assert_allclose(found, np.log(abs(np.fft.rfft(frames, 512)) @ filters + 0.001), atol=1e-4)


def test_yamnet_is_fetched_once_and_checked(cli, tmp_path, monkeypatch, recording):
    (mirror := tmp_path / "mirror").mkdir()
    file = write_litert(mirror / "yamnet_spectra_in.tflite", shape=(1, 96, 64))
    (names := mirror / "yamnet_class_map.csv").write_text('index,mid,display_name\n0,a,Speech\n1,b,"Cry, sob"\n2,c,Dog')
    monkeypatch.setenv("EARMARK_MIRROR", mirror.as_uri())
    monkeypatch.setenv("EARMARK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(yamnet, "CLASS_LIST_SHA256", hashlib.sha256(names.read_bytes()).hexdigest())
    assert "SHA-256" in cli("detect", recording, "--model", "yamnet").err
    monkeypatch.setattr(yamnet, "SHA256", hashlib.sha256(file.read_bytes()).hexdigest())
    assert cli("detect", recording, "--model", "yamnet").status == 0
    file.unlink()
    assert earmark.load("yamnet").classes == ("Speech", "Cry, sob", "Dog")
