"""Labels, audio, scores and unfinished runs are matched by what they are, and keep what the user had."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import earmark
from earmark import EarmarkError
from earmark.data.corpus import Corpus
from earmark.data.settings import DataSource
from earmark.formats.events.reading import read_spans
from earmark.formats.groups import read_groups
from tests.detection.models import bursts, loudness_model

HEADER = "filename\tonset\toffset\tevent_label\n"


@pytest.fixture(autouse=True)
def in_a_folder_with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loudness_model(classes=["dog"]).write("model")


def record(path, spans=((1, 2),), seconds=4, seed=0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, bursts(seconds, spans, seed=seed), 8000)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def labels_of(audio, labels=(), **options):
    events = Corpus.of([DataSource(audio=audio, labels=labels, **options)]).labels
    return events.take(range(len(events.recordings)), names=[os.path.relpath(name) for name in events.recordings])


def test_a_resumed_run_never_takes_another_cards_events(cli):
    for card, span in {"A": (1, 2), "B": (2, 3)}.items():
        record(f"{card}/x.wav", [span])
        os.utime(f"{card}/x.wav", (0, 0))
    write("A/bad.wav", "not audio")
    assert cli("detect", "A", "--model", "model", "-o", "events.csv").status != 0
    assert cli("detect", "B", "--model", "model", "-o", "events.csv").status == 0
    assert earmark.read_events("events.csv").onsets == pytest.approx([2], abs=0.05)


def test_labels_never_go_to_another_sites_recording(cli):
    record("audio/south/x.wav")
    write("labels/north/x.txt", "1\t2\tdog\n")
    status, out, err = cli("check", "--audio", "audio", "--labels", "labels")
    assert (status, "north/x" in out + err) == (1, True)
    status, out, err = cli("convert", "labels", "--audio", "audio")
    assert "south" not in out
    assert "north/x" in err
    with pytest.raises(EarmarkError, match="north/x"):
        earmark.evaluate(earmark.detect("audio", model="model"), "labels")


def test_a_linked_folder_gives_its_audio_and_its_labels():
    record("drive/x.wav")
    write("drive/x.txt", "1\t2\tdog\n")
    for tree in ("audio", "labels"):
        Path(tree).mkdir()
        Path(tree, "site").symlink_to("../drive")
    assert [event[1:4] for event in labels_of("audio", "labels")] == [(1, 2, "dog")]


def test_label_files_find_their_recordings_whatever_they_add_to_the_name():
    for number, name in enumerate(["r0.audacity.txt", "r1_label.txt", "r2_annotations.txt"]):
        record(f"audio/r{number}.wav", seed=number)
        write(f"labels/{name}", f"{number}\t3\tdog\n")
    assert [event[:2] for event in labels_of("audio", "labels")] == [(f"audio/r{n}.wav", n) for n in range(3)]


def test_copies_are_one_recording():
    record("recordings/a.wav")
    shutil.copytree("recordings", "season")
    write("labels.tsv", HEADER + "a.wav\t1\t2\tdog\n")
    labels = labels_of(["recordings", "season"], "labels.tsv")
    assert (len(labels), len(labels.recordings)) == (1, 1)


def test_recordings_outside_the_subset_need_no_duration():
    record("audio/a.wav")
    write("labels.tsv", HEADER + "a.wav\t1\t2\tdog\nb.wav\t1\t2\tdog\n")
    found = earmark.detect("audio", model="model")
    assert earmark.evaluate(found, "labels.tsv", subset=True, durations="audio", metrics="iou_f1")["iou_f1"] == 1


def test_folders_are_tags_only_on_request(cli):
    for seed, name in enumerate(["dog", "owl", "noise"]):
        record(f"clips/{name}/a.wav", seed=seed)
    assert "--tags-from-folders" in cli("train", "--audio", "clips", "-o", "trained").err
    labels = labels_of("clips", tags_from_folders=True)
    assert labels.classes == ("dog", "owl")
    assert (labels.tags["clips/dog/a.wav"], labels.tags["clips/owl/a.wav"]) == ({"dog"}, {"owl"})
    assert labels.tags["clips/noise/a.wav"] == set()


@pytest.mark.parametrize("command", ["evaluate scores", "tune scores --method median -o model"])
def test_tune_and_evaluate_ask_what_was_reviewed(cli, command):
    record("a.wav", [(1, 2), (5, 6), (100, 101)], seconds=120)
    write("labels.tsv", HEADER + "a.wav\t1\t2\tdog\na.wav\t5\t6\tdog\n")
    earmark.detect("a.wav", model="model", scores="scores")
    status, _, err = cli(*command.split(), "--truth", "labels.tsv")
    assert (status, "--labelled until-last" in err) == (1, True)
    assert cli(*command.split(), "--truth", "labels.tsv", "--labelled", "until-last").status == 0
    found = earmark.detect("a.wav", model="model", threshold=0.5)
    figures = [earmark.evaluate(found, "labels.tsv", labelled=each, metrics="iou_f1") for each in ("until-last", "all")]
    assert [figure["iou_f1"] for figure in figures] == pytest.approx([1, 0.8])


@pytest.mark.parametrize("scores", ["scores", "scores.npz"])
def test_tune_refuses_another_models_scores(cli, scores):
    record("a.wav")
    write("labels.tsv", HEADER + "a.wav\t1\t2\tdog\n")
    loudness_model(classes=["dog"], seed=1).write("other")
    earmark.detect("a.wav", model="other", scores=scores)
    before = Path("model/model.json").read_bytes()
    status, _, err = cli("tune", scores, "--truth", "labels.tsv", "-o", "model")
    assert (status, "not those of the model" in err, Path("model/model.json").read_bytes()) == (1, True, before)
    assert cli("tune", scores, "--truth", "labels.tsv", "--method", "median", "-o", "other").status == 0


def test_a_total_is_no_span_and_a_no_break_space_makes_no_group():
    write("spans.csv", "filename,onset,offset\na.wav,0,10\nb.wav,0,20\nTotal,0,30\n")
    assert set(read_spans("spans.csv")) == {"a.wav", "b.wav"}
    write("groups.csv", "filename,group\na.wav,north wood\nb.wav,north\u00a0wood\n")
    assert len(set(read_groups("groups.csv").values())) == 1


def test_raven_boxes_lie_on_the_channel_that_was_searched(cli):
    soundfile.write("a.wav", np.stack([bursts(4, []), bursts(4, [(1, 2)])], 1), 8000)
    assert cli("detect", "a.wav", "--model", "model", "--channel", 2, "-o", "a.selections.txt").status == 0
    assert cli("convert", "a.selections.txt", "-o", "b.selections.txt").status == 0
    for name in ("a.selections.txt", "b.selections.txt"):
        header, row = (line.split("\t") for line in Path(name).read_text().splitlines())
        assert row[header.index("Channel")] == "2"


@pytest.mark.parametrize("through", ["b.tsv", "b.json", "b.parquet", "b.selections.txt"])
def test_convert_keeps_channels_frequencies_clock_times_and_own_columns(cli, through):
    columns = {"filename": "a.wav", "onset": "1", "offset": "2", "event_label": "dog", "channel": "2"}
    own = {"clock_onset": "2024-05-01T05:30:01.000", "Notes": "faint, far"}
    columns |= {"low_hz": "100", "high_hz": "900", **own}
    write("a.tsv", "\t".join(columns) + "\n" + "\t".join(columns.values()) + "\n")
    assert cli("convert", "a.tsv", "-o", through).status == 0
    kept = dict(zip(*(line.split("\t") for line in cli("convert", through).out.splitlines()), strict=True))
    assert {name: kept[name] for name in own} == own
    assert [float(kept[name]) for name in ("channel", "low_hz", "high_hz")] == [2, 100, 900]
