"""`detect` with an imported LiteRT classifier, beside a bare loop over LiteRT's interpreter on the same cores.

    python -m benchmarks.classifiers MODEL AUDIO [--minutes 60]

AUDIO is repeated to that length, as a WAV file at the classifier's rate. The loop reads it and scores each window, and
`detect` also boxes the scores of all classes and writes the events.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import torch
from ai_edge_litert.interpreter import Interpreter

import earmark
from benchmarks.timing import fastest, print_table, short
from earmark.audio.files import find_audio
from earmark.audio.reading import read_audio
from earmark.models.model import Model
from earmark.models.named import model_folder


def bare_scores(classifier, path, threads):
    settings = classifier.settings
    interpreter = Interpreter(model_content=classifier.file.numpy().tobytes(), num_threads=threads)
    interpreter.allocate_tensors()
    given, rows = interpreter.get_input_details()[0]["index"], []
    inputs, size, hop = soundfile.read(path, dtype="float32")[0], settings.window_samples, settings.hop
    if settings.features == "yamnet":  # windows share their frames
        frames, taper = np.lib.stride_tricks.sliding_window_view(inputs, 400)[::160], np.hanning(401)[:-1]
        bins, edges = np.log1p(np.arange(257) * 31.25 / 700), np.linspace(*np.log1p(np.array([125, 7500]) / 700), 66)
        filters = np.stack([np.interp(bins, edges[band : band + 3], [0, 1, 0]) for band in range(64)], 1)
        blocks = np.array_split(frames, len(frames) // 1000 + 1)
        mel = np.concatenate([abs(np.fft.rfft(block * taper, 512)) @ filters for block in blocks])
        inputs, size, hop = np.log(mel + 0.001).astype(np.float32), 96, hop // 160
    for start in range(0, len(inputs) - size + 1, hop):
        interpreter.set_tensor(given, inputs[None, start : start + size])
        interpreter.invoke()
        rows.append(interpreter.get_tensor(settings.output)[0])
    return 1 / (1 + np.exp(-np.array(rows))) if settings.logits else np.array(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("audio")
    parser.add_argument("--minutes", type=float, default=60)
    options = parser.parse_args()
    classifier = Model.read(model_folder(options.model)).network.classifier
    rate, settings = classifier.settings.sample_rate, classifier.settings
    audio = np.concatenate([read_audio(path, sample_rate=rate) for path in find_audio(options.audio).values()])
    with tempfile.TemporaryDirectory() as folder:
        minute, long = Path(folder, "minute.wav"), Path(folder, "long.wav")
        soundfile.write(minute, np.resize(audio, 60 * rate), rate)
        soundfile.write(long, np.resize(audio, round(options.minutes * 60 * rate)), rate)
        windows = torch.from_numpy(read_audio(minute)).unfold(0, settings.window_samples, settings.hop)
        differences = abs(classifier(windows).numpy() - bare_scores(classifier, minute, 1))
        detect = partial(earmark.detect, model=options.model, output=Path(folder, "events.csv"))
        detect(minute)
        works = [partial(detect, long), partial(bare_scores, classifier, long, torch.get_num_threads())]
        ours, bare = fastest(works, 1, 0)
    row = short(ours), short(bare), f"{bare / ours:.1f}", f"{differences.max():.1e}"
    print_table(("`detect` (s)", "Bare loop (s)", "Times faster", "Scores differ by"), [row])


if __name__ == "__main__":
    main()
