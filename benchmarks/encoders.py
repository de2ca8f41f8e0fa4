"""Each encoder as detection runs it against plain float32, and `audioset-small` from a file to its boxes.

Plain float32 is the same network as torch runs it unprepared: attention as two products and a softmax, batch norms
unfolded, and all cores on one batch, in the faster of two batch sizes. Both sides include the front end and a head for
447 classes. Built-in encoders get random weights, so nothing but Hugging
Face models is downloaded. Random scores are rough, and give the boxing a candidate every few frames in every class.
"""

import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
import torch

import earmark
from benchmarks.timing import fastest, print_table, python, short
from earmark.config.architecture import BUILT_IN_ENCODERS, ENCODER_RATE, Architecture, EncoderSettings
from earmark.models.audioset import CLASS_COUNT
from earmark.models.model import Model
from earmark.models.pretrained import pretrained_network
from earmark.models.scorer import Scorer
from earmark.nn.network import Network
from earmark.postprocessing.params import Params

NAMES = *BUILT_IN_ENCODERS, "openai/whisper-tiny", "facebook/wav2vec2-base-960h"
MINUTES = 10


def run(options):
    header = "Per 10 s", "Earmark (ms)", "Precision", "Plain float32 (ms)", "Times faster", "Scores differ by"
    print_table(header, (encoder_row(name) for name in NAMES if options.only in name))
    if options.only in "audioset-small":
        print_table((f"`audioset-small` on {MINUTES} minutes", "Time (s)", "× real time"), real_time_rows())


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


def encoder_row(name):
    network, cores = network_of(name), torch.get_num_threads()
    count = cores * (4 if name.startswith("frame_mn") else 2 if "tiny" in name else 1)
    windows = bursts(10 * count).reshape(count, -1)
    scorer = Scorer(network, device="cpu")
    default = np.stack([frames for frames, _ in scorer.score(windows)])

    @torch.inference_mode()
    @mock.patch("torch.nn.functional.scaled_dot_product_attention", plain_attention)
    def plain(batch):
        return torch.cat([network(audio).frames for audio in torch.from_numpy(windows).split(batch)])

    works = [lambda: list(scorer.score(windows)), *(partial(plain, batch) for batch in {1, cores})]
    ours, *theirs = (1000 * seconds / count for seconds in fastest(works, 3))
    precision, difference = "bfloat16" if scorer.bfloat16 else "float32", np.abs(plain(1).numpy() - default).max()
    return name, short(ours), precision, short(min(theirs)), f"{min(theirs) / ours:.2f}", f"{difference:.0e}"


def real_time_rows():
    with tempfile.TemporaryDirectory() as folder:
        audio, model, classes = Path(folder, "audio.wav"), Path(folder, "model"), tuple(map(str, range(CLASS_COUNT)))
        soundfile.write(audio, bursts(60 * MINUTES), ENCODER_RATE)
        Model(network_of("frame_mn10"), classes, Params.default(classes), {}).write(model)
        detector = earmark.load(model, device="cpu")
        works = {
            f"In Python, with {len(detector.detect(audio, all=True)):,} candidates": partial(detector.detect, audio),
            "As a whole process": partial(python, "-m", "earmark", "detect", audio, "--model", model, "--device=cpu"),
        }
        for title, seconds in zip(works, fastest(works.values(), 2, warm_up=0), strict=True):
            yield title, short(seconds), short(60 * MINUTES / seconds)
