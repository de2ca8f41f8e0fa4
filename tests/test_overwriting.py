"""No slip of an option costs a recording, a model, tuned settings or somebody's labels."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

import earmark
from earmark.formats.replacing import Output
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


WRITERS = {
    "detect": ("detect a.wav --model model -o {}", "out.csv"),
    "detect, for Raven": ("detect a.wav --model model -o {}", "out.selections.txt"),
    "detect --scores": ("detect a.wav --model model --scores {}", "out.npz"),
    "detect --report": ("detect a.wav --model model --report {}", "out.html"),
    "boxes": ("boxes scores -o {}", "out.csv"),
    "convert": ("convert found.tsv -o {}", "out.csv"),
    "report": ("report found.tsv --audio a.wav -o {}", "out.html"),
    "summary": ("summary found.tsv -o {}", "out.csv"),
    "summary --plot": ("summary found.tsv --plot {}", "out.png"),
    "tune": ("tune scores --truth truth.tsv --method median -o {}", "out.json"),
    "evaluate --plot": ("evaluate scores --truth truth.tsv --plot {}", "out.png"),
    "demo": ("demo -o {}", "out.png"),
}


def change_the_inputs():
    """So that a second run has another result to write."""
    soundfile.write("a.wav", bursts(5, [(0.5, 2.5)]), 8000)
    earmark.detect("a.wav", model="model", output="found.tsv", scores="scores")


@pytest.mark.parametrize("existing", ["its own", "its own, edited", "another command's", "a stranger's"])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_command_replaces_only_its_own_unchanged_result(cli, writer, existing):
    command, output = WRITERS[writer][0], Path(WRITERS[writer][1])
    command = command.format(output).split()
    if existing == "a stranger's":
        output.write_text("site,notes\nnorth,windy\n")
    elif existing == "another command's":
        with Output(output, "another command").file() as draft:
            draft.write_text(LABELS)
    else:
        assert cli(*command).status == 0
    if existing == "its own, edited":
        output.write_bytes(output.read_bytes() + b"\n")
    change_the_inputs()
    before = contents()
    status, _, err = cli(*command)
    if existing == "its own":
        assert status == 0, err
        assert contents()[output] != before[output] or writer in ("demo", "tune")
    else:
        assert (status, "--overwrite" in err, contents()) == (1, True, before), err
        assert cli(*command, "--overwrite").status == 0
        assert contents()[output] != before[output]


@pytest.mark.parametrize(
    "command",
    [
        "detect a.wav --model model --report truth.tsv",
        "detect a.wav --model model -o truth.tsv",
        "detect a.wav --model model -o faulty.tsv",
        "detect a.wav --model model -o a.txt",
        "detect a.wav --model model -o review.csv",
        "detect a.wav --model model -o params.json",
        "detect a.wav --model model --scores labels",
        "boxes scores -o truth.tsv",
        "boxes scores -o found.tsv",
        "convert found.tsv -o truth.tsv",
        "review a.wav -o truth.tsv",
        "summary found.tsv -o truth.tsv",
    ],
)
def test_a_command_refuses_and_changes_nothing(cli, command):
    before = contents()
    status, _, err = cli(*shlex.split(command))
    assert (status, "pass --overwrite" in err.splitlines()[-1]) == (1, True), err
    assert contents() == before


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("detect a.wav --model model --report b.wav", "a recording"),
        ("detect a.wav --model model -o b.wav --format csv", "a recording"),
        ("detect a.wav --model model -o model/model.json", "part of a model"),
        ("boxes scores -o scores/a.tsv", "also an input"),
        ("convert labels -o labels/a.tsv", "also an input"),
        ("convert truth.tsv -o model/weights.safetensors --format tsv", "part of a model"),
        ("report found.tsv --audio a.wav -o b.wav", "a recording"),
        ("tune scores --truth truth.tsv -o model/model.json", "part of a model"),
        ("review a.wav --events review.csv -o review.csv", "also an input"),
        ("summary found.tsv -o found.tsv", "also an input"),
        ("demo -o a.wav", "picture"),
    ],
)
def test_inputs_recordings_and_models_are_not_replaced_even_on_request(cli, command, cause):
    before = contents()
    status, _, err = cli(*shlex.split(command), "--overwrite")
    assert (status, cause in err.splitlines()[-1]) == (1, True), err
    assert contents() == before


@pytest.mark.parametrize(
    ("command", "existing"),
    [
        *(
            ("train --audio a.wav --labels truth.tsv -o out", f"out/{name}")
            for name in ("model.json", "weights.safetensors", "metrics.jsonl", "learning.png")
        ),
        ("import tones.tflite -o out", "out/model.json"),
        ("import tones.tflite -o out", "out/weights.safetensors"),
        ("export model -o out.onnx", "out.onnx"),
        ("synth labels -o out", "out/labels.tsv"),
    ],
)
def test_models_and_soundscapes_replace_nothing(cli, command, existing):
    Path(existing).parent.mkdir(exist_ok=True)
    Path(existing).write_text("mine")
    before = contents()
    status, _, err = cli(*command.split())
    assert (status, "choose a" in err, contents()) == (1, True, before), err


def test_a_run_that_stopped_before_its_first_checkpoint_may_start_again(cli, monkeypatch):
    command = "train", "--audio", "a.wav", "--labels", "truth.tsv", "--set=training.steps=2", "-o", "out"
    with monkeypatch.context() as patch:
        patch.setattr("earmark.models.model.write_model_info", lambda *_: sys.exit(9))
        assert cli(*command).status == 9
    assert Path("out/weights.safetensors").exists()
    assert cli(*command).status == 0
    assert not list(Path("out").glob(".*"))


def test_converted_labels_are_never_taken_for_a_result(cli):
    assert cli("convert", "truth.tsv", "-o", "out.csv").status == 0
    Path("truth.tsv").write_text(LABELS.replace("dog", "owl"))
    assert cli("convert", "truth.tsv", "-o", "out.csv").status == 1
    assert earmark.read_events("out.csv").classes == ("dog",)


def test_the_settings_before_tuning_can_be_had_back(cli):
    before = Path("model/model.json").read_bytes()
    assert cli("tune", "scores", "--truth", "truth.tsv", "--method", "median", "-o", "model").status == 0
    assert Path("model/model.json").read_bytes() != before
    assert Path("model/before-tuning-1.json").read_bytes() == before


HOLDER = """
import sys
from earmark.core.locks import held
with held("out.csv"), held("trained", is_folder=True):
    print(flush=True)
    sys.stdin.read()
"""


def test_a_second_run_is_refused_while_the_first_lives_and_no_longer(cli):
    detect = "detect", "a.wav", "--model", "model", "-o", "out.csv"
    train = "train", "--audio", "a.wav", "--labels", "truth.tsv", "-o", "trained"
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        refusals = cli(*detect), cli(*train)
        first.kill()
    assert [(status, "another run is writing" in err) for status, _, err in refusals] == [(1, True)] * 2
    assert cli(*detect).status == 0


def test_python_refuses_too():
    before = contents()
    with pytest.raises(earmark.EarmarkError, match="--overwrite"):
        earmark.write_events(earmark.read_events("found.tsv"), "truth.tsv")
    with pytest.raises(earmark.EarmarkError, match="--overwrite"):
        earmark.write_scores(earmark.read_scores("scores"), "labels")
    with pytest.raises(earmark.EarmarkError, match="part of a model"):
        earmark.read_params("model").save("model/model.json")
    assert contents() == before


@pytest.mark.parametrize("output", ["out.tsv", "out.csv", "out.json", "out.parquet", "out.selections.txt"])
def test_detections_replace_earlier_ones(cli, output):
    for threshold, count in ((1, 0), (0.001, 1), (1, 0)):
        command = f"detect a.wav --model model --classes dog --threshold {threshold} --scores scores --report out.html"
        assert cli(*command.split(), "-o", output).status == 0
        assert bool(len(earmark.read_events(output))) == count


def test_a_run_may_be_repeated_in_a_format_without_confidences(cli):
    assert [cli("detect", "a.wav", "--model", "model", "-o", "out.txt").status for _ in range(2)] == [0, 0]
