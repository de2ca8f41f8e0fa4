"""Generated inputs. Each function fills the current folder, with an amount that says how large it is."""

from pathlib import Path

import numpy as np
import soundfile

import earmark

RATE = 16_000


def scores_and_truth(recordings, frames, classes, frame_length=0.04, uneven=False):
    """Two events per 10 s under wandering scores, which miss some events and find some that are not there."""
    random = np.random.default_rng(0)
    lengths = random.integers(frames // 5, 9 * frames // 5, recordings) if uneven else np.full(recordings, frames)
    values, edges, rows = [], [], []
    names, labels = [f"clip{index:06}" for index in range(recordings)], [f"class{index}" for index in range(classes)]
    for name, length in zip(names, lengths, strict=True):
        steps = random.uniform(0.5, 1.5, length) if uneven else np.ones(length)
        edges.append(np.append(0, steps.cumsum() * frame_length).round(6))
        logits = random.normal(-4, 1, (length + 7, classes)).astype(np.float32)
        logits = sum(logits[lag : lag + length] for lag in range(8)) / 8 + random.normal(0, 0.5, classes)
        for _ in range(max(round(edges[-1][-1] / 5), 1)):
            start, label = random.integers(length - 4), random.integers(classes)
            stop = min(start + random.integers(4, 100), length)
            logits[start:stop, label] += random.uniform(1, 8)
            if random.random() < 0.9:
                rows.append((name, edges[-1][start], edges[-1][stop], labels[label]))
        values.append((1 / (1 + np.exp(-logits))).astype(np.float32))
    scores = earmark.Scores.from_arrays(values, classes=labels, edges=edges, recordings=names)
    truth = earmark.Events.from_rows(rows, recordings=names, classes=labels, durations=scores.ends)
    return scores.with_classes([labels[label] for label in np.unique(truth.labels)] if classes < 100 else labels), truth


def scored(*shape, tables=False, **options):
    scores, truth = scores_and_truth(*shape, **options)
    earmark.write_scores(scores, "scores.npz")
    earmark.write_events(truth, "truth.tsv")
    rows = (f"{name}\t{end}\n" for name, end in zip(scores.recordings, scores.ends, strict=True))
    Path("durations.tsv").write_text("filename\tduration\n" + "".join(rows))
    if tables:
        earmark.write_scores(scores, "scores")
        earmark.boxes(scores, output="boxes.tsv")


def labelled(rows, per_recording=100):
    """The same events in each format that a job reads."""
    random = np.random.default_rng(0)
    onsets = random.uniform(0, 3600, rows).round(3)
    events = earmark.Events.from_columns(
        np.arange(rows) // per_recording,
        onsets,
        (onsets + random.uniform(0.1, 5, rows)).round(3),
        random.integers(20, size=rows),
        recordings=[f"site/{index:06}.wav" for index in range(-(-rows // per_recording))],
        classes=[f"class {index}" for index in range(20)],
        confidences=random.random(rows),
    )
    for name in ("events.tsv", "events.json", "events.parquet"):
        earmark.write_events(events, name)
    earmark.write_events(events, "raven", format="raven")


def soundscape(seconds, rate, seed):
    """Noise with a burst and a tone in it, and their labels. No window is silent."""
    random, clock = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    burst, tone = random.uniform(0.3, seconds - 0.3, 2)
    samples = random.normal(0, 0.01, len(clock)) * (1 + 15 * (np.abs(clock - burst) < 0.2))
    samples += 0.3 * np.sin(2 * np.pi * random.uniform(300, 3000) * clock) * (np.abs(clock - tone) < 0.3)
    return samples, [(burst - 0.2, burst + 0.2, "burst"), (tone - 0.3, tone + 0.3, "tone")]


def one_file(minutes, rate=RATE, channels=1, suffix=".wav"):
    parts = [np.stack([soundscape(7, rate, seed + side)[0] for side in range(channels)], 1) for seed in range(9)]
    Path("audio").mkdir()
    with soundfile.SoundFile(f"audio/long{suffix}", "w", rate, channels) as file:
        for index in range(round(60 * minutes / 7)):
            file.write(parts[index % len(parts)])


def files(count, seconds):
    """Labelled audio, and a table of detections to review."""
    Path("audio").mkdir()
    rows = []
    for index in range(count):
        samples, events = soundscape(seconds, RATE, index)
        soundfile.write(f"audio/{index:06}.wav", samples, RATE)
        rows += [(f"{index:06}.wav", *event) for event in events]
    earmark.write_events(earmark.Events.from_rows(rows), "labels.tsv")
    earmark.write_events(earmark.Events.from_rows([(*row, 0.9) for row in rows]), "found.tsv")


def isolated_sounds(_):
    for index in range(20):
        Path(f"sounds/class{index % 4}").mkdir(parents=True, exist_ok=True)
        soundfile.write(f"sounds/class{index % 4}/{index}.wav", soundscape(2, RATE, index)[0], RATE)


def model(preset, classes):
    """With random weights, whose rough scores give a candidate box every few frames."""
    import torch

    from earmark.config.presets import PRESETS
    from earmark.models.model import Model
    from earmark.nn.network import Network

    torch.manual_seed(0)
    network, names = Network(PRESETS[preset], classes), tuple(map(str, range(classes)))
    torch.nn.init.constant_(network.crnn.frame_head.bias, -3)
    Model(network, names, earmark.Params.default(names), {}).write("model")


def one_file_and_model(minutes, classes):
    one_file(minutes)
    model("small", classes)


def checkpoint(preset):
    """In the layout of the MDFD paper's authors, and as a model."""
    import torch

    from earmark.config.presets import PRESETS
    from tests.nn.published import PublishedNetwork

    files(24, 10)
    torch.save(PublishedNetwork(PRESETS[preset].network, 10).state_dict(), "checkpoint.pt")
    model(preset, 10)


def settings(classes):
    earmark.Params.default(list(map(str, range(classes))), settings={"step": 0.64}).save("params.json")
