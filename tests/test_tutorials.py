"""The tutorials' commands, run as they are written but on two-second sounds and for a few steps."""

import re
import shlex
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

import earmark
from tests.data.sounds import TINY_OPTIONS, write_recording
from tests.models.classifiers import write_litert

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    return [shlex.split(line)[1:] for block in blocks(page, "sh") for line in block.splitlines()]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def visit_and_stop(address):
    """In place of a person: a browser that loads the page, and then Ctrl-C."""
    with build_opener(ProxyHandler({})).open(address) as page:
        assert b"<title>" in page.read()
    raise KeyboardInterrupt


def test_the_practitioners_tutorial(cli, monkeypatch):
    """The labels are there as the page would have saved them. tests/review/test_round.py draws them."""
    monkeypatch.setattr("webbrowser.open", visit_and_stop)
    monkeypatch.setenv("EARMARK_CACHE", "cache")
    stand_in = write_litert(Path("yamnet.tflite"), shape=(1, 96, 64), classes=4)
    earmark.import_checkpoint(stand_in, classes=["Bird", "Frog", "Rain", "Speech"], output="cache/models/yamnet")
    review = ["filename,onset,offset,event_label,reviewed_onset,reviewed_offset,reviewed_label\n"]
    header = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tSpecies\n"
    for day, (audio, labels) in enumerate(
        [("season", "labels.csv")] * 5 + [("extra", "extra-labels")] * 2 + [("season", None)], 1
    ):
        name, onsets = f"north/2024050{day}_053000", np.arange(0.3 + day / 10, 11, 1.7)
        write_recording(Path(audio, f"{name}.wav"), 12, [(onset, onset + 0.5, 1500) for onset in onsets], seed=day)
        if labels == "labels.csv":
            review += [f"{name}.wav,{onset},{onset + 0.5},wren,,,\n" for onset in onsets] + [f"{name}.wav,,,,0,12,\n"]
        elif labels:
            rows = (
                f"{n}\tSpectrogram 1\t1\t{onset}\t{onset + 0.5}\t1400\t1600\twren\n"
                for n, onset in enumerate(onsets, 1)
            )
            Path(labels, "north").mkdir(parents=True, exist_ok=True)
            Path(labels, f"{name}.Table.1.selections.txt").write_text(header + "".join(rows))
    Path("labels.csv").write_text("".join(review))
    for command in commands("tutorial-field.md"):
        if "--minutes" in command:
            at = command.index("--minutes")
            command[at : at + 2] = [*TINY_OPTIONS, "--set=training.steps=80"]
        result = cli(*command)
        assert result.status == 0, result.err
    found = earmark.read_events("events.csv")
    np.testing.assert_allclose(found.take([5]).onsets, np.arange(1.1, 11, 1.7), atol=0.13)
    assert "2024-05-08T05:30:01" in Path("events.csv").read_text()
    assert Path("counts.csv").read_text().splitlines()[-1].startswith("north,2024-05-08,5,wren,6,")


def test_the_researchers_tutorial(cli, capsys):
    rng = np.random.default_rng(0)
    for split in ("validation", "test"):
        names, starts = [f"{split}{index}" for index in range(12)], rng.integers(5, 30, 12)
        active = (np.arange(50) >= starts[:, None]) & (np.arange(50) < starts[:, None] + 12)
        values = (0.7 * active + rng.uniform(0.05, 0.1, active.shape))[:, :, None]
        earmark.write_scores(
            earmark.Scores.from_arrays(values, classes=["dog"], frame_length=0.1, recordings=names), f"{split}-scores"
        )
        rows = [(name, start / 10, start / 10 + 1.2, "dog") for name, start in zip(names, starts, strict=True)]
        earmark.write_events(earmark.Events.from_rows(rows), f"{split}.tsv")
        Path(f"{split}-durations.tsv").write_text("filename\tduration\n" + "".join(f"{name}\t5\n" for name in names))
    for command in commands("tutorial-research.md"):
        result = cli(*command)
        assert result.status == 0, result.err
    exec(blocks("tutorial-research.md", "python")[0], {})
    assert float(capsys.readouterr().out) == pytest.approx(1)


def test_the_researchers_own_network(capsys):
    for folder, table, seeds in (("train", "train.tsv", range(6)), ("test", "test-labels.tsv", range(6, 9))):
        rows = [(f"{seed}.wav", onset, onset + 0.8, "beep") for seed in seeds for onset in np.arange(seed / 5, 9, 2.1)]
        for seed in seeds:
            beeps = [(onset, offset, 900) for name, onset, offset, _ in rows if name == f"{seed}.wav"]
            write_recording(Path(folder, f"{seed}.wav"), 10, beeps, seed=seed)
        earmark.write_events(earmark.Events.from_rows(rows), table)
    exec(blocks("tutorial-research.md", "python")[1], {})
    assert float(capsys.readouterr().out) > 0.9


def test_the_python_example(capsys):
    exec(*blocks("python.md", "python"), {})
    assert capsys.readouterr().out == "yard.wav 2.0 5.0 dog\n1.0\n"
