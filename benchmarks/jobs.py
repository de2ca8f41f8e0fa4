"""Every command and public function, on inputs of many shapes.

A job runs in a folder that its shape has filled, and writes only to names that start with `out`.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import earmark
from benchmarks import inputs, peers


class Shape(NamedTuple):
    title: str
    fill: Callable
    amounts: tuple
    """A small one, a usual one, and one ten times that."""


class Job(NamedTuple):
    verb: str
    shape: Shape
    shell: str | None
    python: Callable
    """Takes the amount, loads what a program would hold in memory, and returns the work to time."""
    peer: tuple[str, Callable] | None = None
    variant: str = ""

    @property
    def title(self):
        return f"`{self.verb}`{self.variant and ', '}{self.variant}"


def shape(title, fill, small, usual):
    return Shape(title, fill, (small, usual, 10 * usual))


TABLES = shape("clips of 250 frames × 10 classes", lambda n: inputs.scored(n, 250, 10, tables=True), 20, 500)
SHORT = shape("clips of 12 frames", lambda n: inputs.scored(n, 12, 10), 20, 5000)
LONG = shape("minutes in one recording", lambda n: inputs.scored(1, 1500 * n, 10), 2, 60)
ONE_CLASS = shape("clips of one class", lambda n: inputs.scored(n, 250, 1), 20, 2000)
MANY_CLASSES = shape("clips of 447 classes", lambda n: inputs.scored(n, 250, 447), 5, 50)
UNEVEN = shape("clips of uneven frames and lengths", lambda n: inputs.scored(n, 250, 10, uneven=True), 20, 500)
ROWS = shape("events", inputs.labelled, 100, 50_000)
WAV = shape("minutes of 16 kHz WAV", inputs.one_file, 1, 20)
STEREO = shape("minutes of 48 kHz stereo WAV", lambda n: inputs.one_file(n, 48_000, 2), 1, 10)
FLAC = shape("minutes of 44.1 kHz FLAC", lambda n: inputs.one_file(n, 44_100, 1, ".flac"), 1, 10)
SECONDS = shape("files of 1 s", lambda n: inputs.files(n, 1), 5, 300)
CLIPS = shape("files of 10 s", lambda n: inputs.files(n, 10), 10, 100)
ONE_OUTPUT = shape("minutes, a model of one class", lambda n: inputs.one_file_and_model(n, 1), 1, 10)
MANY_OUTPUTS = shape("minutes, a model of 447 classes", lambda n: inputs.one_file_and_model(n, 447), 1, 10)
SOUNDS = shape("clips", inputs.isolated_sounds, 5, 100)
SETTINGS = shape("classes", inputs.settings, 1, 447)
PRESETS = Shape("as the preset", inputs.checkpoint, ("small", "crnn", "mdfd"))
NOTHING = Shape("no input", lambda _: None, ("",))

TRUTH = "--truth truth.tsv --durations durations.tsv"
PSDS1 = "sed_scores_eval, PSDS1 alone", lambda _: peers.psds1()
CSEBBS = "sebbs", lambda _: peers.csebbs()
TUNING = "sebbs, cSEBBs without folds", lambda _: peers.tuned_csebbs()
PUBLISHED = "published, scores alone", lambda _: peers.published_scores()
DECODING = "soundfile, decoding alone", lambda _: peers.decode()


def call(verb, *arguments, **options):
    """The work of calling a verb on files."""
    return lambda _: partial(getattr(earmark, verb), *arguments, **options)


def review(_):
    return lambda: earmark.review("audio", events="found.tsv", output="out.csv", no_browser=True, wait=False).close()


def scores():
    return earmark.read_scores("scores.npz")


def truth():
    return earmark.read_events("truth.tsv", durations="durations.tsv")


def measuring(verb):
    return lambda _: partial(getattr(earmark, verb), scores(), truth())


def accumulate(_):
    frames, events = scores(), truth()
    batches = []
    for first in range(0, len(frames), 20):
        clips = range(first, first + 20)
        values = np.stack([frames.values_of(clip) for clip in clips])
        batches.append((values, [[event[1:4] for event in events.take([clip])] for clip in clips]))

    def work():
        metric = earmark.Accumulator(frames.classes, frame_length=0.04)
        for batch in batches:
            metric.update(*batch)
        return metric.compute()

    return work


def stream(_):
    frames = scores()

    def work():
        boxing = earmark.Params.default(frames.classes).stream("live")
        for first in range(0, len(frames.values), 250):
            boxing.push(frames.values[first : first + 250], frames.edges[first : first + 251])
        boxing.finish(frames.ends[0])

    return work


def from_arrays(_):
    frames = scores()
    values, edges = (list(map(part, range(len(frames)))) for part in (frames.values_of, frames.edges_of))
    return partial(earmark.Scores.from_arrays, values, edges=edges, classes=frames.classes)


def listen(_):
    def work():
        with Path("audio/long.wav").open() as sys.stdin:
            return list(earmark.listen())

    return work


def push_blocks(_):
    import soundfile

    detector, (samples, rate) = earmark.load(), soundfile.read("audio/long.wav", dtype="float32")

    def work():
        listener = detector.listen(sample_rate=rate)
        for first in range(0, len(samples), rate // 50):
            listener.push(samples[first : first + rate // 50])
        listener.finish()

    return work


def file_by_file(_):
    detector = earmark.load()
    return lambda: [detector.detect(path) for path in Path("audio").iterdir()]


def detecting(shape, model="starter", peer=PUBLISHED):
    command = f"detect audio --model {model} -o out.tsv"
    return Job("detect", shape, command, call("detect", "audio", model=model, output="out.tsv"), peer)


def on_odd_scores(verb, options, python, peer):
    shapes = SHORT, LONG, ONE_CLASS, MANY_CLASSES, UNEVEN
    return [Job(verb, own, f"{verb} scores.npz {options}", python, peer) for own in shapes]


def converting(source, target, peer, format=None):
    command = f"convert {source} -o {target}{f' --format {format}' if format else ''}"
    variant = f"{source.removeprefix('events.')} to {format or target.removeprefix('out.')}"
    python = call("convert", source, output=target, format=format)
    return Job("convert", ROWS, command, python, peer and ("pandas", lambda _: peer()), variant)


def train(clips):
    steps = f"training.steps={clips // 10}"
    return partial(earmark.train, audio="audio", labels="labels.tsv", set=[steps], output="out")


JOBS = [
    *(detecting(own) for own in (WAV, STEREO, FLAC, SECONDS, CLIPS)),
    detecting(ONE_OUTPUT, "model", (PUBLISHED[0], lambda _: peers.published_scores(1))),
    detecting(MANY_OUTPUTS, "model", (PUBLISHED[0], lambda _: peers.published_scores(447))),
    Job(
        "detect",
        CLIPS,
        "detect audio --all -o out.csv --scores out.npz --report out.html",
        call("detect", "audio", all=True, output="out.csv", scores="out.npz", report="out.html"),
        PUBLISHED,
        "with scores and report",
    ),
    Job("Detector.detect", SECONDS, None, lambda _: partial(earmark.load().detect, "audio"), PUBLISHED),
    Job("Detector.detect", CLIPS, None, file_by_file, PUBLISHED, "a call per file"),
    Job("Detector.scores", WAV, None, lambda _: partial(earmark.load().scores, "audio"), PUBLISHED),
    Job("Detector.listen", WAV, None, push_blocks, PUBLISHED, "blocks of 20 ms"),
    Job("listen", WAV, "listen < audio/long.wav", listen, PUBLISHED),
    Job(
        "evaluate",
        TABLES,
        f"evaluate scores {TRUTH}",
        call("evaluate", "scores", "truth.tsv", durations="durations.tsv"),
        (PSDS1[0], lambda _: peers.psds1_from_tables()),
        "score tables",
    ),
    Job(
        "evaluate",
        TABLES,
        f"evaluate boxes.tsv {TRUTH}",
        call("evaluate", "boxes.tsv", "truth.tsv", durations="durations.tsv"),
        PSDS1,
        "a table of candidates",
    ),
    *on_odd_scores("evaluate", TRUTH, measuring("evaluate"), PSDS1),
    Job(
        "evaluate",
        TABLES._replace(amounts=(20, 50, 500)),
        f"evaluate scores.npz {TRUTH} --bootstrap 1000",
        lambda _: partial(earmark.evaluate, scores(), truth(), bootstrap=1000),
        ("sed_scores_eval, PSDS1 with 100 draws", lambda _: peers.psds1("bootstrapped_psds")),
        "1,000 bootstrap draws",
    ),
    Job("Accumulator", TABLES, None, accumulate, PSDS1, "batches of 20"),
    *on_odd_scores("boxes", "-o out.tsv", lambda _: partial(earmark.boxes, scores()), CSEBBS),
    Job("Params.stream", LONG, None, stream, CSEBBS, "10 s at a time"),
    *on_odd_scores("tune", f"{TRUTH} -o out.json", measuring("tune"), TUNING),
    Job(
        "compare",
        ONE_CLASS._replace(amounts=(20, 200, 2000)),
        f"tune scores.npz {TRUTH} --compare",
        measuring("compare"),
        TUNING,
    ),
    Job("read_scores", TABLES, None, call("read_scores", "scores"), ("sed_scores_eval", lambda _: peers.read_scores())),
    Job(
        "write_scores",
        TABLES,
        None,
        lambda _: partial(earmark.write_scores, scores(), "out"),
        ("sed_scores_eval", lambda _: peers.write_scores()),
    ),
    Job("Scores.from_arrays", UNEVEN, None, from_arrays, ("sed_scores_eval", lambda _: peers.data_frames())),
    Job("read_params", SETTINGS, None, call("read_params", "params.json")),
    Job("read_events", ROWS, None, call("read_events", "events.tsv"), ("pandas", lambda _: peers.read_table())),
    Job(
        "write_events",
        ROWS,
        None,
        lambda _: partial(earmark.write_events, earmark.read_events("events.parquet"), "out.tsv"),
        ("pandas", lambda _: peers.write_table()),
    ),
    Job(
        "Events.from_rows",
        ROWS,
        None,
        lambda _: partial(earmark.Events.from_rows, list(earmark.read_events("events.parquet"))),
    ),
    converting("events.tsv", "out.csv", peers.convert_table),
    converting("events.json", "out.tsv", peers.convert_json),
    converting("raven", "out.tsv", peers.join_raven),
    converting("events.parquet", "out", None, "raven"),
    Job(
        "convert",
        CLIPS,
        "convert labels.tsv --audio audio --clips out",
        call("convert", "labels.tsv", audio="audio", clips="out"),
        DECODING,
        "to audio clips",
    ),
    Job(
        "report",
        CLIPS,
        "report found.tsv --audio audio --truth labels.tsv -o out.html",
        call("report", "found.tsv", audio="audio", truth="labels.tsv", output="out.html"),
        DECODING,
    ),
    Job("review", CLIPS, "review audio --events found.tsv -o out.csv", review, variant="until it serves"),
    Job(
        "summary",
        CLIPS,
        "summary found.tsv --audio audio --by recording -o out.csv",
        call("summary", "found.tsv", audio="audio", by="recording", output="out.csv"),
    ),
    Job(
        "train",
        CLIPS._replace(amounts=(20, 100, 1000)),
        "train --audio audio --labels labels.tsv --set training.steps={tenth} -o out",
        train,
        ("published, steps alone", lambda _: peers.published_training()),
        "a step per 10 files",
    ),
    Job(
        "check",
        CLIPS,
        "check --audio audio --labels labels.tsv",
        call("check", audio="audio", labels="labels.tsv"),
        DECODING,
    ),
    Job(
        "synth",
        SOUNDS,
        "synth sounds --clips {amount} -o out",
        lambda n: partial(earmark.synth, "sounds", clips=n, output="out"),
    ),
    Job(
        "import_checkpoint",
        PRESETS,
        "import checkpoint.pt --preset {amount} --audio audio -o out",
        lambda name: partial(earmark.import_checkpoint, "checkpoint.pt", preset=name, audio="audio", output="out"),
        ("torch, loading alone", peers.load_checkpoint),
    ),
    Job("load", PRESETS, None, call("load", "model"), ("torch", peers.load_checkpoint)),
    Job("export", PRESETS, "export model -o out.onnx", call("export", "model", output="out.onnx")),
    Job("list_classes", PRESETS, "models model", call("list_classes", "model")),
    Job("list_models", NOTHING, "models", call("list_models")),
    Job("demo", NOTHING, "demo -o out.png", call("demo", output="out.png")),
]
