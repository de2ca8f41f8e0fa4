"""Times each encoder as detection runs it against plain float32, and `audioset-small` from a file to its boxes.

    python benchmarks/encoders.py [--rows frame_mn10 beats openai/whisper-tiny audioset-small ...] [--minutes 10]

Plain float32 is the same network as torch runs it unprepared: attention as two products and a softmax, batch norms
unfolded, and all cores on one batch, in the faster of two batch sizes. Both sides include the front end and a head for
447 classes, and each time is the fastest of `--repeats`. Built-in encoders get random weights, so nothing but Hugging
Face models is downloaded. Random scores are rough, and give the boxing a candidate every few frames in every class.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
import torch

import earmark
from earmark.boxing.params import Params
from earmark.formats.architecture import BUILT_IN_ENCODERS, ENCODER_RATE, Architecture, EncoderSettings
from earmark.models.audioset import CLASS_COUNT
from earmark.models.model import Model
from earmark.models.pretrained import pretrained_network
from earmark.models.scorer import Scorer
from earmark.nn.network import Network

ROWS = [*BUILT_IN_ENCODERS, "openai/whisper-tiny", "facebook/wav2vec2-base-960h", "audioset-small"]


def fastest(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def bursts(seconds):
    """Noise whose level changes four times a second."""
    random = np.random.default_rng(0)
    levels = np.repeat(10 ** random.uniform(-3, -0.7, 4 * seconds), ENCODER_RATE // 4)
    return (levels * random.standard_normal(len(levels))).astype(np.float32)


def network_of(name):
    if name not in BUILT_IN_ENCODERS:
        return pretrained_network(None, [name], CLASS_COUNT).eval()
    torch.manual_seed(0)
    network = Network(Architecture(head="linear", encoders=(EncoderSettings(name=name),)), CLASS_COUNT)
    with torch.no_grad():
        network.head.frames.bias.fill_(-3)
        if norms := [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]:
            for norm in norms:  # without statistics to match, random layers let the signal die out
                norm.train().momentum = None
            network(torch.from_numpy(bursts(10))[None])
    return network.eval()


def plain_attention(query, key, value, attn_mask=None, scale=None, **_):
    logits = (query * (scale or query.shape[-1] ** -0.5)) @ key.mT
    return (logits if attn_mask is None else logits + attn_mask).softmax(-1) @ value


def encoder_row(name, repeats):
    network, cores = network_of(name), torch.get_num_threads()
    count = cores * (4 if name.startswith("frame_mn") else 2 if "tiny" in name else 1)
    windows = bursts(10 * count).reshape(count, -1)
    scorer = Scorer(network, device="cpu")
    default = np.stack([frames for frames, _ in scorer.score(windows)])
    default_time = fastest(lambda: list(scorer.score(windows)), repeats)

    def plain(batch):
        return torch.cat([network(audio).frames for audio in torch.from_numpy(windows).split(batch)])

    with torch.inference_mode(), mock.patch("torch.nn.functional.scaled_dot_product_attention", plain_attention):
        difference = np.abs(plain(1).numpy() - default).max()
        plain_time = min(fastest(lambda batch=batch: plain(batch), repeats) for batch in {1, cores})
    precision = "bfloat16" if scorer.bfloat16 else "float32"
    times = f"{1000 * plain_time / count:.0f} ms | {1000 * default_time / count:.0f} ms in {precision}"
    return f"| {name} | {times} | {plain_time / default_time:.2f}× | {difference:.0e} |"


def real_time_rows(minutes, repeats):
    with tempfile.TemporaryDirectory() as folder:
        audio, model, classes = Path(folder, "audio.wav"), Path(folder, "model"), tuple(map(str, range(CLASS_COUNT)))
        soundfile.write(audio, bursts(60 * minutes), ENCODER_RATE)
        Model(network_of("frame_mn10"), classes, Params.default(classes), {}).write(model)
        detector = earmark.load(model, device="cpu")
        candidates = len(detector.detect(audio, all=True))
        command = [sys.executable, "-m", "earmark", "detect", audio, "--model", model, "--device", "cpu"]
        runs = {
            "`detect` in Python": lambda: detector.detect(audio),
            "`earmark detect`, whole process": lambda: subprocess.run(command, check=True, capture_output=True),
        }
        yield f"| audioset-small: {minutes} min, {candidates:,} candidate boxes | Time | × real time |\n|---|---|---|"
        for title, run in runs.items():
            seconds = fastest(run, repeats)
            yield f"| {title} | {seconds:.2f} s | {60 * minutes / seconds:.0f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", nargs="+", default=ROWS)
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if encoders := [name for name in options.rows if name != "audioset-small"]:
        print(f"| Per 10 s, on {torch.get_num_threads()} cores | Plain float32 | Default | Ratio | Scores differ by |")
        print("|---|---|---|---|---|")
        for name in encoders:
            print(encoder_row(name, options.repeats), flush=True)
    if "audioset-small" in options.rows:
        print("", *real_time_rows(options.minutes, options.repeats), sep="\n")


if __name__ == "__main__":
    main()
