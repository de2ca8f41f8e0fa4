import hashlib
import json
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import soundfile
import torch

import earmark
from earmark.config.presets import PRESETS
from earmark.models.model import Model
from earmark.models.pretrained import pretrained_network
from earmark.models.scorer import Scorer
from earmark.postprocessing.params import Params

transformers = pytest.importorskip("transformers")

AUDIO = (0.1 * np.random.default_rng(0).standard_normal(160_000) * np.linspace(0, 1, 160_000) + 0.01).astype("f4")
TINY = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 8,
    "conv_dim": [4] * 7,
    "num_conv_pos_embedding_groups": 2,
}


def save_tiny(folder, kind, *, normalize=True, rate=16_000, **settings):
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **TINY, **settings))
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=normalize, sampling_rate=rate)
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return model.eval(), extractor


def vectors_of(source):
    [encoder] = pretrained_network(None, [source], 2).train().encoders
    in_layers = [id(parameter) for layer in encoder.layers() for parameter in layer.parameters()]
    assert sorted(in_layers) == sorted(map(id, encoder.parameters()))
    with torch.no_grad():
        return encoder.encode(encoder.features(torch.from_numpy(AUDIO)[None]))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("wav2vec2", {}),
        ("wav2vec2", {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}),
        ("hubert", {"normalize": False}),
        *((kind, {}) for kind in ("data2vec-audio", "unispeech", "wav2vec2-conformer", "wavlm")),
    ],
)
def test_waveform_encoders_agree_with_transformers(kind, settings, tmp_path):
    model, extractor = save_tiny(tmp_path, kind, **settings)
    with torch.no_grad():
        expected = model(**extractor(AUDIO, sampling_rate=16_000, return_tensors="pt")).last_hidden_state
    torch.testing.assert_close(vectors_of(tmp_path), expected, atol=1e-4, rtol=0)


@pytest.fixture(scope="module")
def whisper():
    try:
        return transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    except OSError:
        pytest.skip("the Hugging Face hub cannot be reached")


def test_whisper_agrees_with_transformers_on_ten_seconds_of_positions(whisper):
    features = transformers.WhisperFeatureExtractor(chunk_length=10)(AUDIO, sampling_rate=16_000, return_tensors="pt")
    whisper.config.max_source_positions = 500
    whisper.embed_positions = torch.nn.Embedding.from_pretrained(whisper.embed_positions.weight[:500])
    with torch.no_grad():
        expected = whisper(features.input_features).last_hidden_state
    torch.testing.assert_close(vectors_of("openai/whisper-tiny"), expected, atol=2e-3, rtol=0)


@pytest.fixture
def saved(tmp_path):
    save_tiny(tmp_path / "source", "wav2vec2")
    network = pretrained_network(PRESETS["small"], [tmp_path / "source"], 2).eval()
    Model(network, ("a", "b"), Params.default(["a", "b"]), {}).write(tmp_path / "model")
    shutil.rmtree(tmp_path / "source")
    return network


def test_a_saved_model_detects_in_a_new_process_without_its_source(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    soundfile.write(tmp_path / "clip.wav", AUDIO, 16_000, "FLOAT")
    command = ["detect", "clip.wav", "--model", "model", "--precision", "float32", "--scores", "scores.npz"]
    subprocess.run([sys.executable, "-m", "earmark", *command], cwd=tmp_path, check=True)
    with torch.no_grad():
        expected = saved(torch.from_numpy(AUDIO)[None]).frames[0]
    np.testing.assert_allclose(earmark.read_scores(tmp_path / "scores.npz").values, expected, atol=1e-5)


def test_bfloat16_stays_close_to_float32(saved):
    [(exact, _)], [(near, _)] = (
        Scorer(saved, device="cpu", precision=precision).score([AUDIO]) for precision in ("float32", "bfloat16")
    )
    assert 0 < np.abs(near - exact).max() < 0.02


def edit_config(model, **changes):
    stored = json.loads((model / "model.json").read_text())
    stored["architecture"]["encoders"][0]["config"] |= changes
    (model / "model.json").write_text(json.dumps(stored))


def test_a_stored_config_cannot_choose_code(saved, tmp_path):
    edit_config(tmp_path / "model", attn_implementation="no such kernel", auto_map={"AutoModel": "absent.Model"})
    config = Model.read(tmp_path / "model").network.encoders[0].model.config
    assert config._attn_implementation == "sdpa"
    assert not hasattr(config, "auto_map")


@pytest.mark.parametrize(
    ("changes", "cause"), [({"model_type": "bert"}, "is a bert model"), ({"num_attention_heads": 7}, "is wrong")]
)
def test_a_wrong_stored_config(saved, tmp_path, changes, cause):
    edit_config(tmp_path / "model", **changes)
    with pytest.raises(earmark.EarmarkError, match=cause):
        Model.read(tmp_path / "model")


def test_sources_that_are_no_encoder(tmp_path):
    save_tiny(tmp_path / "phone", "wav2vec2", rate=8000)
    save_tiny(tmp_path / "bare", "wav2vec2")
    (tmp_path / "bare/model.safetensors").unlink()
    save_tiny(tmp_path / "cut", "wav2vec2")
    (weights := tmp_path / "cut/model.safetensors").write_bytes(weights.read_bytes()[:-99])
    sources = {
        tmp_path / "cut": "could not load the encoder",
        tmp_path / "phone": "8000 Hz",
        tmp_path / "bare": "could not load the encoder",
        tmp_path: "has no config.json",
        tmp_path / "absent.pt": "absent.pt: No such file",
        "whisper": "unknown encoder 'whisper'",
    }
    for source, cause in sources.items():
        with pytest.raises(earmark.EarmarkError, match=cause):
            pretrained_network(None, [source], 2)


class Hub(BaseHTTPRequestHandler):
    """Serves `lab/old` from a folder. `lab/gated` asks for a token, and no other model exists."""

    def do_HEAD(self):
        path, body = self.server.folder / self.path.rpartition("/")[2], b""
        if self.path.startswith("/lab/old/resolve/") and path.is_file():
            status, headers, body = 200, {"ETag": hashlib.sha256(path.read_bytes()).hexdigest()}, path.read_bytes()
        elif "lab/old" in self.path:
            status, headers = 404, {"X-Error-Code": "EntryNotFound"}
        else:
            status, headers = 401, {"X-Error-Code": "GatedRepo" if "lab/gated" in self.path else "RepoNotFound"}
        self.send_response(status)
        for name, value in {**headers, "X-Repo-Commit": "a" * 40, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, url = tmp_path / "served", f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_ETAG_TIMEOUT": 10,
        }
        for name, value in settings.items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("name", "remedy"), [("lab/gated", "have access to it at"), ("lab/absent", "hf auth login")])
def test_a_gated_or_missing_model_says_what_to_do(hub, name, remedy):
    with pytest.raises(earmark.EarmarkError, match=f"could not load the encoder {name}: .*{remedy}"):
        pretrained_network(None, [name], 2)


def test_a_model_without_safetensors_loads_unconverted_and_then_offline(hub, monkeypatch):
    model, _ = save_tiny(hub.folder, "wav2vec2", auto_map={"AutoModel": "absent.Model"})
    (hub.folder / "model.safetensors").unlink()
    torch.save(model.state_dict(), hub.folder / "pytorch_model.bin")
    converted = []
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", lambda name, **_: converted.append(name))
    online = vectors_of("lab/old")
    assert converted == []

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    shutil.rmtree(hub.folder)
    assert vectors_of("lab/old").equal(online)
    with pytest.raises(earmark.EarmarkError, match="couldn't find them in the cached files"):
        pretrained_network(None, ["lab/other"], 2)
