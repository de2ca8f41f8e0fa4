"""The Triton kernels: on a GPU where there is one, and otherwise in Triton's interpreter."""

import os

import pytest
import torch

from earmark.config.architecture import BlockShape, NetworkSettings
from earmark.nn.crnn import Block
from earmark.nn.devices import in_precision
from tests.nn.test_network import assert_matches_the_plain_formula, random_pair

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
if DEVICE.type == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
pytest.importorskip("triton")


@pytest.fixture(autouse=True)
def _kernels(monkeypatch):
    if DEVICE.type == "cpu":
        monkeypatch.setattr("earmark.nn.dynamic.has_gpu_kernels_for", lambda _: True)
    with in_precision(DEVICE, bfloat16=False):
        yield


@pytest.mark.parametrize("seed", range(6 if DEVICE.type == "cpu" else 12))
def test_scores_gradients_and_statistics_match_the_plain_formula(seed):
    ours, published, features = random_pair(seed)
    training = seed > 0 or DEVICE.type == "cuda"  # cuDNN's GRU has gradients only in training
    assert_matches_the_plain_formula(ours.to(DEVICE), published, features[:2], training)


@pytest.mark.parametrize("pooling", [1, 2])
def test_dropout_drops_its_share_and_the_gradient_knows_which(pooling):
    torch.manual_seed(0)
    block = Block(BlockShape(3, 70, 0, (), (pooling, 2)), NetworkSettings(block_dropout=0.3)).to(DEVICE)
    with torch.no_grad():  # so that all values are 1 before dropout
        block.norm.weight.zero_(), block.norm.bias.fill_(1), block.gate.weight.zero_(), block.gate.bias.fill_(30)
    x = torch.randn(2, 3, 101, 4, device=DEVICE)
    out = block(x)
    kept = out.detach() * 2 * pooling * 0.7
    assert kept.mean().item() == pytest.approx(2 * pooling * 0.7, rel=0.02)
    assert kept.var().item() == pytest.approx(2 * pooling * 0.7 * 0.3, rel=0.05)
    assert not torch.equal(block(x), out)
    direction = torch.randn_like(out)
    (out * direction).sum().backward()
    torch.testing.assert_close(block.norm.bias.grad, (out * direction).sum((0, 2, 3)), atol=1e-4, rtol=1e-4)
