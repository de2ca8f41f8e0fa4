import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import earmark
from earmark.config.architecture import Architecture, FrontEndSettings, NetworkSettings
from earmark.models.model import Model
from earmark.models.scorer import Scorer
from earmark.nn.network import Network
from earmark.postprocessing.params import Params
from tests.detection.models import CLASSES, bursts

onnxruntime = pytest.importorskip("onnxruntime")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    architecture = Architecture(
        front_end=FrontEndSettings(window_samples=16_000, fft_size=512, bands=4),
        network=NetworkSettings(widths=(8, 8), branches="(2,3)", dilate_time=True, gru_units=8),
    )
    torch.manual_seed(0)
    network = Network(architecture, len(CLASSES)).requires_grad_(False)
    for weight in network.parameters():
        weight *= 3  # so that the scores vary
    Model(network, CLASSES, Params.default(CLASSES), {}).write(folder / "model")
    earmark.export(folder / "model", output=folder / "starter.onnx")
    return folder


def test_the_field_network_exports_with_its_noise_floor(tmp_path):
    front_end = FrontEndSettings(window_samples=16_000, fft_size=512, bands=16)
    torch.manual_seed(0)
    network = Network(Architecture(head="field", front_end=front_end, network={"widths": (8, 8, 8)}), len(CLASSES))
    Model(network, CLASSES, Params.default(CLASSES), {}).write(tmp_path / "model")
    earmark.export(tmp_path / "model", output=tmp_path / "field.onnx")
    windows = np.stack([bursts(1, [(0.2, 0.5)], 16_000) * (np.arange(16_000) < heard) for heard in (16_000, 9000, 0)])
    frames, _ = onnxruntime.InferenceSession(tmp_path / "field.onnx").run(None, {"audio": windows})
    np.testing.assert_allclose(frames, [ours for ours, _ in Scorer(network, device="cpu").score(windows)], atol=1e-4)


def test_onnxruntime_matches_torch_for_any_batch(folder):
    windows = np.stack([bursts(1, spans, 16_000) for spans in ([(0.2, 0.5)], [], [(0, 0.1), (0.7, 1)])])
    frames, clips = onnxruntime.InferenceSession(folder / "starter.onnx").run(None, {"audio": windows})
    ours = list(Scorer(Model.read(folder / "model").network, device="cpu", precision="float32").score(windows))
    assert frames[0].std(axis=0).max() > 0.01
    np.testing.assert_allclose(frames, [scores[0] for scores in ours], atol=1e-4, rtol=0)
    np.testing.assert_allclose(clips, [scores[1] for scores in ours], atol=1e-4, rtol=0)


def test_the_documented_example_runs_without_torch(folder):
    page = (Path(__file__).parents[2] / "docs/detecting.md").read_text(encoding="utf-8")
    (example,) = [code for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "onnxruntime" in code]
    soundfile.write(folder / "garden.wav", bursts(1, [(0.2, 0.5)], 44_100), 44_100)
    code = f"import sys; sys.modules['torch'] = sys.modules['earmark'] = None\n{example}"
    lines = subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).splitlines()
    highest = earmark.load(folder / "model", precision="float32").scores(folder / "garden.wav").values.max(axis=0)
    assert [line.split(" at ")[0] for line in lines] == list(map("{}: {:.2f}".format, CLASSES, highest))


def test_an_earlier_export_is_not_replaced_unasked(folder, cli):
    status, _, err = cli("export", folder / "model", "-o", folder / "starter.onnx")
    assert (status, "--overwrite" in err) == (1, True)
