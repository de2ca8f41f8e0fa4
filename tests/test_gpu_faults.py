"""What goes wrong with GPUs, acted out on the CPU. `make gpu-check` meets the real thing."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
import torch

import earmark
from earmark.config.presets import PRESETS
from earmark.data.tensors import Batch
from earmark.models.gpu_batches import BATCH_SIZES, GpuBatches
from earmark.nn import devices
from earmark.nn.crnn import Prediction
from earmark.nn.network import Network
from earmark.training.cuda_graph import WARM_UP, CudaGraphStep
from earmark.training.mean_teacher import MeanTeacher
from tests.data.sounds import TINY_OPTIONS

CPU = torch.device("cpu")


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a GPU that does not work")
def test_a_gpu_that_torch_reports_and_cannot_use_is_passed_over(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    devices._default_device.cache_clear()
    assert devices.choose_device() == devices.choose_device() == CPU
    (line,) = caplog.text.splitlines()
    assert "The CPU is used" in line
    with pytest.raises(earmark.EarmarkError, match="--device cpu"):
        devices.choose_device("cuda")


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
@pytest.mark.parametrize("bfloat16", [False, True])
def test_float32_is_not_rounded_and_the_callers_choice_comes_back(bfloat16):
    with devices.in_precision(torch.device("cuda"), bfloat16=bfloat16):
        assert torch.backends.cudnn.allow_tf32 == bfloat16
    assert torch.backends.cudnn.allow_tf32


def scored(count, memory=BATCH_SIZES[-1]):
    """Each window's score is its number. Returns them, and the sizes of the batches that fitted."""
    sizes = []

    def predict(audio):
        if len(audio) > memory:
            raise torch.cuda.OutOfMemoryError
        sizes.append(len(audio))
        return Prediction(audio[:, None], audio)

    batches = GpuBatches(predict, CPU)(np.arange(count, dtype=np.float32)[:, None])
    return [score for _, clips in batches for score in clips.flatten().tolist()], sizes


@pytest.mark.parametrize(("count", "sizes"), [(0, []), (1, [1]), (3, [4]), (64, [64]), (133, [64, 64, 16])])
def test_a_few_windows_make_a_small_batch(count, sizes):
    assert scored(count) == (list(range(count)), sizes)


def test_detecting_goes_on_with_smaller_batches():
    assert scored(70, memory=10) == (list(range(70)), [4] * 18)
    with pytest.raises(earmark.EarmarkError, match="--device cpu"):
        scored(2, memory=0)


def test_training_names_the_setting_to_lower(scapes, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(MeanTeacher, "forward", mock.Mock(side_effect=torch.cuda.OutOfMemoryError))
    data = "--audio", scapes / "strong/audio", "--labels", scapes / "strong/labels.tsv"
    result = cli("train", *data, *TINY_OPTIONS, "-o", tmp_path)
    assert result.status == 1
    assert "training.batch=[2,1,1]" in result.err


def test_a_recording_that_fails_leaves_no_gradient(monkeypatch, caplog):
    for name in ("Stream", "CUDAGraph", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, mock.Mock())
    for name in ("stream", "graph"):
        monkeypatch.setattr(torch.cuda, name, lambda *_, **__: nullcontext())
    layer, gradients, calls = torch.nn.Linear(1, 1), [], iter(range(100))

    def step(batch):
        layer(batch.mel).sum().backward()
        if next(calls) == WARM_UP:
            raise RuntimeError("operation not permitted when stream is capturing\nSearch for it")
        gradients.append(layer.bias.grad.item())
        layer.zero_grad()

    graphed = CudaGraphStep(step, layer)
    for _ in range(WARM_UP + 2):
        graphed(Batch(*torch.ones(5, 1)))
    assert gradients == [1] * (WARM_UP + 2)
    assert caplog.messages == [
        "Training goes on without a CUDA graph: operation not permitted when stream is capturing"
    ]


def test_a_copy_has_its_recurrent_weights_laid_out_for_cudnn(monkeypatch):
    network, flattened = Network(PRESETS["small"], 2), []
    monkeypatch.setattr(torch.nn.GRU, "flatten_parameters", lambda gru: flattened.append(gru))
    copy = network.copy()
    assert flattened == [copy.crnn.gru]
