"""No slip of an option costs a recording, a model, tuned settings or somebody's labels."""

import shlex
import shutil
from pathlib import Path

import pytest
import soundfile

import earmark
from tests.detection.models import bursts, loudness_model

LABELS = "filename\tonset\toffset\tevent_label\na.wav\t1\t2\tdog\n"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    for name in "ab":
        soundfile.write(folder / f"{name}.wav", bursts(4, [(1, 2)]), 8000)
    loudness_model().write(folder / "model")
    earmark.detect(folder / "a.wav", model=folder / "model", output=folder / "found.tsv", scores=folder / "scores")
    earmark.read_params(folder / "model").save(folder / "params.json")
    (folder / "labels").mkdir()
    for name, text in {
        "truth.tsv": LABELS,
        "faulty.tsv": LABELS + "a.wav\t3\t2\tdog\n",
        "labels/a.tsv": "onset\toffset\tevent_label\n1\t2\tdog\n",
        "a.txt": "1.0\t2.0\tdog\n",
        "review.csv": "filename,onset,offset,event_label,confidence,reviewed_onset,reviewed_offset\na,1,2,dog,1,1,2\n",
    }.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(autouse=True)
def in_a_copy(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "work"))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and "progress" not in str(path)}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("detect a.wav --model model --report b.wav", "a recording"),
        ("detect a.wav --model model -o b.wav --format csv", "a recording"),
        ("detect a.wav --model model --report truth.tsv", "not a web page"),
        ("detect a.wav --model model -o truth.tsv", "labels"),
        ("detect a.wav --model model -o faulty.tsv", "labels"),
        ("detect a.wav --model model -o a.txt", "labels"),
        ("detect a.wav --model model -o review.csv", "labels"),
        ("detect a.wav --model model -o model/model.json", "part of a model"),
        ("detect a.wav --model model -o params.json", "tuned settings"),
        ("detect a.wav --model model --scores labels", "not a table of scores"),
        ("boxes scores -o scores/a.tsv", "scores"),
        ("boxes scores -o truth.tsv", "labels"),
        ("convert found.tsv -o truth.tsv", "labels"),
        ("convert labels -o labels/a.tsv", "also an input"),
        ("convert truth.tsv -o model/weights.safetensors --format tsv", "part of a model"),
        ("report found.tsv --audio a.wav -o b.wav", "a recording"),
        ("tune scores --truth truth.tsv -o model/model.json", "part of a model"),
        ("demo -o a.wav", "picture"),
    ],
)
def test_a_command_refuses_and_changes_nothing(cli, command, cause):
    before = contents()
    status, _, err = cli(*shlex.split(command))
    assert (status, cause in err.splitlines()[-1]) == (1, True), err
    assert contents() == before


def test_python_refuses_too():
    before = contents()
    with pytest.raises(earmark.EarmarkError, match="labels"):
        earmark.write_events(earmark.read_events("found.tsv"), "truth.tsv")
    with pytest.raises(earmark.EarmarkError, match="not a table of scores"):
        earmark.write_scores(earmark.read_scores("scores"), "labels")
    with pytest.raises(earmark.EarmarkError, match="part of a model"):
        earmark.read_params("model").save("model/model.json")
    assert contents() == before


@pytest.mark.parametrize("output", ["out.tsv", "out.csv", "out.json", "out.parquet", "out.selections.txt"])
def test_detections_replace_earlier_ones(cli, output):
    for threshold, count in ((2, 0), (0.001, 1), (2, 0)):
        command = f"detect a.wav --model model --classes dog --threshold {threshold} --scores scores --report out.html"
        assert cli(*command.split(), "-o", output).status == 0
        assert bool(len(earmark.read_events(output))) == count


def test_a_run_may_be_repeated_in_a_format_without_confidences(cli):
    assert [cli("detect", "a.wav", "--model", "model", "-o", "out.txt").status for _ in range(2)] == [0, 0]
