import os
import platform
import random
import subprocess
import sys
from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from earmark.config.architecture import BlockShape, NetworkSettings, parse_branches
from earmark.config.presets import PRESETS
from earmark.core.errors import EarmarkError
from earmark.models.importers.mdfd import load_published
from earmark.models.scorer import Scorer
from earmark.nn.crnn import CRNN
from earmark.nn.dynamic import DynamicConv
from earmark.nn.frozen import freeze
from earmark.nn.network import Network
from tests.nn.published import PublishedNetwork

WIDE = {"channels": "11/8", "pre_convolution": 16}
DILATED = "(2,3)+(2,2,3)+(2,3,3)"
PAPER_MILLIONS = [
    # Table I
    ({}, 4.428),
    *(
        ({"branches": "(1)", "branch_width": share}, millions)
        for share, millions in zip(
            ["1/32", "1/16", "1/8", "2/8", "3/8", "4/8", "5/8", "6/8", "7/8", "1"],
            [4.794, 4.996, 5.401, 6.209, 7.018, 7.827, 8.635, 9.444, 10.253, 11.061],
            strict=True,
        )
    ),
    # Table II
    ({"branches": "(1)x4", "branch_width": "1/32"}, 5.896),
    ({"branches": "(1)x2", "branch_width": "1/16"}, 5.566),
    *(
        ({"branches": f"(1)x{count}"}, millions)
        for count, millions in enumerate([6.374, 7.348, 8.322, 9.296, 10.270, 11.243, 12.217], 2)
    ),
    # Table IV
    ({"branches": "(2,3)", "branch_width": "1"}, 11.061),
    ({"branches": f"(1)×2+{DILATED}"}, 9.296),
    ({**WIDE, "branches": "(1)", "branch_width": "11/8"}, 19.317),
    ({**WIDE, "branches": "(1)x8"}, 18.157),
    ({**WIDE, "branches": f"(1)x3+(2)+(3)+{DILATED}"}, 18.157),
    ({**WIDE, "branches": f"(1)x5+{DILATED}"}, 18.157),
    ({**WIDE, "branches": f"(1)x6+{DILATED}"}, 19.582),
    ({**WIDE, "channels": "13/8", "branches": f"(1)x5+(2,2)+(3,3)+{DILATED}"}, 26.191),
    ({**WIDE, "channels": "14/8", "branches": f"(1)x5+(2,2)+(3,3)+(2,2,3,3)+{DILATED}"}, 30.894),
]


def parameter_count(settings):
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in CRNN(settings, 10).parameters())


@pytest.mark.parametrize(("settings", "millions"), PAPER_MILLIONS)
def test_parameter_counts_are_the_papers(settings, millions):
    assert round(parameter_count(NetworkSettings(**settings)) / 1e6, 3) == millions


def test_presets_have_the_published_sizes():
    sizes = {"crnn": 4_427_956, "pfd": 5_400_540, "mfd": 9_295_740, "fdy": 11_061_468, "dfd": 11_061_468}
    sizes["mdfd"] = 18_157_168
    assert {name: parameter_count(PRESETS[name].network) for name in sizes} == sizes


@pytest.mark.parametrize("notation", ["(1)+", "1,2", "(0)", "(17)", "(1,2,3,4,5)", "(2)x0"])
def test_wrong_branch_notation_is_refused(notation):
    with pytest.raises(EarmarkError, match=r"branch|dilations"):
        parse_branches(notation)


def random_pair(seed):
    """Our network and the published formulation, with one random layout and the same weights."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    branches = [tuple(rng.choices([1, 2, 3, 5], k=rng.randint(1, 4))) for _ in range(rng.randint(0, 4))]
    settings = NetworkSettings(
        widths=[8 * rng.randint(1, 5) for _ in range(rng.randint(2, 4))],
        channels=f"{max(len(branches), 1) + rng.choice([0, 0, 1, 5])}/8",
        branches="+".join(f"({','.join(map(str, branch))})" for branch in branches),
        dilate_time=rng.random() < 0.5,
        pre_convolution=rng.choice([0, 3, 16]),
        time_poolings=rng.randint(0, 2),
        gru_units=rng.choice([5, 16]),
        gru_layers=rng.randint(1, 2),
        block_dropout=0,
        head_dropout=0,
    )
    published = PublishedNetwork(settings, 3)
    for name, tensor in published.state_dict().items():
        if name.endswith("conv1d2.weight"):
            tensor *= 100  # or the temperature would leave the attention uniform
        elif name.endswith(("running_mean", "running_var")) or ("norm" in name and tensor.ndim):
            tensor += 0.3 * torch.rand_like(tensor)
    ours = CRNN(settings, 3)
    load_published(ours, published.state_dict())
    return ours, published, torch.randn(3, rng.randint(9, 70), 2 ** len(settings.widths))


# Compiled kernels take float32 on the CPU. In float64 the same layers run in plain torch.
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_scores_gradients_and_statistics_match_the_plain_formula(seed, training, dtype):
    ours, published, features = random_pair(seed)
    assert_matches_the_plain_formula(ours.to(dtype), published, features, training)


def assert_matches_the_plain_formula(ours, published, features, training):
    outputs = [scores.cpu() for scores in ours.train(training)(features.to(ours.frame_head.weight))]
    expected = published.double().train(training)(features.double())
    directions = [torch.randn_like(scores) for scores in expected]
    for scores in (outputs, expected):
        sum((own * direction).sum() for own, direction in zip(scores, directions, strict=True)).backward()
    torch.testing.assert_close(tuple(outputs), expected, atol=1e-5, rtol=0, check_dtype=False)

    wanted = deepcopy(ours)
    gradients = {name: parameter.grad for name, parameter in published.named_parameters()}
    load_published(wanted, published.state_dict() | gradients)
    found = ours.state_dict() | {name: parameter.grad for name, parameter in ours.named_parameters()}
    largest = max(gradient.abs().max() for gradient in gradients.values())
    torch.testing.assert_close(found, dict(wanted.state_dict()), atol=2e-5 * float(largest), rtol=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_frozen_inference_matches_the_plain_formula(seed):
    ours, published, features = random_pair(seed)
    freeze(ours.eval(), bfloat16=False)
    torch.testing.assert_close(tuple(ours(features)), published.eval()(features), atol=1e-5, rtol=0)


@pytest.mark.parametrize("seed", range(12))
def test_skipping_the_padding_of_a_short_recording_changes_no_score(seed):
    ours, published, features = random_pair(seed)
    padding = torch.randn(3, 1, features.shape[2]).expand(-1, 250 + seed, -1)
    features = torch.cat([features, padding], 1)
    features[0] = padding[0, 0]
    freeze(ours.eval(), bfloat16=False)
    torch.testing.assert_close(tuple(ours(features)), published.eval()(features), atol=1e-5, rtol=0)


@pytest.mark.parametrize("dilation", [2, 4, 7, 16])
@pytest.mark.parametrize("frames", [1, 31, 64, 97])
def test_any_dilation_suits_any_length(dilation, frames):
    conv = DynamicConv(BlockShape(19, 10, 4, ((1, dilation, dilation, 3),), (1, 2)), dilate_time=True).eval()
    x = torch.randn(1, 19, frames, 40)
    torch.testing.assert_close(conv(x), deepcopy(conv).double()(x.double()), atol=1e-5, rtol=0, check_dtype=False)


@pytest.mark.parametrize("seed", range(6))
def test_bfloat16_rounds_the_operands_and_nothing_else(seed):
    torch.manual_seed(seed)
    conv = DynamicConv(BlockShape(2 + 6 * seed, 7 + 5 * seed, 0, (), (1, 2)))
    x = torch.randn(2, conv.shape.inputs, 21 + 9 * seed, 4)

    def error():
        holder = SimpleNamespace(pre_convolution=[conv], blocks=[])
        freeze(holder, bfloat16=True)
        return holder.blocks(x) - torch.nn.functional.conv2d(x, conv.weight.permute(0, 3, 2, 1), conv.bias, padding=1)

    assert 2e-4 < error().std() < 3e-3
    x, conv.weight.data = (x * 10).round(), (conv.weight.data * 50).round()  # whole numbers that bfloat16 holds exactly
    assert error().abs().max() < 1e-2


def test_dropout_drops_its_share_and_the_gradient_follows_the_same_mask():
    settings = NetworkSettings(widths=[8], time_poolings=0, block_dropout=0.3)
    torch.manual_seed(0)
    block, x = CRNN(settings, 1).blocks[0], torch.randn(8, 1, 2000, 2)
    torch.nn.init.zeros_(block.norm.weight)
    torch.nn.init.ones_(block.norm.bias)
    torch.nn.init.zeros_(block.gate.weight)
    torch.nn.init.zeros_(block.gate.bias)
    out = block(x)  # each output averages two halves, each kept or dropped
    kept = (out * 4 * 0.7).round()
    assert [(kept == n).float().mean().item() for n in range(3)] == pytest.approx([0.09, 0.42, 0.49], abs=0.005)
    assert not torch.equal(out[0], out[1])
    assert not torch.equal(out, block(x))
    direction = torch.randn_like(out)
    (out * direction).sum().backward()
    torch.testing.assert_close(block.norm.bias.grad, (out * direction).sum((0, 2, 3)), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_window_scores_the_same_in_any_company(precision):
    torch.manual_seed(0)
    scorer = Scorer(Network(PRESETS["small"], 3), device="cpu", precision=precision)
    windows = np.random.default_rng(0).standard_normal((5, 160_000), np.float32) * np.float32(
        [[1], [9], [0], [0.01], [1]]
    )
    together = list(scorer.score(windows))
    for window, (frames, clips) in zip(windows, together, strict=True):
        [(frames_alone, clips_alone)] = scorer.score([window])
        assert np.array_equal(frames, frames_alone)
        assert np.array_equal(clips, clips_alone)
    assert not together[2][0].any()
    assert together[3][0].all()


@pytest.mark.parametrize("heard", [1, 16_000, 77_777, 157_951, 157_952, 159_999])
def test_a_padded_window_scores_as_it_does_in_the_unfrozen_network(heard):
    torch.manual_seed(0)
    network, window = Network(PRESETS["small"], 3).eval(), np.zeros(160_000, np.float32)
    network.front_end.high[:] = -40  # wide features, which a wrong frame could not hide in
    window[:heard] = np.random.default_rng(0).standard_normal(heard)
    [(frames, _)] = Scorer(network, device="cpu", precision="float32").score([window])
    np.testing.assert_allclose(frames, network(torch.from_numpy(window)[None]).frames[0].detach(), atol=2e-6)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="the instruction is x86's")
def test_the_product_compiles_to_the_bfloat16_instruction_where_there_is_one(tmp_path):
    script = """
import numba
from earmark.nn.cpu.products import add_product
kernel, ints, words = numba.njit(add_product.py_func), numba.intp[::1], numba.uint32[::1]
kernel.compile((numba.float32[::1], ints, words, ints, ints, words, ints, numba.intp))
print(kernel.inspect_asm(kernel.signatures[0]))
"""
    target = {
        "NUMBA_CPU_NAME": "cooperlake",
        "NUMBA_CPU_FEATURES": "+avx512f,+avx512bf16",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    assert "vdpbf16ps" in subprocess.check_output([sys.executable, "-c", script], env=os.environ | target, text=True)
