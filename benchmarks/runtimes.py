"""`mdfd` from audio to scores in other runtimes, each of which runs the same modules in their plain torch form.

ONNX Runtime's int8 is its static quantisation of the convolutions and products, calibrated on the timed windows.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_static

from benchmarks.inputs import RATE, soundscape
from benchmarks.timing import fastest, print_table, short
from earmark.config.presets import PRESETS
from earmark.models.export import INPUT, to_onnx
from earmark.models.model import Model
from earmark.models.scorer import Scorer
from earmark.nn.network import Network
from earmark.postprocessing.params import Params

CLASSES = tuple(map(str, range(10)))


def run(options):
    windows = np.stack([soundscape(10, RATE, seed)[0] for seed in range(4)]).astype(np.float32)
    network = _random_network(windows)
    scorer = Scorer(network, device="cpu", precision="float32")
    works = {"Earmark, float32": lambda: np.stack([frames for frames, _ in scorer.score(windows)])}
    with TemporaryDirectory() as folder:
        exact, quantised = Path(folder, "float32.onnx"), Path(folder, "int8.onnx")
        exact.write_bytes(to_onnx(Model(network, CLASSES, Params.default(CLASSES), {})))
        reader = SimpleNamespace(get_next=partial(next, ({INPUT: window[None]} for window in windows), None))
        products = [node for node in onnx.load(exact).graph.node if node.op_type in ("Conv", "MatMul")][
            1:
        ]  # not the mel filters
        names = [node.name for node in products]
        quantize_static(
            exact, quantised, reader, per_channel=True, activation_type=QuantType.QUInt8, nodes_to_quantize=names
        )
        works |= {f"ONNX Runtime, {path.stem}": _in_onnx_runtime(path, windows) for path in (exact, quantised)}
    works["`torch.compile`"] = _compiled(network, windows)
    works = {title: work for title, work in works.items() if options.only in title or title.startswith("Earmark")}
    scores, times = [work() for work in works.values()], fastest(works.values(), 3, warm_up=0)
    rows = (
        (title, short(1000 * seconds / len(windows)), f"{np.abs(own - scores[0]).max():.0e}")
        for title, seconds, own in zip(works, times, scores, strict=True)
    )
    print_table(("`mdfd` in", "ms per clip", "Scores differ by"), rows)


@torch.no_grad()
def _random_network(windows):
    torch.manual_seed(0)
    network = Network(PRESETS["mdfd"], len(CLASSES)).eval()
    for norm in network.modules():  # without statistics to match, random layers let the signal die out
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.momentum = None
    network.crnn.blocks.train()
    network(torch.from_numpy(windows[:2]))
    return network.eval()


def _in_onnx_runtime(path, windows):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = torch.get_num_threads()
    settings.add_session_config_entry("session.force_spinning_stop", "1")  # or it would slow whatever runs next
    session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    return lambda: np.concatenate([session.run(None, {INPUT: window[None]})[0] for window in windows])


def _compiled(network, windows):
    convolve = torch.compile(network.crnn.convolve, dynamic=False, options={"freezing": True})

    @torch.no_grad()
    def work():
        clips = torch.from_numpy(windows).split(1)
        return torch.cat([network.crnn.classify(convolve(network.front_end(clip))).frames for clip in clips]).numpy()

    return work
