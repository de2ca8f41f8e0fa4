from copy import deepcopy

import numpy as np
import pytest
import torch

from earmark import EarmarkError
from earmark.config.architecture import Architecture, EncoderSettings
from earmark.config.presets import PRESETS
from earmark.models.scorer import Scorer
from earmark.nn.encoders.encoder import pool
from earmark.nn.network import Network, build_encoder

MOBILE = EncoderSettings(name="frame_mn06")


def noise(clips, samples=160_000):
    return 0.1 * torch.randn(clips, samples, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(("length", "frames"), [(496, 250), (496, 156), (250, 156), (499, 250), (250, 313), (9, 9)])
def test_pooling_is_adaptive_average_pooling(length, frames):
    vectors = noise(2, 3 * length).unflatten(1, (length, 3))
    torch.testing.assert_close(pool(vectors, frames), torch.nn.functional.adaptive_avg_pool1d(vectors.mT, frames).mT)


@pytest.mark.parametrize("name", ["atst_frame", "beats", "frame_mn10"])
def test_layers_hold_each_parameter_once(name):
    with torch.device("meta"):
        encoder = build_encoder(EncoderSettings(name=name))
    in_layers = [id(parameter) for layer in encoder.layers() for parameter in layer.parameters()]
    assert sorted(in_layers) == sorted(map(id, encoder.parameters()))


@pytest.mark.parametrize("name", ["atst_frame", "beats", "frame_mn06"])
def test_bfloat16_stays_close_to_float32(name):
    torch.manual_seed(0)
    encoder = build_encoder(EncoderSettings(name=name)).eval()
    if name != "frame_mn06":
        encoder.blocks = encoder.blocks[:1]
    rounded, audio = deepcopy(encoder), noise(1, 6000)
    rounded.compile_for_inference(bfloat16=True)
    with torch.inference_mode():
        exact, near = encoder(audio, 8), rounded(audio, 8)
    assert near.dtype == torch.float32
    assert 0 < (near - exact).norm() < 0.05 * exact.norm()


@pytest.fixture(scope="module")
def fused():
    torch.manual_seed(0)
    return Network(Architecture(**dict(PRESETS["small"]) | {"encoders": (MOBILE, MOBILE)}), 3)


def test_cached_embeddings_give_the_same_scores_while_training(fused):
    audio = noise(2)
    with torch.no_grad():
        embeddings = fused.train().embed(audio)
        expected = fused.eval()(audio)
        assert embeddings.shape == (2, fused.architecture.frames, 2 * 576)
        assert torch.equal(fused.predict(fused.front_end(audio), embeddings).frames, expected.frames)
        assert not torch.equal(fused.predict(fused.front_end(audio), embeddings + 1).frames, expected.frames)
    [(frames, _)] = Scorer(fused, device="cpu", precision="float32").score([audio[1].numpy()])
    np.testing.assert_allclose(frames, expected.frames[1], atol=1e-5)


def test_gradients_reach_every_parameter_of_a_fused_network(fused):
    fused.train()(noise(1)).clips.sum().backward()
    assert [name for name, parameter in fused.named_parameters() if parameter.grad is None] == []


def test_a_fused_network_needs_both_inputs(fused):
    with pytest.raises(TypeError, match="embeddings if it has encoders"):
        fused.predict(fused.front_end(noise(1)))


def test_a_linear_head_stores_no_crnn():
    architecture = Architecture(head="linear", encoders=(MOBILE,))
    assert set(architecture.model_dump()) == {"head", "encoders"}
    assert Architecture.model_validate_json(architecture.model_dump_json()) == architecture


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"head": "linear"}, "needs an encoder"),
        ({"encoders": [{"name": "bets"}]}, "'bets' is none of"),
        ({"encoders": [MOBILE], "front_end": {"sample_rate": 32_000}}, "sample_rate of 16000"),
        ({"encoders": [MOBILE], "head": "linear", "network": {"gru_units": 8}}, "describe a CRNN"),
    ],
)
def test_impossible_architectures(values, cause):
    with pytest.raises(EarmarkError, match=cause):
        Architecture.parse(values, "recipe")
