"""Small models whose scores follow the audio, so that tests need no trained one."""

import numpy as np
import torch

from earmark.config.architecture import Architecture, FrontEndSettings, NetworkSettings
from earmark.models.model import Model
from earmark.nn.network import Network
from earmark.postprocessing.params import Params

CLASSES = ("dog", "Male speech, man speaking", "rain")


def tiny_architecture(sample_rate=8000, window_samples=16_000, hop=128, time_poolings=1):
    """By default, windows of 2 s with 63 frames of 32 ms."""
    return Architecture(
        front_end=FrontEndSettings(
            sample_rate=sample_rate, window_samples=window_samples, fft_size=256, hop=hop, bands=8, high_hz=4000
        ),
        network=NetworkSettings(
            widths=(8, 8, 8), branches="(1)+(2,3)", time_poolings=time_poolings, gru_units=8, gru_layers=1
        ),
    )


def loudness_model(architecture=None, classes=CLASSES, seed=0, **params):
    """Every class scores high in loud frames and low in quiet ones, each a little differently."""
    torch.manual_seed(seed)
    network = Network(architecture or tiny_architecture(), len(classes)).eval().requires_grad_(False)
    network.front_end.low[:], network.front_end.high[:] = -50, 50
    crnn = network.crnn
    for block in crnn.blocks:
        weight = block.conv.weight
        weight *= 0.02
        weight[:, 1, 1] += 1 / weight.shape[3]
        block.gate.weight *= 0.02
        block.gate.bias[:] = 8
        if block.conv.bias is not None:
            block.conv.bias[:] = 0
    for name, tensor in crnn.gru.named_parameters():
        _, update, new = tensor.mul_(0.02).chunk(3)
        if name.startswith("weight_ih"):
            new += 4 / new.shape[1]
        elif name.startswith("bias_ih"):
            update -= 8
            new -= 2
    crnn.frame_head.weight.mul_(0.5).add_(5 / crnn.frame_head.in_features)
    return Model(network, tuple(classes), Params.default(classes, **params), {})


def bursts(seconds, spans, sample_rate=8000, seed=0):
    """Silence, with noise from each onset to its offset."""
    samples = np.random.default_rng(seed).uniform(-0.5, 0.5, round(seconds * sample_rate)).astype(np.float32)
    gain = np.zeros_like(samples)
    for onset, offset in spans:
        gain[round(onset * sample_rate) : round(offset * sample_rate)] = 1
    return samples * gain
