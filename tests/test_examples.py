"""The manual's commands and programs, and the docstrings' examples, run in a folder that has the files they name."""

import doctest
import io
import pkgutil
import re
import shlex
import shutil
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

import earmark
from earmark.config.presets import PRESETS
from tests.data.sounds import TINY_OPTIONS, write_recording, write_sounds
from tests.nn.published import PublishedNetwork
from tests.test_tutorials import DOCS, blocks, visit_and_stop

PAGES = ["../README.md", *(page.name for page in sorted(DOCS.glob("*.md")) if not page.name.startswith("tutorial"))]
CLASSES = ["dog", *(f"class {number}" for number in range(9))]
# These need a download, a data set or a device, or take long. The tests of each feature have stand-ins for them.
ELSEWHERE = re.compile(
    "audioset|yamnet|[Bb]ird[Nn][Ee][Tt]|whisper|fused|BEATs|SCAPES|dcase|--cluster|earmark listen|onnx"
)


def lines_of(page):
    lines = (line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines())
    return [line for line in lines if line.startswith("earmark ") and not ELSEWHERE.search(line)]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("examples"), np.random.default_rng(0)
    names = [f"2024050{day}_053000.wav" for day in range(1, 7)]
    rows = [
        (name, 0.4 * n + 0.1 * i, 0.4 * n + 0.1 * i + 0.8, label)
        for i, name in enumerate(names)
        for n, label in enumerate(CLASSES)
    ]
    truth, values = earmark.Events.from_rows(rows), rng.uniform(0, 0.2, (6, 60, 10))
    for name, onset, offset, label in rows:
        values[names.index(name), round(10 * onset) : round(10 * offset), CLASSES.index(label)] += 0.7
    for name in names:
        write_recording(
            folder / "recordings" / name, 6, [(*row[1:3], 900) for row in rows if row[::3] == (name, "dog")]
        )
    scores = earmark.Scores.from_arrays(
        values, classes=CLASSES, frame_length=0.1, recordings=names, clip_scores=values.max(1)
    )
    earmark.write_scores(scores, folder / "scores.npz")
    earmark.write_scores(scores, folder / "scores")
    earmark.write_events(truth, folder / "truth.tsv")
    barks = [row for row in rows if row[3] == "dog"] + [(name, 4.5, 5.3, "dog") for name in names]
    earmark.write_events(earmark.Events.from_rows(barks), folder / "labels", format="raven")
    earmark.boxes(scores, output=folder / "boxes.tsv")
    earmark.Params.default(CLASSES).save(folder / "params.json")
    earmark.Params.default(CLASSES, method="median").save(folder / "median.json")
    write_sounds(folder / "sounds")
    shutil.copy(Path(earmark.__file__).with_name("api") / "example.flac", folder / "garden.wav")
    shutil.copytree(Path(earmark.__file__).with_name("models") / "starter", folder / "mine")
    review = "{0},0.1,0.9,dog,0.1,0.9,dog\n{0},,,,2,5,dog\n"
    for file, header, row in [
        ("durations.tsv", "filename\tduration", "{0}\t6\n"),
        ("sites.tsv", "filename\tsite", "{0}\t{0[7]}\n"),
        ("spans.csv", "filename,onset,offset", "{0},0,3\n"),
        (
            "review-decisions.csv",
            "filename,onset,offset,event_label,reviewed_onset,reviewed_offset,reviewed_label",
            review,
        ),
    ]:
        (folder / file).write_text(header + "\n" + "".join(map(row.format, names)))
    (folder / "classes.txt").write_text("\n".join(CLASSES))
    return folder


COPIES = {
    "recordings": ["season", "audio", "ambience", "desed/weak", "spring/audio"],
    "garden.wav": ["a/x.wav", "b/x.wav", "yard.wav"],
    "scores": ["new", "old", "run1", "run2", "run3", "validation_scores", "test_scores"],
    "truth.tsv": ["validation.tsv", "test.tsv"],
    "boxes.tsv": ["events.tsv", "events.csv"],
    "review-decisions.csv": ["labels.csv"],
    "labels": ["raven", "raven-tables"],
    "params.json": ["csebb.json"],
    "mine": ["first", "second", "birds"],
}


@pytest.fixture
def prepare(originals, tmp_path, monkeypatch):
    """Goes to a new folder, which gets the files that an example reads."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("webbrowser.open", visit_and_stop)

    def for_example(text):
        inputs = re.sub(r"(-o |output=)\S+", "", text)
        for source in originals.iterdir():
            for name in (source.name, *COPIES.get(source.name, ())):
                if re.search(rf"""(?<![\w/-]){re.escape(name)}/?(?![\w.-])""", inputs):
                    Path(name).parent.mkdir(exist_ok=True)
                    (shutil.copytree if source.is_dir() else shutil.copy)(source, name)
        if "best_teacher.pt" in text:
            torch.save(PublishedNetwork(PRESETS["mdfd"].network, len(CLASSES)).state_dict(), "best_teacher.pt")

    return for_example


@pytest.fixture
def variables(originals):
    scores, truth = earmark.read_scores(originals / "scores.npz"), earmark.read_events(originals / "truth.tsv")
    targets = np.concatenate([scores.values_of(index)[None] for index in range(2)])
    return {
        **{name: getattr(earmark, name) for name in earmark.__all__},
        "earmark": earmark,
        "numpy": np,
        "scores": scores,
        "samples": np.zeros(48_000),
        "classes": CLASSES,
        "model": lambda audio: audio,
        "validation": [(targets, targets)],
        "duration": 6,
        "ground_truth": {name: [event[1:4] for event in truth if event[0] == name] for name in truth.recordings},
        "audio_durations": dict.fromkeys(truth.recordings, 6),
    }


@pytest.mark.parametrize("line", [line for page in PAGES for line in lines_of(page)])
def test_a_command_of_the_manual_succeeds(line, prepare, cli):
    prepare(line)
    if "scapes/" in line:
        earmark.synth(write_sounds(Path("sounds")), clips=8, duration=2, output="scapes")
    command = shlex.split(re.sub(r"--minutes \d+", "", line).replace("--clips 2000", "--clips 2"), comments=True)[1:]
    if command[0] == "train":
        command += ["--set=training.steps=1", *(TINY_OPTIONS * ("--from" not in command))]
    elif "--compare" in command:
        command += ["--grid", "length=0.4", "extent=0.5", "hybrid=0.7"]
    elif re.search("--bootstrap|--against", line):
        command += ["--metrics", "collar_f1"]
    result = cli(*command)
    assert result.status == 0, result.err
    assert Path(command[command.index("-o") + 1]).exists() if "-o" in command else result.out or "--clips" in command


@pytest.mark.parametrize(
    "program", [block for page in PAGES for block in blocks(page, "python") if not ELSEWHERE.search(block)], ids=len
)
def test_a_program_of_the_manual_runs(program, prepare, variables):
    prepare(program)
    scores = variables["scores"]
    variables["blocks"] = [np.zeros(4800)] if "listen" in program else [(scores.values_of(0), scores.edges_of(0))]
    if "ground_truth" in program:
        times = {"onset": scores.edges_of(0)[:-1], "offset": scores.edges_of(0)[1:]}
        variables["scores"] = {
            name: pd.DataFrame(times | dict(zip(CLASSES, scores.values_of(index).T, strict=True)))
            for index, name in enumerate(scores.recordings)
        }
    exec(program, variables)


class AnyOutputUnlessShown(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return not want or super().check_output(want, got, optionflags)


def as_wav(path):
    stored = io.BytesIO()
    soundfile.write(stored, *soundfile.read(path), format="WAV")
    return stored.getvalue()


def docstrings():
    for module in pkgutil.walk_packages(earmark.__path__, "earmark."):
        source = Path(module.module_finder.find_spec(module.name).origin).read_text("utf-8")
        if ">>>" in source:
            yield module.name


@pytest.mark.parametrize("module", ["earmark", *docstrings()])
def test_the_examples_in_docstrings_hold(module, prepare, variables, originals, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(as_wav(originals / "garden.wav"))))  # for `listen`
    tests = [test for test in doctest.DocTestFinder().find(import_module(module)) if test.examples]
    prepare("".join(example.source for test in tests for example in test.examples))
    assert tests
    if module == "earmark.api.export":
        pytest.importorskip("onnxscript")
    for test in tests:
        test.globs = variables | test.globs
        assert not doctest.DocTestRunner(AnyOutputUnlessShown()).run(test).failed
